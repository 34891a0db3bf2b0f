"""What the first version stored must always open. first-format.tar.gz is never made again.

It holds a data directory with a SQLite database, a panel with one mosaic bundle, one finished job, and one queued job
with the same upload.
"""

import hashlib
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
from tests.service.cases import API, records
from tests.service.servers import Server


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


def test_a_server_opens_a_first_format_database_bundle_and_result(deployment, tmp_path):
    with tarfile.open(Path(__file__).with_name("first-format.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    settings = deployment()
    if settings:
        copy_to_postgres(tmp_path / "data" / "genofill.db", settings["database_url"])
    with closing(Server(tmp_path, **settings)) as server:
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


def dosages(vcf):
    return [float(cell.split(b":")[1]) for line in records(vcf)[1:] for cell in line.split(b"\t")[9:]]
