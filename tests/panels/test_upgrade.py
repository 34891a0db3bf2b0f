"""A panel of format 1 works as it is, and gives the same results after its upgrade, even an interrupted one."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from app.cli import main
from genofill_core.errors import InputError
from genofill_core.models.contract import Window
from models_store import upgrade as upgrading
from models_store.archive import export_panel, import_panel
from models_store.bundles import list_bundles
from models_store.choice import choose, parse_pins
from models_store.loading import load_model
from models_store.panels import open_panel
from models_store.upgrade import upgrade

EXPORT = Path(__file__).with_name("first-format.zip")


@pytest.fixture
def old(tmp_path):
    """As release 0.1.0 installed it."""
    folder = tmp_path / "panels" / "old"
    with ZipFile(EXPORT) as archive:
        archive.extractall(folder)
    panel = open_panel(folder.parent, "old")
    for bundle in list_bundles(panel):
        weights = folder / "weights" / f"{bundle.manifest.files['weights.safetensors']}.safetensors"
        (bundle.path / "weights.safetensors").write_bytes(weights.read_bytes())
    return panel


def contents(panel):
    """Return the sites, every call, and what a pinned model imputes."""
    reference, rows = panel.reference("1"), range(64)
    pin = next(bundle.id for bundle in list_bundles(panel) if bundle.manifest.architecture == "mosaic")
    (choice,) = choose(panel, "1", rows, lambda rows: 0.6, pins=parse_pins(panel, f"{pin}:0-64"))
    calls = reference.haplotypes.calls(rows, np.arange(panel.manifest.n_samples))
    window = Window(core=rows, rows=np.arange(0, 64, 3, dtype=np.int32), calls=calls[::3])
    return reference.table().collect().rows(), calls, load_model(panel, choice.model_id, reference).impute(window)


def assert_same(panel, expected):
    sites, *arrays = contents(panel)
    assert sites == expected[0]
    assert_array_equal(arrays[0], expected[1])
    assert_array_equal(arrays[1], expected[2])


def files_of(panel):
    return {path.name for path in panel.chromosome_folder("1").iterdir()}


def test_the_command_changes_the_files_and_no_result(old, tmp_path):
    before = contents(old)
    assert CliRunner().invoke(main, ["panels", "upgrade", "--data-dir", str(tmp_path)]).exit_code == 0
    new = open_panel(old.path.parent, "old")
    assert (old.manifest.format_version, new.manifest.format_version) == (1, 2)
    assert files_of(new) == new.chromosomes["1"].files.keys() >= {"sites.arrow", "alt.blocks"}
    assert_same(new, before)
    assert_same(old, before)  # as a job that began before it has the panel


@pytest.mark.parametrize("step", ["write_alleles", "publish", "replace_file"])
@pytest.mark.parametrize("is_done", [False, True], ids=["before", "after"])
def test_an_interrupted_upgrade_leaves_a_whole_panel_and_can_be_repeated(old, monkeypatch, step, is_done):
    before, real = contents(old), getattr(upgrading, step)

    def interrupted(*arguments):
        if is_done:
            real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(upgrading, step, interrupted)
        upgrade(old)
    assert_same(open_panel(old.path.parent, "old"), before)
    new = upgrade(open_panel(old.path.parent, "old"))
    assert_same(new, before)
    assert "alt.bits" not in files_of(new)


def test_damage_is_not_given_a_new_checksum(old):
    path = old.chromosome_folder("1") / "alt.bits"
    path.write_bytes(b"\xff\xfe" + path.read_bytes()[2:])
    with pytest.raises(InputError, match="fails its checksum"):
        upgrade(old)


def test_an_old_panel_exports_and_arrives_in_the_new_format(old, tmp_path):
    export_panel(old, tmp_path / "again.zip")
    new = import_panel(tmp_path / "other", tmp_path / "again.zip")
    assert not new.has_first_format("1")
    assert_same(new, contents(old))
