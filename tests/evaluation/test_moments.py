import numpy as np
import pytest
from sklearn.metrics import r2_score

from genofill_core.evaluation.moments import Moments


def summed(x, y):
    return Moments.from_columns(np.stack(Moments.terms(np.asarray(x), np.asarray(y)), axis=-1).sum(axis=-2))


@pytest.mark.parametrize("unit", [1, 100])
def test_r2_and_explained_variance_match_their_definitions(unit):
    rng = np.random.default_rng(0)
    x = unit * rng.integers(3, size=(4, 50))
    y = 0.8 * x + unit * rng.uniform(0, 0.4, x.shape)
    assert summed(x, y).r2() == pytest.approx([np.corrcoef(*pair)[0, 1] ** 2 for pair in zip(x, y, strict=True)])
    assert summed(x, y).explained(np.square(x - y).sum(axis=1)) == pytest.approx(list(map(r2_score, x, y)))


def test_a_constant_truth_has_no_r2_and_a_constant_dosage_scores_nothing():
    assert np.isnan(summed([1, 1, 1], [0.1, 0.5, 0.9]).r2())
    assert np.isnan(summed([], []).r2())
    assert summed([0, 1, 2], [0.1, 0.1, 0.1]).r2() == 0
