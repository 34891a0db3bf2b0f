"""What is particular to PostgreSQL: its URLs, its locks and its timeouts."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from genofill.spec import Step
from jobs_store import jobs, tasks
from jobs_store.vocabulary import JobState, Queue
from jobs_store.workers import WorkerProfile
from tests.service.cases import API
from tests.service.servers import Server, until

LOCK_WAITERS = "SELECT pid FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"


@pytest.fixture(scope="module")
def site(postgres, tmp_path_factory):
    """Its URL is as hosting services give them, and keeps the tables in a schema of their own."""
    url = postgres.new_database()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE SCHEMA lab")
    url = url.replace("postgresql://", "postgres://") + "?options=-c%20search_path%3Dlab"
    with closing(Server(tmp_path_factory.mktemp("site"), worker=False, database_url=url, lease_seconds=2)) as server:
        yield server.start()


def test_a_url_may_say_postgres_and_keeps_its_options(site, upload):
    job_id = site.submit(upload, panel="self")
    with site.store.read() as db:
        assert job_id in db.scalars(text("SELECT id FROM lab.jobs")).all()
        assert db.scalar(text("SHOW idle_in_transaction_session_timeout")) == "2s"


@pytest.mark.parametrize("statements_after", [0, 1])
def test_a_frozen_writer_loses_its_lock_and_finds_the_database_away(site, statements_after):
    with pytest.raises(OperationalError) as caught, site.store.write() as db:
        invited = site.client("admin").post(f"{API}/admin/users", json={"name": f"new{statements_after}"})
        for _ in range(statements_after):
            db.execute(text("SELECT 1"))
    assert invited.status_code == 201
    assert isinstance(caught.value.orig, psycopg.errors.IdleInTransactionSessionTimeout)


def test_a_request_whose_session_is_ended_gets_503_and_the_next_works(site):
    def invite():
        return site.client("admin").post(f"{API}/admin/users", json={"name": "twice"}).status_code

    with ThreadPoolExecutor() as pool, site.store.write() as holder, site.store.read() as db:
        holder.execute(text("SET LOCAL idle_in_transaction_session_timeout=0"))
        first = pool.submit(invite)
        db.execute(text(f"SELECT pg_terminate_backend({until(lambda: db.scalar(text(LOCK_WAITERS)), 60)})"))
        assert first.result() == 503
    assert invite() == 201
    assert "Traceback" not in site.log


def test_a_slow_write_holds_up_no_other_users_work(site, upload):
    first, second = (site.submit(upload, user=user, panel="self") for user in ("ann", "bob"))
    with site.store.write() as accounts, site.store.write(lock=None) as cancelling:
        for db in (accounts, cancelling):
            db.execute(text("SET LOCAL idle_in_transaction_session_timeout=0"))
        jobs.end(cancelling, first, JobState.CANCELLED)
        assert site.client("bob").delete(f"{API}/jobs/{second}", timeout=20).status_code == 204
        files = {"files": ("a.vcf", b"calls")}
        assert site.client("bob").post(f"{API}/jobs", files=files, data={"panel": "self"}, timeout=20).is_success


def test_the_last_two_tasks_of_a_wave_release_the_next_even_if_they_end_together(site, upload, user):
    job_id = site.submit(upload, user=user, panel="self")
    worker = WorkerProfile(name="test", device="CPU", queues=(Queue.CPU,), threads=1, started_at=0)

    def claim():
        with site.store.write(lock=tasks.CLAIMS) as db:
            return until(lambda: (lease := tasks.claim(db, worker, Queue.CPU, 600)).task.job_id == job_id and lease)

    def complete(db, lease):
        tasks.complete(db, lease)
        return tasks.release_wave(db, job_id)

    def complete_alone(lease):
        with site.store.write(lock=None) as db:
            return complete(db, lease)

    prepare = claim()
    with site.store.write(lock=None) as db:
        tasks.plan(db, job_id, "work", [Step(name=name, stage="impute", wave=1, weight=1) for name in "ab"])
        assert complete(db, prepare) == [Queue.CPU] * 2
    one, other = claim(), claim()
    with ThreadPoolExecutor() as pool, site.store.read() as watching:
        with site.store.write(lock=None) as db:
            assert complete(db, one) == []
            released = pool.submit(complete_alone, other)
            until(lambda: released.done() or watching.scalar(text(LOCK_WAITERS)))
        assert released.result() == [Queue.CPU]
