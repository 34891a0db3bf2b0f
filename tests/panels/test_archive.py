import json
from zipfile import ZipFile

import numpy as np
import pytest
from safetensors.numpy import load_file

from genofill_core.errors import InputError
from models_store.archive import export_panel, import_panel
from models_store.bundles import WEIGHTS_FILE, list_bundles, set_retired
from models_store.loading import load_model
from models_store.panels import find_panel, panel_names
from tests.panels.helpers import add_bundle, build_panel
from tests.simulate import simulate


@pytest.fixture
def stocked(panel):
    for architecture in ("mosaic", "stici"):
        add_bundle(panel, architecture, range(400), (0, 0.5), 0.1)
    return panel


def ids(panel):
    return {bundle.id for bundle in list_bundles(panel)}


def exported(panel, folder, *arguments, **options):
    export_panel(panel, folder / "p.zip", *arguments, **options)
    return folder / "p.zip"


def rewrite(path, change):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_an_import_is_the_panel_that_was_exported(stocked, tmp_path):
    retired = add_bundle(stocked, "scda", range(400), (0, 0.5), 0.1)
    set_retired(stocked, [retired.id])
    copy = import_panel(tmp_path / "other", exported(stocked, tmp_path), "renamed")
    assert (copy.name, ids(copy), copy.samples) == ("renamed", ids(stocked), stocked.samples)
    assert copy.reference("1").variants.equals(stocked.reference("1").variants)
    np.testing.assert_array_equal(
        *(one.reference("1").haplotypes.calls(range(400), np.arange(120)) for one in (copy, stocked))
    )
    np.testing.assert_array_equal(copy.split("1").scoring, stocked.split("1").scoring)


def test_weights_only_holds_no_genotype_or_sample_name(stocked, tmp_path):
    path = exported(stocked, tmp_path, weights_only=True)
    with ZipFile(path) as archive:
        assert not [name for name in archive.namelist() if "samples" in name or name.endswith(".bits")]
        assert b"S17" not in archive.read("panel.json")
    copy = import_panel(tmp_path / "other", path)
    assert [bundle.manifest.architecture for bundle in list_bundles(copy)] == ["stici"]
    assert (copy.reference("1").haplotypes, copy.samples) == (None, [])
    with pytest.raises(InputError, match="mosaic copies"):
        export_panel(stocked, path, sorted(ids(stocked)), weights_only=True)
    with pytest.raises(InputError, match="another name"):
        import_panel(tmp_path / "other", exported(stocked, tmp_path))


def test_models_join_a_panel_with_the_same_reference_and_no_other(stocked, tmp_path):
    path = exported(stocked, tmp_path, weights_only=True)
    same = build_panel(tmp_path / "same", simulate(n_samples=120, n_sites=400))
    for _ in range(2):
        assert len(ids(import_panel(same.path.parent, path))) == 1
    other = build_panel(tmp_path / "other", simulate(n_samples=120, n_sites=400, seed=1))
    own = add_bundle(other, "mosaic", range(400), (0, 0.5), 0.1)
    with pytest.raises(InputError, match="another reference"):
        import_panel(other.path.parent, path)
    assert ids(other) == {own.id}


@pytest.mark.parametrize("ending", ["alt.blocks", "sites.arrow", "scores.safetensors", "manifest.json", "weights"])
def test_a_changed_or_missing_file_fails_the_import_and_leaves_nothing(stocked, tmp_path, ending):
    def victim(members):
        return next(name for name in members if name.endswith(ending) or name.startswith(ending))

    changes = [lambda members: members.update({victim(members): members[victim(members)] + b" "})]
    if ending != "manifest.json":
        changes.append(lambda members: members.pop(victim(members)))
    for change in changes:
        rewrite(path := exported(stocked, tmp_path), change)
        with pytest.raises(InputError, match=r"checksum|not a whole"):
            import_panel(tmp_path / "other", path)
        assert not list((tmp_path / "other").iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "later version"),
        ({"name": "../p"}, "damaged"),
        ({"n_samples": 500}, "match the manifest"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(stocked, tmp_path, change, message):
    path = exported(stocked, tmp_path)
    rewrite(
        path, lambda members: members.update({"panel.json": json.dumps(json.loads(members["panel.json"]) | change)})
    )
    with pytest.raises(InputError, match=message):
        import_panel(tmp_path / "other", path)
    assert panel_names(tmp_path / "other") == []


def test_files_that_no_manifest_names_are_not_unpacked(stocked, tmp_path):
    rewrite(path := exported(stocked, tmp_path), lambda members: members.update({"model.keras": b"", "../out": b""}))
    import_panel(tmp_path / "other", path)
    assert not [*tmp_path.rglob("model.keras"), *tmp_path.rglob("out")]


def test_a_cut_archive_is_refused(stocked, tmp_path):
    path = exported(stocked, tmp_path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="not a whole genofill archive"):
        import_panel(tmp_path / "other", path)


def test_weights_are_stored_by_value_and_once_for_all_bins(panel):
    weights = {"w": np.arange(6, dtype=np.float32).reshape(2, 3).T}
    first = add_bundle(panel, "stici", range(400), (0, 0.5), 0.1, weights=weights)
    second = add_bundle(panel, "stici", range(400), (0.5, 0.8), 0.1, weights=weights, sibling=first)
    np.testing.assert_array_equal(load_file(second.path / WEIGHTS_FILE)["w"], weights["w"])
    assert (first.path / WEIGHTS_FILE).samefile(second.path / WEIGHTS_FILE)


def test_damaged_weights_are_never_loaded(stocked):
    bundle = list_bundles(stocked)[0]
    (bundle.path / WEIGHTS_FILE).write_bytes((bundle.path / WEIGHTS_FILE).read_bytes()[:-1] + b"\1")
    with pytest.raises(InputError, match="fails its checksum"):
        load_model(stocked, bundle.id, stocked.reference("1"))


@pytest.mark.parametrize("name", ["../panels/p", "p/", "", ".", "p\0"])
def test_a_panel_name_is_never_a_path(panel, name):
    assert find_panel(panel.path.parent, name) is None
