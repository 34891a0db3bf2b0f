"""first-format.zip holds simulated data, as version 0.1.0 exported it. Never build it again."""

from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest

from genofill_core.models.contract import Window
from models_store import loading
from models_store.archive import import_panel
from models_store.bundles import list_bundles
from models_store.choice import choose
from models_store.loading import held_out_r2, load_model


@pytest.fixture
def panel(tmp_path):
    return import_panel(tmp_path, Path(__file__).with_name("first-format.zip"))


@pytest.mark.parametrize("architecture", ["mosaic", "stici", "scda"])
def test_a_panel_of_the_first_format_still_imputes(panel, architecture):
    reference, rows = panel.reference("1"), range(64)
    (choice,) = choose(panel, "1", rows, lambda rows: 0.6, architecture=architecture)
    assert np.nanmean(held_out_r2(panel, choice, rows)) > 0.5

    truth = reference.haplotypes.calls(rows, panel.split("1").scoring)
    typed = np.arange(0, 64, 2, dtype=np.int32)
    dosages = load_model(panel, choice.model_id, reference).impute(Window(core=rows, rows=typed, calls=truth[typed]))
    errors = dosages[1::2, 0::2] / 100 - (truth[1::2] & 1)
    assert np.mean(errors**2) < np.mean((reference.frequency[1::2, None] - (truth[1::2] & 1)) ** 2) / 2


def test_only_so_many_keras_models_stay_loaded(panel, monkeypatch):
    monkeypatch.setattr(loading, "MAX_CACHED_MODELS", 1)
    monkeypatch.setattr(loading, "_cached", OrderedDict())
    ids = {bundle.manifest.architecture: bundle.id for bundle in list_bundles(panel)}
    first, again, _, later = (
        load_model(panel, ids[name], panel.reference("1")) for name in ("scda", "scda", "stici", "scda")
    )
    assert first is again
    assert later is not first
