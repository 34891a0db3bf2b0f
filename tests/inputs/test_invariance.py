"""However an upload is rewritten, its dosages stay as they were."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from genofill_core.harmonise.reasons import Reason
from tests.inputs import formats

PHASED = [formats.vcf, formats.bgzipped, formats.bcf, formats.mac_zip, formats.plink2]
UNPHASED = [*PHASED, formats.plink1, formats.hapmap, formats.table, formats.twenty_three_and_me, formats.ancestry]
SHARES = st.sampled_from([0, 0.4, 1])


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    data=st.data(),
    seed=st.integers(0, 1000),
    is_phased=st.booleans(),
    swap=SHARES,
    flip=SHARES,
    spelling=st.sampled_from(["{}", "chr{}", "NC_00000{}.10"]),
)
def test_dosages_survive_swaps_flips_orders_names_and_formats(lab, data, seed, is_phased, swap, flip, spelling):
    write, rng = data.draw(st.sampled_from(PHASED if is_phased else UNPHASED)), np.random.default_rng(seed)
    samples, order = rng.choice(30, 6, replace=False), rng.permutation(6)
    truths = [lab.truth[name].take(samples=samples) for name in ("1", "2")]
    arrays = [truth.take(rng.random(len(truth.calls)) < 0.3).with_gaps(0.02, seed) for truth in truths]
    arrays = [array if is_phased else array.unphased() for array in arrays]

    rewritten = []
    for array in reversed(arrays):
        n_sites = len(array.calls)
        turned = formats.flipped(formats.swapped(array, rng.random(n_sites) < swap), rng.random(n_sites) < flip)
        rewritten.append(
            replace(turned.take(rng.permutation(n_sites), order), chromosome=spelling.format(array.chromosome))
        )
    result = lab.run(*write(lab.new_folder(), *rewritten), output_format="vcf")

    ambiguous = result.listed.get(Reason.AMBIGUOUS.words, [])
    assert len(ambiguous) <= (0 if flip in (0, 1) else 12)
    arrays[0] = arrays[0].take(~arrays[0].variants["position"].is_in(ambiguous).to_numpy())
    expected = lab.run(*arrays)
    for truth in truths:
        assert_array_equal(result.at(truth), expected.at(truth))
