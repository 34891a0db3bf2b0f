"""A panel's alleles in blocks, in memory and on disk, and a reference's calls on their way there."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from genofill_core.data import compressed_call_file
from genofill_core.data.alleles import Alleles, pack
from genofill_core.data.block_building import ALT_BITS, MISSING_BITS, MOST_BLOCK_ROWS, bits_of, to_blocks
from genofill_core.data.calls import N_CODES
from genofill_core.data.compressed_call_file import CompressedCallFile
from genofill_core.errors import InputError
from genofill_core.mosaic.words import to_bits, typed_words
from genofill_core.zstd import zstd
from models_store import allele_file
from models_store.allele_file import open_alleles, write_alleles


def in_blocks(bits, rarest_common=256):
    blocks = list(to_blocks([bits.astype(np.uint8)], bits.shape[1], rarest_common))
    return Alleles(np.cumsum([0, *(block.n_rows for block in blocks)]), bits.shape[1], blocks.__getitem__)


def random_bits(n_rows, n_haplotypes, common_share):
    rng = np.random.default_rng(n_rows)
    frequency = np.where(rng.random(n_rows) < common_share, rng.random(n_rows), 0.001)
    return (rng.random((n_rows, n_haplotypes), np.float32) < frequency[:, None]).astype(np.uint8)


def stored(bits, path, n_batches=1):
    write_alleles(path, to_blocks(np.array_split(bits, n_batches), bits.shape[1]))
    return open_alleles(path, "", *bits.shape, "a test")


@pytest.mark.parametrize(
    "shape", [(1, 2, 1), (1100, 601, 0.3), (MOST_BLOCK_ROWS + 9, 1280, 0), (256, 40, 1), (60, 70_000, 1)], ids=str
)
def test_every_allele_comes_back(tmp_path, shape):
    bits, rng = random_bits(*shape), np.random.default_rng(0)
    rows = np.sort(rng.integers(len(bits), size=70)).astype(np.int32)
    haplotypes = rng.permutation(bits.shape[1])[: bits.shape[1] // 2].astype(np.int32)
    for alleles in (pack(bits == 1), in_blocks(bits), stored(bits, tmp_path / "a")):
        assert_array_equal(alleles.at(np.arange(len(bits)), np.arange(bits.shape[1])), bits)
        assert_array_equal(alleles.at(rows, haplotypes), bits[np.ix_(rows, haplotypes)])
        words = typed_words(alleles, haplotypes, rows)
        assert_array_equal(to_bits(words.T[: len(haplotypes)], 70), bits[np.ix_(rows, haplotypes)].T)


def test_the_file_does_not_depend_on_the_batches(tmp_path):
    bits = random_bits(900, 520, 0.5)
    stored(bits, tmp_path / "one"), stored(bits, tmp_path / "many", 37)
    assert (tmp_path / "one").read_bytes() == (tmp_path / "many").read_bytes()


def test_a_block_holds_each_pattern_once_and_lists_rare_carriers():
    founders = random_bits(128, 10, 1)
    founders[:, 0] = 1
    block = in_blocks(np.vstack([np.arange(600) == 7, np.tile(founders, 60)])).block(0)
    assert (len(block.patterns), block.carriers.tolist(), block.common[0]) == (10, [7], 1)


def test_no_damaged_block_reaches_a_kernel(tmp_path):
    """Whatever is changed, with a fresh checksum as in a forged export, it is refused or stays within bounds."""
    (block,) = to_blocks([random_bits(60, 520, 0.3)], 520)
    raw, rng, n_refused = allele_file._encode(block), np.random.default_rng(0), 0
    for trial in range(200):
        changed = bytearray(raw)
        changed[rng.integers(200 if trial % 2 else len(raw))] = rng.integers(256)
        frame = zstd.compress(bytes(changed))
        (path := tmp_path / str(trial)).write_bytes(frame + np.array([60, len(frame), 1], "<i8").tobytes())
        try:
            found = open_alleles(path, "", 60, 520, "a test").block(0)
        except InputError:
            n_refused += 1
            continue
        assert found.pattern_of.max() < len(found.patterns) and found.carriers.max() < 520
        assert found.first_carrier[-1] == len(found.carriers)
        assert not np.unpackbits(found.patterns.view(np.uint8), axis=1, bitorder="little")[:, len(found.common) :].any()
    assert n_refused > 50


@pytest.mark.parametrize("size", [0, 7, 100, -1])
def test_a_file_that_is_cut_short_is_refused(tmp_path, size):
    stored(random_bits(300, 50, 1), tmp_path / "whole")
    (tmp_path / "cut").write_bytes((tmp_path / "whole").read_bytes()[:size])
    with pytest.raises(InputError, match="cut of a test is damaged"):
        open_alleles(tmp_path / "cut", "", 300, 50, "a test")


@pytest.mark.parametrize("table", [ALT_BITS, MISSING_BITS])
def test_the_bits_of_calls_match_the_table(table):
    calls = np.random.default_rng(0).integers(N_CODES, size=(9, 77), dtype=np.uint8)
    assert_array_equal(bits_of(calls, table), table[calls].reshape(9, -1))


@pytest.mark.parametrize(("common_share", "is_compressed"), [(0.02, True), (1, False)])
def test_sparse_calls_are_compressed_and_read_back_in_any_order(tmp_path, monkeypatch, common_share, is_compressed):
    monkeypatch.setattr(compressed_call_file, "PLAIN_BYTES", 20_000)
    monkeypatch.setattr(compressed_call_file, "FRAME_BYTES", 9000)
    calls = random_bits(900, 300, common_share) * np.random.default_rng(0).integers(1, 9, (900, 300), np.uint8)
    file, rows = CompressedCallFile(tmp_path / "calls", 300), np.random.default_rng(0).integers(900, size=400)
    for batch in np.array_split(calls, 11):
        file.append(batch)
    assert len(file) == 900
    assert_array_equal(file.take(rows), calls[rows])
    assert_array_equal(file.read(50, 700), calls[50:700])
    assert (sum(path.stat().st_size for path in tmp_path.iterdir()) < calls.size / 4) == is_compressed
    file.delete()
    assert not any(tmp_path.iterdir())
