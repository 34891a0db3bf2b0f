"""What the second format makes of the first's access lists, uploads and audit log."""

import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from jobs_store import audit, audit_wording, panel_access, users
from jobs_store.settings import Settings
from jobs_store.store import Store
from models_store.archive import export_panel, import_panel
from models_store.panels import open_panel
from tests.panels.helpers import build_panel
from tests.service.test_formats import copy_to_postgres
from tests.simulate import simulate

ROWS = """
INSERT INTO restricted_panels VALUES ('some', '["alice"]'), ('none', '[]'), ('deleted', '["alice"]');
INSERT INTO uploads SELECT 'half', id, 'big.vcf', 1000000, 1e12 FROM users WHERE name = 'alice';
INSERT INTO audit_log (at, action, target) VALUES (0, 'panel.restrict', 'some ["alice"]');
"""


def test_panels_keep_their_access_and_newer_ones_get_none(deployment, tmp_path):
    with tarfile.open(Path(__file__).with_name("first-format.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    data_dir, panels = tmp_path / "data", tmp_path / "data" / "panels"
    with closing(sqlite3.connect(data_dir / "genofill.db")) as db:
        db.executescript(ROWS)
        [(in_jobs,)] = db.execute("SELECT sum(stored_bytes) FROM jobs")
    (data_dir / "uploads").mkdir(exist_ok=True)
    (data_dir / "uploads" / "half").write_bytes(bytes(300))
    for name in ("some", "none", "damaged"):
        shutil.copytree(panels / "old", panels / name)
    (panels / "damaged" / "panel.json").write_text("{")
    # After the upgrade of the code, but before the server's next start:
    export_panel(open_panel(panels, "old"), tmp_path / "old.zip")
    import_panel(panels, tmp_path / "old.zip", "imported")
    build_panel(data_dir, simulate(12, 40), panel="trained")

    if settings := deployment():
        copy_to_postgres(data_dir / "genofill.db", settings["database_url"])
    store = Store(Settings(data_dir=data_dir, **settings))
    import_panel(panels, tmp_path / "old.zip", "deleted")
    expected = {"old": None, "some": ["alice"], "none": [], "imported": [], "trained": [], "deleted": [], "damaged": []}
    with store.read() as db:
        assert {name: panel_access.members(store, db, name) for name in expected} == expected
        shutil.rmtree(panels / "old")
        import_panel(panels, tmp_path / "old.zip")
        assert panel_access.members(store, db, "old") == []

        assert users.get(db, "alice").stored_bytes == in_jobs + 300
        [shared], _ = audit.entries(db, "", 1, 50, panel="some")
        assert audit_wording.describe(shared) == "Shared the panel some with alice"
        submitted, _ = audit.entries(db, "submit", 1, 50, panel="old")
        assert [entry.job_id == entry.target and entry.label is not None for entry in submitted] == [True, True]
    store.database.engine.dispose()
