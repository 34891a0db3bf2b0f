"""What a worker checks before a job starts, and what it tells of it."""

import re
import shlex
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.panels.mirror import Mirror
from tests.service.cases import API, PANEL, hold_midway, records, starts
from tests.service.servers import GENOFILL, Server, until


@pytest.fixture(scope="module")
def site(case, tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("site"))) as server:
        yield case.install(server).start()


def change(site, user, **fields):
    site.token(user)
    site.client("admin").patch(f"{API}/admin/users/{user}", json=fields).raise_for_status()


def train(site, case, user, **fields):
    files = {"files": ("ref.vcf.gz", case.reference.read_bytes())}
    return site.client(user).post(f"{API}/admin/training", files=files, data=fields).raise_for_status().json()["id"]


def test_a_queued_job_fails_if_its_owner_has_lost_the_right_to_it(site, case):
    def share(users):
        site.client("admin").put(f"{API}/admin/panels/{PANEL}/access", json={"users": users}).raise_for_status()

    for user in ("leaver", "outsider", "insider", "demoted"):
        change(site, user, max_running_jobs=0, role="admin" if user == "demoted" else "member")
    jobs = {user: site.submit(case.small, user=user, panel=PANEL) for user in ("leaver", "outsider", "insider")}
    jobs["demoted"] = train(site, case, "demoted", panel="never")
    share(["leaver", "insider"])
    change(site, "leaver", disabled=True)
    change(site, "demoted", role="member")
    for user in jobs:
        change(site, user, max_running_jobs=1)
    for user, reason in {"leaver": "was disabled", "outsider": "no longer shared", "demoted": "no longer an"}.items():
        assert reason in site.wait(jobs[user], "failed")["error"]
    case.check(site, jobs["insider"], case.small)
    assert not (site.store.files.panels / "never").exists()
    share(None)


def test_a_queued_job_fails_if_its_panel_has_gone(site, case, user):
    change(site, user, max_running_jobs=0)
    job_id = site.submit(case.small, user=user, panel=PANEL)
    moved = (site.store.files.panels / PANEL).rename(site.data_dir / "moved")
    change(site, user, max_running_jobs=1)
    error = site.wait(job_id, "failed")["error"]
    moved.rename(site.store.files.panels / PANEL)
    assert f"panel {PANEL} is no longer there" in error


def test_a_job_with_an_ambiguous_file_carries_the_question(site, tmp_path):
    table = tmp_path / "calls.csv"
    table.write_text("sample,rs1,rs2\na,0,1\nb,2,1\n")
    question = site.wait(site.submit(table, panel="self"), "failed")["question"]
    assert question["text"].endswith("?")
    assert len({choice["options"]["table_coding"] for choice in question["choices"]}) > 1


def test_cancelling_a_job_under_its_task_logs_no_error(site, case):
    job_id, child = hold_midway(site, case, site.api)
    site.wait_for_heartbeat(job_id)
    worker = child.parent()
    with site.tasks_held():
        worker.suspend()
    site.client().post(f"{API}/jobs/{job_id}/cancel").raise_for_status()
    child.resume()  # it finds its files gone before the worker hears of the cancellation
    until(lambda: child.cpu_percent(0.2) == 0)
    worker.resume()
    until(lambda: f'{job_id}", "task": "impute' in site.log)
    case.run(site)
    assert '"level": "error"' not in site.log


def test_a_training_is_shared_by_workers_shows_its_progress_and_lets_other_jobs_by(site, case):
    def submit(*_, **__):
        return train(site, case, "admin", panel="shared", architecture="mosaic", missing_rate="0.5-0.8")

    job_id, child = hold_midway(SimpleNamespace(submit=submit, tasks_held=site.tasks_held), case, site.api)
    site.wait_for_heartbeat(job_id)
    assert 0.15 < site.job(job_id)["progress"] <= 0.9
    small = site.submit(case.small, panel=PANEL)
    other = site.start_worker("--threads", "1")
    case.check(site, small, case.small)
    child.resume()
    site.wait(job_id)
    assert other.stop() == 0
    ran = starts(site, job_id)
    assert (ran[0][0], ran[-1][0], len({worker for _, worker in ran})) == ("prepare", "finish", 2)
    # The panel is the one that a single process trains.
    imputed = site.wait(site.submit(case.large, user="admin", panel="shared"))
    assert records(site.download(imputed["id"])) == case.expected[case.large]


def test_an_installation_runs_a_task_for_each_chromosome_and_is_shared_with_everyone(site, tmp_path):
    with Mirror(tmp_path) as mirror:
        mirror.add_entry(site.data_dir)
        form = {"catalogue": "1000g-grch38", "chromosomes": "21,22", "missing_rate": "0-1"}
        job_id = site.client("admin").post(f"{API}/admin/catalogue/install", data=form).raise_for_status().json()["id"]
        site.wait(job_id)
    assert sorted(task for task, _ in starts(site, job_id)) == ["21", "22", "finish", "prepare"]
    assert len(site.client().get(f"{API}/panels/1000g-grch38").json()["chromosomes"]) == 2


def test_a_start_tells_how_to_replace_a_lost_first_link(start_server):
    server = start_server(worker=False)
    assert "token link" not in server.log
    server.stop()
    _, *arguments = shlex.split(re.search("genofill token link admin .*", server.start().log)[0])
    link = subprocess.run([GENOFILL, *arguments], capture_output=True, text=True, check=True).stdout.strip()
    assert link.startswith(server.url)
    accepted = {"secret": link.partition("#")[2], "password": "a long enough password"}
    server.client(None).post(f"{API}/invitations/accept", json=accepted).raise_for_status()
    server.stop()
    assert server.start().log.count("token link") == 1
