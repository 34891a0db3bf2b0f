from dataclasses import replace

import numpy as np
import pytest

from genofill_core.errors import InputError
from genofill_core.models.contract import Window
from models_store.bundles import set_retired
from models_store.choice import FREQUENCIES, choose, parse_pins
from models_store.loading import held_out_r2, load_model
from tests.panels.helpers import add_bundle

ALL, LEFT, RIGHT = range(400), range(200), range(200, 400)
GAPS, ARRAY = (0, 0.5), (0.9, 0.97)


def chosen(panel, rate=0.95, rows=ALL, **request):
    rate_of = rate if callable(rate) else lambda rows: rate
    return [(choice.rows, choice.model_id) for choice in choose(panel, "1", rows, rate_of, **request)]


def test_each_region_gets_the_bin_of_its_own_missing_rate(panel):
    ids = {
        (core, bin_): add_bundle(panel, "mosaic", core, bin_, 0.1).id
        for core in (LEFT, RIGHT)
        for bin_ in (GAPS, ARRAY)
    }
    assert chosen(panel, lambda rows: 0.2 if rows == LEFT else 0.95) == [
        (LEFT, ids[LEFT, GAPS]),
        (RIGHT, ids[RIGHT, ARRAY]),
    ]


def test_models_are_compared_on_the_rows_that_they_share(panel):
    # Over its whole core mosaic has the lower error, but not on the rows where STICI is.
    mosaic = add_bundle(panel, "mosaic", ALL, ARRAY, np.repeat([0.01, 0.1, 0.01, 0.01], 100))
    stici = add_bundle(panel, "stici", range(100, 200), ARRAY, 0.05)
    add_bundle(panel, "scda", range(250, 330), ARRAY, 0.02)
    choices = choose(panel, "1", ALL, lambda rows: 0.95)
    assert [(one.rows, one.model_id) for one in choices] == [
        (range(100), mosaic.id),
        (range(100, 200), stici.id),
        (RIGHT, mosaic.id),
    ]
    assert [one.mse for one in choices] == pytest.approx([0.01, 0.05, 0.01], rel=0.01)
    assert "ahead of mosaic" in choices[1].reason
    assert [one.needs_keras for one in choices] == [False, True, False]
    np.testing.assert_allclose(held_out_r2(panel, choices[1], range(150, 153)), 0.75)


@pytest.mark.parametrize("seed", range(4))
def test_every_covered_row_gets_the_best_of_the_models_that_cover_it(panel, seed):
    rng = np.random.default_rng(seed)
    cores = [range(*sorted(rng.choice(401, 2, replace=False))) for _ in range(6)]
    bundles = [add_bundle(panel, "stici", core, ARRAY, 0.01 * (rank + 1)) for rank, core in enumerate(cores)]
    wanted = range(30, 380)
    expected = [(row, bundle.id) for row in wanted for bundle in [b for b in bundles if row in b.manifest.core][:1]]
    assert [(row, id_) for rows, id_ in chosen(panel, rows=wanted) for row in rows] == expected


@pytest.mark.parametrize(
    ("rate", "bin_", "fits"),
    [
        (0, GAPS, True),
        (0.5, GAPS, True),
        (0.6, GAPS, False),
        (0.9, ARRAY, False),
        (0.97, ARRAY, True),
        (1, ARRAY, False),
    ],
)
def test_the_nearest_bin_is_taken_and_named(panel, rate, bin_, fits):
    ids = {one: add_bundle(panel, "mosaic", ALL, one, 0.1).id for one in (GAPS, ARRAY)}
    (choice,) = choose(panel, "1", ALL, lambda rows: rate)
    assert (choice.model_id, choice.bin_fits, "nearest" in choice.reason) == (ids[bin_], fits, not fits)


def test_a_model_for_a_bin_of_its_own_must_still_beat_the_others(panel):
    mosaic = add_bundle(panel, "mosaic", ALL, GAPS, 0.02)
    add_bundle(panel, "scda", ALL, (0.1, 0.3), 0.05)
    assert chosen(panel, 0.2) == [(ALL, mosaic.id)]
    stici = add_bundle(panel, "stici", ALL, (0.1, 0.3), 0.01)
    assert (chosen(panel, 0.2), chosen(panel, 0.4)) == ([(ALL, stici.id)], [(ALL, mosaic.id)])


