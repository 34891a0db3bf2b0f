"""Whatever breaks, an accepted job ends exactly once, with the right result or a clear error, and the next one runs."""

import pickle
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from jobs_store.vocabulary import Queue
from tests.service import backends
from tests.service.cases import API, CHROMOSOMES, PANEL, child_of, files_of, hold_midway, starts
from tests.service.conftest import QUICK
from tests.service.servers import Server, until
from worker.broker import Broker


def repeated_tasks(server, job_id):
    return [name for name, count in Counter(name for name, *_ in starts(server, job_id)).items() if count > 1]


def test_killing_the_api_loses_nothing(lab, case):
    job_id, child = hold_midway(lab, case, lab.api)
    queued = lab.submit(case.small, panel=PANEL)
    lab.kill()
    lab.start()
    case.check(lab, job_id, case.large)
    case.check(lab, queued, case.small)
    assert not child.is_running()  # the old embedded worker went with its server
    assert len(repeated_tasks(lab, job_id)) == 1
    assert lab.log.count("Admin token") == 1


def test_killing_a_worker_repeats_only_its_task(lab, case):
    job_id, child = hold_midway(lab, case, lab.api)
    child.parent().kill()
    case.check(lab, job_id, case.large)
    assert len(repeated_tasks(lab, job_id)) == 1
    assert repeated_tasks(lab, job_id) != ["prepare"]
    if child.is_running():
        child.resume()
    until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    case.run(lab)


def test_a_worker_that_wakes_after_losing_its_lease_changes_nothing(lab, case):
    child = child_of(lab.api)
    child.suspend()
    job_id = lab.submit(case.large, panel=PANEL)
    until(lambda: starts(lab, job_id))
    with lab.tasks_held():  # so that it is not frozen in the middle of a transaction
        child.parent().suspend()
        until(lambda: child.parent().status() == psutil.STATUS_STOPPED)
    stale = child.parent()
    other = lab.start_worker()
    job = case.check(lab, job_id, case.large)
    other.stop()
    child.resume()
    until(lambda: list((lab.data_dir / "jobs" / job_id).glob("work-*/prepared/plan.json")))
    stale.resume()
    case.run(lab)
    assert case.check(lab, job_id, case.large) == job
    until(lambda: len(files_of(lab, job_id)) == 2, 30)


def test_a_silent_task_keeps_its_lease(lab, case):
    """As a first job is while Numba compiles."""
    job_id, child = hold_midway(lab, case, lab.api)
    time.sleep(QUICK["lease_seconds"] + 1)
    child.resume()
    case.check(lab, job_id, case.large)
    assert repeated_tasks(lab, job_id) == []


def test_a_message_that_comes_twice_does_nothing(lab, case):
    job_id, child = hold_midway(lab, case, lab.api)
    with (broker := Broker(lab.store)).celery:
        broker.announce([Queue.CPU] * 3)
        child.resume()
        case.check(lab, job_id, case.large)
        broker.announce([Queue.CPU])
    case.run(lab)
    assert len(starts(lab, job_id)) == 2 + CHROMOSOMES


def test_a_task_that_is_killed_three_times_fails_its_job(lab, case):
    """This is how Linux ends a process when memory runs out."""
    job_id, child = hold_midway(lab, case, lab.api)
    for crashes in (1, 2, 3):
        child.kill()
        until(lambda: sum("interrupted" in line for line in lab.job_log(job_id)) == crashes)  # noqa: B023
        child = child_of(lab.api)
    error = lab.wait(job_id, "failed")["error"]
    assert "3 times" in error
    assert "memory" in error
    case.run(lab)


@pytest.fixture(scope="module")
def cluster(shared, case, tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("cluster"), **shared(), **QUICK, log_level="debug")) as server:
        yield case.install(server).start()


def test_killing_redis_stops_no_job(cluster, redis, case):
    job_id, child = hold_midway(cluster, case, cluster.api)
    redis.close()
    try:
        child.resume()
        case.check(cluster, job_id, case.large)
        case.run(cluster)
        assert "broker unreachable" in cluster.log
    finally:
        redis.start()
    case.run(cluster)  # the sweep runs no task now, so the worker listens to the broker again


def test_a_job_outlives_a_restart_of_postgresql(cluster, postgres, case):
    job_id, child = hold_midway(cluster, case, cluster.api)
    postgres.stop()
    try:
        child.resume()
        assert cluster.client().get(f"{API}/jobs/{job_id}").status_code == 503
        assert cluster.client(None).get("/readyz").json()["checks"]["database"] is False
        assert cluster.client(None).get("/healthz").status_code == 200
        until(lambda: f'{job_id}", "event": "database unreachable"' in cluster.log)
    finally:
        postgres.start()
    case.check(cluster, job_id, case.large)
    case.run(cluster)


def on_a_small_disk(folder):
    """A command prefix that gives its process 50 MB of its own at `folder`."""
    return ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=50m tmpfs "$0" && exec "$@"', folder]


def test_a_full_disk_stops_jobs_but_not_downloads_or_deletions(deployment, case, tmp_path):
    disk = tmp_path / "data"
    disk.mkdir()
    if not shutil.which("unshare") or subprocess.run([*on_a_small_disk(disk), "true"], check=False).returncode:
        pytest.skip("this system does not let a process mount a disk of its own")
    run_as_program(on_a_small_disk(disk), "full_disk", case, tmp_path, deployment() | QUICK)


def test_a_job_outlives_a_cut_link_between_machines(case, tmp_path):
    isolated = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]  # nothing in it outlives the test
    if not (backends.installed() and all(map(shutil.which, ("unshare", "nsenter", "ip")))):
        pytest.skip("PostgreSQL, Redis or iproute2 is not installed")
    if subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("only root can make network namespaces")
    run_as_program(isolated, "cut_link", case, tmp_path, QUICK)


def run_as_program(prefix, module, *arguments):
    command = [*prefix, sys.executable, "-m", f"tests.service.{module}"]
    run = subprocess.run(command, input=pickle.dumps(arguments), cwd=Path(__file__).parents[2], capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
