"""What the first version stored must always open. Its two data directories here are never made again.

first-format.tar.gz has a SQLite database, a panel with one mosaic bundle, one finished job, and one queued job with
the same upload. first-format-busy.tar.gz is of a server that was killed in the middle of a job, with more in its
queue. Its known.json has the users' secrets, and the jobs as that server showed them.
"""

import hashlib
import json
import tarfile
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, create_engine, text

from genofill.quality import Quality
from genofill_core.errors import InputError
from jobs_store.database import SCHEMA_REVISION
from jobs_store.settings import Settings
from jobs_store.store import Store
from jobs_store.tables import metadata
from tests.service.cases import API, files_of, records
from tests.service.servers import Server, until


def test_the_migrations_make_the_tables_that_the_code_describes(deployment, tmp_path):
    store = Store(Settings(data_dir=tmp_path, **deployment()))
    with store.read() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []
    assert ScriptDirectory(str(files("migrations"))).get_heads() == [SCHEMA_REVISION]

    with store.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer genofill"):
        store.database.migrate()
    store.database.engine.dispose()


def copy_to_postgres(sqlite_path, url):
    """Give PostgreSQL the first format's tables, and the same rows."""
    source, target, tables, config = create_engine(f"sqlite:///{sqlite_path}"), create_engine(url), MetaData(), Config()
    config.set_main_option("script_location", str(files("migrations")))
    with source.connect() as old, target.begin() as new:
        config.attributes["connection"] = new
        command.upgrade(config, "0001")
        tables.reflect(new)
        for table in tables.sorted_tables:
            new.execute(table.delete())
            if rows := old.execute(table.select()).mappings().all():
                new.execute(table.insert(), rows)
            if (serial := table.autoincrement_column) is not None:
                sequence = f"pg_get_serial_sequence('{table.name}', '{serial.name}')"
                new.execute(text(f"SELECT setval({sequence}, max({serial.name})) FROM {table.name}"))
    source.dispose()
    target.dispose()


def server_on(archive_name, folder, settings):
    with tarfile.open(Path(__file__).with_name(archive_name)) as archive:
        archive.extractall(folder, filter="tar")
    if settings:
        copy_to_postgres(folder / "data" / "genofill.db", settings["database_url"])
    return closing(Server(folder, **settings))


def test_a_server_opens_a_first_format_database_bundle_and_result(deployment, tmp_path):
    with server_on("first-format.tar.gz", tmp_path, deployment()) as server:
        server.start()
        owner = server.client("alice")
        queued, finished = owner.get(f"{API}/jobs").json()["items"]
        for file in finished["files"]:
            assert hashlib.sha256(server.download(finished["id"], file["name"])).hexdigest() == file["sha256"]
        quality = Quality.model_validate_json(server.download(finished["id"], "quality.json"))
        assert (quality.format_version, quality.summary.samples) == (1, 10)
        assert owner.get(f"{API}/jobs/{finished['id']}/metrics/samples").json()["total"] == 10
        assert [model["id"] for model in owner.get(f"{API}/panels/old").json()["models"]] == [quality.models[0].id]

        server.wait(queued["id"])
        then, now = (dosages(server.download(job["id"])) for job in (finished, queued))
        assert len(then) == 2500
        assert sum(abs(one - other) for one, other in zip(then, now, strict=True)) / len(then) < 0.02


def test_a_busy_first_format_server_goes_on_where_it_was_killed(deployment, tmp_path):
    with server_on("first-format-busy.tar.gz", tmp_path, deployment()) as server:
        known = json.loads((tmp_path / "known.json").read_text())
        server.start()
        server.tokens, server.admin_token = known["tokens"], known["tokens"]["carol"]
        alice, bob, admin = map(server.client, ("alice", "bob", "admin"))
        jobs = {job["name"]: job for job in known["jobs"]}

        sign_in = {"name": "alice", "password": known["password"]}
        server.client(None).post(f"{API}/session", json=sign_in).raise_for_status()
        assert admin.get(f"{API}/admin/policy").json()["max_running_jobs"] == 3
        assert [one.get(f"{API}/panels/sim").status_code for one in (alice, bob)] == [200, 404]
        models = alice.get(f"{API}/panels/sim").json()["models"]
        assert [model["id"] for model in models if model["retired"]] == [known["pinned"]]
        assert admin.get(f"{API}/admin/audit", params={"action": "job.submit"}).json()["total"] == 5
        upload = alice.head(f"{API}/uploads/{known['upload']}", headers={"Tus-Resumable": "1.0.0"})
        assert upload.headers["upload-offset"] == "500"

        for then in (jobs["finished"], jobs["failed"]):
            assert cut_to(then, server.job(then["id"])) == then
            for file in then["files"]:
                assert hashlib.sha256(server.download(then["id"], file["name"])).hexdigest() == file["sha256"]

        for name in ("half done", "no panel", "training"):
            server.wait(jobs[name]["id"])
        then, now = (dosages(server.download(jobs[name]["id"])) for name in ("finished", "half done"))
        assert sum(abs(one - other) for one, other in zip(then, now, strict=True)) / len(then) < 0.02
        until(lambda: len(files_of(server, jobs["half done"]["id"])) == 2)  # its old work folder has gone

        # The pinned model is the retired one, which stops the job until it is restored.
        pinned = server.wait(jobs["pinned"]["id"], "failed")
        assert f"{known['pinned']} has been retired" in pinned["error"]
        admin.delete(f"{API}/admin/panels/sim/models/{known['pinned']}/retire").raise_for_status()
        again = server.wait(server.submit(user="alice", panel="sim", inputs_from=pinned["id"], models=known["pinned"]))
        used = json.loads(server.download(again["id"], "quality.json"))["models"]
        assert [model["id"] for model in used] == [known["pinned"]]
        assert '"level": "error"' not in server.log


def cut_to(then, now):
    """Leave out the fields that later versions have added."""
    if isinstance(then, dict):
        return {name: cut_to(value, now[name]) for name, value in then.items()}
    return [cut_to(*pair) for pair in zip(then, now, strict=True)] if isinstance(then, list) else now


def dosages(vcf):
    return [float(cell.split(b":")[1]) for line in records(vcf)[1:] for cell in line.split(b"\t")[9:]]
