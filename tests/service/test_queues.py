"""Celery carries the work: one message for each ready task, and one Celery task for each step."""

import asyncio
import json
import subprocess
import threading
from contextlib import closing, suppress
from pathlib import Path

import kombu
import pytest
from sqlalchemy import func, select

from app.api.watcher import Watcher
from jobs_store.settings import Settings
from jobs_store.store import Store
from jobs_store.tables import tasks
from tests.service.cases import API, CHROMOSOMES, PANEL, child_of, hold_midway, starts
from tests.service.servers import GENOFILL, Server, environment_with, until
from worker import file_transport
from worker.broker import RUN_TASK, Broker


@pytest.fixture(scope="module")
def unswept(deployment, case, tmp_path_factory):
    """It sweeps only as it starts, so a lost message would show. It stands among a user's own modules."""
    folder = tmp_path_factory.mktemp("unswept")
    for name in ("app", "worker", "pipeline", "migrations", "celeryconfig"):
        (folder / f"{name}.py").write_text("import os; os._exit(9)")
    with closing(Server(folder, sweep_seconds=3600, **deployment())) as server:
        case.run(case.install(server).start())
        yield server


def test_the_queue_holds_a_message_for_each_ready_task(unswept, case):
    job_id, child = hold_midway(unswept, case, unswept.api)
    others = [unswept.submit(case.small, panel=PANEL) for _ in range(2)]

    def agrees():
        with unswept.store.read() as db:
            ready = db.scalar(select(func.count()).where(tasks.c.state == "ready"))
        return ready >= len(others) and unswept.queue_lengths() == [ready, 0]

    until(agrees, 20)
    child.resume()
    case.check(unswept, job_id, case.large)
    for other in others:
        case.check(unswept, other, case.small)
    until(lambda: unswept.queue_lengths() == [0, 0], 20)
    assert len(starts(unswept, job_id)) == 2 + CHROMOSOMES
    assert '"level": "warning"' not in unswept.log


def test_the_end_of_a_job_starts_the_one_that_a_quota_held(unswept, case, user):
    unswept.token(user)
    unswept.client("admin").patch(f"{API}/admin/users/{user}", json={"max_running_jobs": 1}).raise_for_status()
    first, child = hold_midway(unswept, case, unswept.api, user=user)
    held = unswept.submit(case.small, user=user, panel=PANEL)
    assert Broker(unswept.store).recount()  # which drops its message
    child.resume()
    assert case.check(unswept, first, case.large)["ended_at"] <= case.check(unswept, held, case.small)["started_at"]


def test_celery_inspect_shows_the_job_and_the_step(unswept, case):
    child = child_of(unswept.api)
    child.suspend()
    job_id = unswept.submit(case.small, panel=PANEL)
    until(lambda: starts(unswept, job_id))
    [worker] = unswept.workers()
    command = [Path(GENOFILL).with_name("celery"), "-A", "worker.monitor", "inspect", "active", "--json"]
    command += ["--timeout", "60", "--destination", f"celery@{worker['name']}"]
    shown = subprocess.run(command, env=environment_with(unswept.settings), capture_output=True, check=True)
    child.resume()
    [[task]] = json.loads(shown.stdout).values()
    assert (task["name"], task["kwargs"]) == (RUN_TASK, {"job": job_id, "step": "prepare"})
    case.check(unswept, job_id, case.small)


def test_the_events_that_flower_reads_show_each_step_as_one_task(unswept, case):
    with Broker(unswept.store).celery as celery, celery.connection() as connection:
        state = celery.events.State()
        with celery.events.Receiver(connection, {"*": state.event}).consumer_context(wakeup=False) as (listener, *_):

            def heard():
                with suppress(TimeoutError):
                    listener.drain_events(timeout=0.2)
                return sorted(task.kwargs for task in state.tasks.values() if task.ready and task.kwargs)

            until(lambda: heard() or list(state.alive_workers()), 60)
            assert celery.control.enable_events(reply=True, limit=1, timeout=60)
            assert celery.control.inspect(limit=1, timeout=60).stats()  # Flower asks for these too
            job_id = case.run(unswept, case.large)["id"]
            steps = sorted(repr({"job": job_id, "step": step}) for step, _ in starts(unswept, job_id))
            until(lambda: heard() == steps, 60, pause=0)


def test_the_api_keeps_the_queues_true_with_no_worker(deployment, start_server, upload):
    """An autoscaler that has stopped every worker must learn when to start one."""
    server = start_server(worker=False, sweep_seconds=0.1, **deployment())
    job_ids = [server.submit(upload, panel="self") for _ in range(6)]
    until(lambda: server.queue_lengths() == [4, 0], 20)  # the quota lets four start
    for job_id in job_ids[:3]:
        server.client().post(f"{API}/jobs/{job_id}/cancel").raise_for_status()
    until(lambda: server.queue_lengths() == [3, 0], 20)
    with Broker(server.store).celery.connection() as connection:
        assert connection.default_channel.basic_get("cpu", no_ack=True)
    until(lambda: server.queue_lengths() == [3, 0], 20)
    form = {"panel": "new", "architecture": "scda"}
    server.client("admin").post(f"{API}/admin/training", files={"files": ("a", b"x")}, data=form).raise_for_status()
    until(lambda: server.queue_lengths() == [4, 1], 20)  # a worker of either kind would take it
    assert 'genofill_ready_tasks{queue="cpu"} 4.0' in server.client("admin").get("/metrics").text


def test_the_broker_tells_waiting_requests_of_an_end(deployment, tmp_path, monkeypatch):
    monkeypatch.setattr(Watcher, "_look", lambda self: None)
    broker = Broker(store := Store(Settings(data_dir=tmp_path, **deployment())))

    async def wait():
        watcher = Watcher(broker)
        ended, other = watcher.end_of("a"), watcher.end_of("b")
        with watcher.listening(), closing(watcher):
            await asyncio.sleep(0.2)
            broker.announce_end("a")
            await asyncio.wait_for(ended.wait(), 60)
            assert not other.is_set()

    asyncio.run(wait())
    store.database.engine.dispose()


@pytest.mark.skipif(not file_transport.HAS_INOTIFY, reason="other systems poll")
def test_the_embedded_transport_needs_no_poll_for_a_message_or_after_a_task(tmp_path, monkeypatch):
    monkeypatch.setattr(file_transport, "POLL_SECONDS", 3600)
    celery, got = Broker(Store(Settings(data_dir=tmp_path))).celery, []
    with (
        celery.connection() as reader,
        celery.connection() as writer,
        reader.Consumer(kombu.Queue("cpu"), on_message=got.append, prefetch_count=1),
    ):
        publish = writer.Producer().publish
        threading.Timer(0.2, lambda: [publish(number, routing_key="cpu") for number in (1, 2)]).start()
        reader.drain_events()
        threading.Timer(0.2, got[0].ack).start()
        reader.drain_events()
    assert [message.payload for message in got] == [1, 2]
