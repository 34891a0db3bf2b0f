"""Jobs of many tasks, and workers that come and go."""

import os
import re
from pathlib import Path

import pytest
from sqlalchemy import update

from genofill.spec import Step
from jobs_store import tasks
from jobs_store.tables import jobs
from jobs_store.vocabulary import Queue
from jobs_store.workers import WorkerProfile
from tests.service.cases import API, PANEL
from tests.service.servers import GENOFILL, until

DOCS = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
WORKER = WorkerProfile(name="test", device="CPU", queues=(Queue.CPU,), threads=1, started_at=0)


@pytest.fixture
def run_task(front):
    """Act as a worker whose next task takes `seconds`, and plans `steps` if it is the first. Return its job."""

    def run(seconds=0, steps=0):
        with front.store.write() as db:
            lease = tasks.claim(db, WORKER, Queue.CPU, 600)
            tasks.complete(db, lease, seconds)
            if lease.task.kind == "prepare":
                planned = [Step(name=f"step-{number}", stage="impute", wave=1, weight=1) for number in range(steps)]
                tasks.plan(db, lease.task.job_id, "work", planned)
            tasks.release_wave(db, lease.task.job_id)
        return lease.task.job_id

    return run


def test_a_small_job_waits_for_only_one_task_of_a_large_one(front, upload, run_task):
    large = front.submit(upload, user="large", panel="self")
    assert run_task(steps=3000) == large
    until(lambda: front.queue_lengths() == [3000, 0], 60, pause=0.5)
    assert run_task(seconds=60) == large
    small = front.submit(upload, user="small", panel="self")
    assert [run_task(steps=2) for _ in range(5)] == [small] * 4 + [large]
    front.client("large").post(f"{API}/jobs/{large}/cancel").raise_for_status()
    until(lambda: front.queue_lengths() == [0, 0], 60, pause=0.5)


def test_an_admins_job_does_not_wait_for_their_training(front, upload, run_task):
    files, form = {"files": ("a", b"x")}, {"panel": "new", "architecture": "mosaic"}
    training = front.client("admin").post(f"{API}/admin/training", files=files, data=form).json()["id"]
    job_id = front.submit(upload, user="admin", panel="self")
    assert [run_task() for _ in range(3)] == [job_id, job_id, training]
    front.client("admin").post(f"{API}/jobs/{training}/cancel").raise_for_status()


def test_the_time_left_follows_the_steps_however_long_preparing_took(front, upload, run_task, user):
    job_id = front.submit(upload, user=user, panel="self")
    with front.store.write() as db:
        lease = tasks.claim(db, WORKER, Queue.CPU, 600)
        db.execute(update(jobs).values(started_at=jobs.c.started_at - 36_000))
        tasks.heartbeat(db, lease, 600, "read", fraction=1)
    assert (front.job(job_id)["progress"], front.job(job_id)["seconds_left"]) == (0.15, None)
    with front.store.write() as db:
        tasks.hand_back(db, lease)
    run_task(steps=3)
    with front.store.write() as db:
        db.execute(update(jobs).values(planned_at=jobs.c.planned_at - 1000))
    run_task(), run_task()  # the second shows that the first is done
    assert front.job(job_id)["seconds_left"] == pytest.approx(1000 * 0.6 / 0.25, rel=0.1)
    front.client(user).post(f"{API}/jobs/{job_id}/cancel").raise_for_status()


def test_the_documented_slurm_script_does_the_work_and_then_exits(start_server, case, tmp_path):
    server = case.install(start_server(worker=False))
    job_id = server.submit(case.large, panel=PANEL)
    [script] = re.findall(r"```bash\n(#!/bin/bash\n#SBATCH.*?)```", DOCS, re.DOTALL)
    (tmp_path / "genofill.env").write_text(f"export PATH={Path(GENOFILL).parent}:{os.defpath}")
    script = script.replace("--idle-seconds 300", "--idle-seconds 1")
    worker = server.spawn(["env", f"HOME={tmp_path}", "SLURM_CPUS_PER_TASK=1", "bash", "-c", script], sweep_seconds=0.2)
    assert worker.popen.wait(300) == 0
    case.check(server, job_id, case.large)
    assert server.workers() == []