def test_architecture_narrows_the_choice(panel):
    add_bundle(panel, "mosaic", ALL, ARRAY, 0.01)
    scda = add_bundle(panel, "scda", LEFT, GAPS, 0.1)
    assert chosen(panel, architecture="scda") == [(LEFT, scda.id)]
    assert chosen(panel, architecture="stici") == []


def test_auto_prefers_frequencies_to_a_model_that_loses_to_them(panel):
    loser = add_bundle(panel, "scda", ALL, ARRAY, 0.3)
    add_bundle(panel, "scda", ALL, GAPS, 0.01)  # says nothing about arrays
    assert chosen(panel) == [(ALL, FREQUENCIES)]
    assert chosen(panel, architecture="scda") == [(ALL, loser.id)]
    reference = panel.reference("1")
    window = Window(core=RIGHT, rows=np.empty(0, np.int32), calls=np.empty((0, 3), np.uint8))
    dosages = load_model(panel, FREQUENCIES, reference).impute(window)
    np.testing.assert_allclose(dosages / 100, np.tile(reference.frequency[200:, None], 6), atol=0.0051)

    mosaic = add_bundle(panel, "mosaic", ALL, (0.8, 0.9), 0.05)
    assert chosen(panel) == [(ALL, mosaic.id)]


def test_a_retired_model_is_not_chosen_or_pinned_until_it_is_restored(panel):
    worse, better = (add_bundle(panel, "mosaic", ALL, ARRAY, error) for error in (0.1, 0.05))
    set_retired(panel, [better.id])
    assert chosen(panel) == [(ALL, worse.id)]
    with pytest.raises(InputError, match="retired"):
        parse_pins(panel, better.id)
    set_retired(panel, [better.id], retired=False)
    assert chosen(panel) == [(ALL, better.id)]


def test_pins_repeat_a_choice_after_the_rates_and_the_models_have_changed(panel):
    for bin_ in (GAPS, ARRAY):
        add_bundle(panel, "mosaic", ALL, bin_, 0.05)
    add_bundle(panel, "stici", range(100, 200), ARRAY, 0.01)
    first = choose(panel, "1", ALL, lambda rows: 0.2 if rows.start >= 200 else 0.95)
    assert len({choice.model_id for choice in first}) == 3
    add_bundle(panel, "scda", range(50, 350), GAPS, 0.001)
    pins = parse_pins(panel, ",".join(choice.pin for choice in first))
    for rate in (0.1, 0.95):
        assert chosen(panel, rate, pins=pins) == [(choice.rows, choice.model_id) for choice in first]


def test_pins_that_leave_a_region_out_or_name_no_model_are_refused(panel):
    left, _ = (add_bundle(panel, "mosaic", core, ARRAY, 0.05) for core in (LEFT, RIGHT))
    assert chosen(panel, rows=LEFT, pins=parse_pins(panel, left.id)) == [(LEFT, left.id)]
    with pytest.raises(InputError, match="None of the pinned models"):
        chosen(panel, pins=parse_pins(panel, left.id))
    with pytest.raises(InputError, match="has no model"):
        parse_pins(panel, "../../panel.json")


def test_weights_alone_serve_unphased_calls_only_with_an_unphased_model(panel):
    bare = replace(panel, manifest=panel.manifest.model_copy(update={"has_haplotypes": False}))
    phased = add_bundle(panel, "stici", ALL, ARRAY, 0.01)
    assert chosen(panel, phased=False) == chosen(bare) == [(ALL, phased.id)]
    with pytest.raises(InputError, match="can't phase"):
        chosen(bare, phased=False)
    unphased = add_bundle(panel, "stici", ALL, ARRAY, 0.05, phased=False)
    assert chosen(bare, phased=False) == [(ALL, unphased.id)]
