"""zlib is the judge: whatever the text and its marks, it must come back."""

import gzip
import zlib

import numpy as np
import pytest

from genofill_core.writers import bgzf
from genofill_core.writers.deflate import SLACK
from genofill_core.writers.vcf import Vcf
from tests.writers.test_formats import header_for, make_records


def texts(rng):
    yield np.zeros(1)
    yield np.zeros(bgzf.BLOCK_BYTES + 2)
    yield rng.integers(256, size=70_000)  # nothing can shrink it
    yield rng.permutation(np.repeat(np.arange(23), np.rint(1.62 ** np.arange(23) / 3).astype(int) + 1))  # a deep tree
    for distance in (32_767, 32_768, 32_769):
        yield np.resize(rng.integers(64, size=distance), 65_000)
    for _ in range(60):
        words = [rng.integers(256, size=rng.integers(1, 40)) for _ in range(rng.integers(1, 30))]
        yield np.concatenate([np.tile(words[pick % len(words)], rng.geometric(0.2)) for pick in rng.zipf(1.5, 400)])


@pytest.mark.parametrize("share_marked", [0, 0.05, 1])
def test_any_text_comes_back(share_marked):
    rng = np.random.default_rng(0)
    for text in texts(rng):
        padded = np.append(text, rng.integers(2, size=SLACK)).astype(np.uint8)
        marks = np.flatnonzero(rng.random(len(text)) < share_marked).astype(np.int32)
        blocks = bgzf.genotype_blocks(padded, len(text), marks, int(rng.integers(1, 30)))
        assert gzip.decompress(b"".join(blocks)) == padded[:-SLACK].tobytes()
        assert all(int.from_bytes(block[16:18], "little") == len(block) - 1 for block in blocks)


def test_rare_sites_pack_nearly_as_well_as_with_zlib():
    records = make_records(300, 500)
    records.pairs[np.random.default_rng(0).random(records.pairs.shape) < 0.98] = 0
    records.variants.replace_column(
        records.variants.get_column_index("phased"), records.variants["IMPUTED"].alias("phased")
    )
    packed = Vcf(header_for([records], ("GT", "DS"))).encode(records).data
    text = gzip.decompress(packed)
    assert len(packed) < 1.1 * sum(len(zlib.compress(text[start:][:0xFF00])) for start in range(0, len(text), 0xFF00))
