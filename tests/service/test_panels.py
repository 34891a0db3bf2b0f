"""Who gets a panel, and what becomes of panels that are deleted, unfinished or damaged. No worker runs here."""

import shutil
from contextlib import closing

import pytest
from click.testing import CliRunner
from sqlalchemy import update

from app.cli import main
from genofill.example import EXAMPLE_ARCHIVE, install_example
from jobs_store.tables import jobs
from models_store.archive import export_panel, import_panel
from models_store.bundles import bundle_paths, list_bundles, model_id
from models_store.lifecycle import in_training
from tests.panels.helpers import add_bundle, build_panel
from tests.service.cases import API
from tests.service.servers import Server
from tests.simulate import simulate


@pytest.fixture(scope="module")
def site(deployment, tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("site"), worker=False, **deployment())) as server:
        yield server.start()


@pytest.fixture
def admin(site):
    yield site.client("admin")
    for panel in site.client("admin").get(f"{API}/admin/panels").json():
        site.client("admin").delete(f"{API}/admin/panels/{panel['name']}").raise_for_status()


@pytest.fixture
def genofill(site, monkeypatch):
    for name, value in site.settings.items():
        monkeypatch.setenv(f"GENOFILL_{name.upper()}", str(value))
    monkeypatch.setattr("jobs_store.store.open_store", lambda _: site.store)  # the real one changes this process
    return lambda *arguments, **options: CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def begin(site, name="p", seed=0):
    """Do what a training does before its first model."""
    return build_panel(site.data_dir, simulate(12, 40, seed=seed), panel=name)


def finish(panel):
    add_bundle(panel, "mosaic", range(40), (0, 0.5), 0.1)
    return panel


def offered(site, user="member"):
    return [panel["name"] for panel in site.client(user).get(f"{API}/panels").json()]


def states(admin):
    return {panel["name"]: panel["state"] for panel in admin.get(f"{API}/admin/panels").json()}


def share(admin, name="p", users=None):
    admin.put(f"{API}/admin/panels/{name}/access", json={"users": users}).raise_for_status()


def test_a_new_panel_and_its_imported_copy_are_for_admins_until_shared(site, admin, genofill, upload):
    finish(begin(site))
    assert (offered(site), offered(site, "admin"), offered(site, "Ada")) == ([], ["p"], [])
    assert site.client().post(f"{API}/jobs", files={"files": b"calls"}, data={"panel": "p"}).status_code == 422
    assert "Admins and Ada may" in genofill("panels", "share", "p", "--with", "ADA").output
    assert (offered(site), offered(site, "Ada")) == ([], ["p"])
    assert "no user 'nobody'" in genofill("panels", "share", "p", "--with", "Ada,nobody").output
    genofill("panels", "share", "p", "--with", "everyone")

    archive = {"files": admin.get(f"{API}/admin/panels/p/export").content}
    for fields in ({"panel": "copy"}, {"panel": "shared", "share_with": "member"}, {"panel": "p"}):
        admin.post(f"{API}/admin/panels/import", files=archive, data=fields).raise_for_status()
    assert (offered(site), offered(site, "Ada")) == (["p", "shared"], ["p"])
    genofill("panels", "share", "p", "--with", "admins")
    assert offered(site, "Ada") == []


@pytest.mark.parametrize("successor", ["trained", "imported"])
@pytest.mark.parametrize("removal", ["route", "folder", "manifest and models"])
def test_a_name_that_is_used_again_inherits_no_access(site, admin, tmp_path, removal, successor):
    panel = finish(begin(site))
    export_panel(panel, tmp_path / "p.zip")
    share(admin)
    assert offered(site) == ["p"]
    if removal == "route":
        admin.delete(f"{API}/admin/panels/p").raise_for_status()
    else:
        (panel.path / "panel.json").unlink()
        shutil.rmtree(panel.path if removal == "folder" else panel.path / "models")
    finish(begin(site)) if successor == "trained" else import_panel(panel.path.parent, tmp_path / "p.zip")
    assert (offered(site), offered(site, "admin")) == ([], ["p"])


def test_a_panel_can_be_shared_before_it_exists_and_that_holds_for_one_panel(site, admin):
    share(admin)
    panel = begin(site)
    assert offered(site) == []
    finish(panel)
    assert offered(site) == ["p"]
    shutil.rmtree(panel.path)
    finish(begin(site))
    assert offered(site) == []


def test_the_example_is_open_but_not_another_panel_of_its_name_nor_its_copy(site, admin):
    finish(begin(site, "example"))
    assert offered(site) == []
    admin.delete(f"{API}/admin/panels/example").raise_for_status()
    install_example(site.store.files.panels)
    import_panel(site.store.files.panels, EXAMPLE_ARCHIVE, "copy")
    assert offered(site) == ["example"]
    share(admin, "example", [])
    assert (site.client().post(f"{API}/jobs/example").status_code, offered(site)) == (422, [])


