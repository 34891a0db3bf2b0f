"""What is particular to PostgreSQL: its URLs, its locks and its timeouts."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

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