def test_deleting_waits_for_running_work_fails_queued_jobs_and_is_audited(site, admin, genofill, upload, monkeypatch):
    monkeypatch.setattr("models_store.lifecycle.LOCK_WAIT_SECONDS", 0)
    panel = finish(begin(site))
    share(admin)
    running, queued, unrelated = (site.submit(upload, panel=name) for name in ("p", "p", "self"))
    with in_training(panel):
        assert "being trained" in genofill("panels", "delete", "p", "--yes").output
    with site.store.write() as db:
        db.execute(update(jobs).filter_by(id=running).values(state="running", started_at=0))
    refused = admin.delete(f"{API}/admin/panels/p")
    assert (refused.status_code, running in refused.text, site.job(queued)["state"]) == (409, True, "queued")
    admin.post(f"{API}/jobs/{running}/cancel")
    assert genofill("panels", "delete", "p", input="n").exit_code == 1 and panel.path.exists()
    assert genofill("panels", "delete", "p", "--yes").exit_code == 0 and not panel.path.exists()
    assert "deleted panel p" in site.job(queued)["error"] and site.job(unrelated)["state"] == "queued"
    assert admin.get(f"{API}/admin/audit").json()["items"][0]["description"] == "Deleted the panel p"
    assert admin.get(f"{API}/admin/panels/p/access").json() == {"users": []}
    assert [admin.delete(f"{API}/admin/panels/{name}").status_code for name in ("p", "%2E%2E", ".locks")] == [404] * 3


@pytest.mark.parametrize("successor", ["trained", "imported"])
def test_an_unfinished_panel_is_not_offered_and_gives_way_to_another_reference(site, admin, tmp_path, successor):
    export_panel(finish(begin(site, "other", seed=1)), tmp_path / "other.zip")
    first = begin(site)
    share(admin)
    assert (offered(site), offered(site, "admin"), states(admin)["p"]) == ([], ["other"], "unfinished")
    assert begin(site).manifest == first.manifest  # the same reference resumes it
    if successor == "trained":
        second = finish(begin(site, seed=1))
    else:
        second = import_panel(first.path.parent, tmp_path / "other.zip", "p")
    assert second.manifest.chromosomes != first.manifest.chromosomes
    assert (offered(site), states(admin)["p"]) == ([], "ready")


@pytest.mark.parametrize("file", ["panel.json", "models/*/*/manifest.json"])
def test_a_damaged_panel_takes_no_other_with_it_and_keeps_its_access(site, admin, genofill, upload, file):
    for name in ("p", "sound"):
        finish(begin(site, name))
        share(admin, name)
    [path] = (site.data_dir / "panels" / "p").glob(file)
    whole = path.read_bytes()
    path.write_bytes(whole[:100])
    assert "sound" in offered(site) and "sound" in genofill("panels").stdout
    site.submit(upload, panel="sound")
    [damaged, sound] = admin.get(f"{API}/admin/panels").json()
    assert (damaged["state"], "is damaged" in damaged["problem"], sound["state"]) == ("damaged", True, "ready")
    path.write_bytes(whole)
    assert offered(site) == ["p", "sound"]
    path.write_bytes(b"")  # the fixture then deletes it


def test_an_export_needs_no_quota_and_a_refusal_has_its_reason(site, admin):
    finish(begin(site))
    admin.patch(f"{API}/admin/users/admin", json={"max_storage_bytes": 0}).raise_for_status()
    exported = admin.get(f"{API}/admin/panels/p/export")
    admin.patch(f"{API}/admin/users/admin", json={"max_storage_bytes": None}).raise_for_status()
    assert exported.content.startswith(b"PK")
    refused = admin.get(f"{API}/admin/panels/p/export", params={"weights_only": True, "check": True})
    assert (refused.status_code, "mosaic copies" in refused.text) == (422, True)


def test_a_panels_models_come_a_page_or_a_chromosome_at_a_time(site, admin):
    def listed(**query):
        panel = admin.get(f"{API}/panels/p", params=query).json()
        return [model["id"] for model in panel["models"]], panel["total_models"]

    panel = finish(begin(site))
    [first] = list_bundles(panel)
    for seed in range(1, 520):
        stored = (manifest := first.manifest.model_copy(update={"seed": seed})).serialise()
        (folder := first.path.with_name(model_id(manifest, stored))).mkdir()
        (folder / "manifest.json").write_bytes(stored)
    (page, total), (rest, _) = listed(), listed(page=2)
    assert (len(page), total, sorted(page + rest)) == (500, 520, sorted(bundle_paths(panel)))
    assert listed(chromosome="1", per_page=10, page=2) == (page[10:20], 520)
    assert admin.get(f"{API}/panels/p", params={"chromosome": "2"}).status_code == 404
