"""A pure line is filled with homozygotes, and its dosage stays the expected count."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from genofill_core.data.calls import ALT, MISSING, NO_CALL, REF, encode, first_allele
from genofill_core.phasing import pure_lines
from tests.imputation.jobs import ARRAY, TRUTH
from tests.simulate import simulate

HETEROZYGOUS = encode(REF, ALT, False)


def inbred(population):
    return replace(population, calls=encode(first_allele(population.calls), first_allele(population.calls)))


def pure_among(calls, length_cm):
    frequency = TRUTH.alt_counts.mean(axis=1)[: len(calls)] / 2
    return np.flatnonzero(pure_lines.find_pure_lines([(calls, frequency)], length_cm)).tolist()


@pytest.mark.parametrize("panel", ["sim", "self"])
def test_gt_and_gp_allow_only_homozygotes_and_ds_follows_gp(lab, panel):
    truth = inbred(TRUTH if panel == "sim" else TRUTH.take(slice(0, 600, 2)))
    typed = slice(None, None, 12 if panel == "sim" else 1)
    upload = truth.take(typed).with_gaps(0.5)
    upload.calls[10, 3], upload.calls[20, 4] = HETEROZYGOUS, encode(MISSING, ALT, False)
    result = lab.run(upload, panel=panel, fields="GT,DS,GP")
    modelled = np.array([bool(record.INFO.get("IMPUTED")) for record in result.records])
    counts, chances = result.alleles.sum(axis=2), np.array([record.format("GP") for record in result.records])
    assert result.quality.summary.pure_lines == 40
    assert (counts[typed][10, 3], counts[typed][20, 4]) == (1, 2)
    assert (counts == 1).sum() == np.count_nonzero(chances[modelled][..., 1]) == 1
    assert result.dosages[modelled] == pytest.approx(chances[modelled] @ [0, 1, 2], abs=1e-6)
    is_likely = chances.max(axis=2) > 0.5
    assert (counts == chances.argmax(axis=2))[is_likely].mean() > 0.999  # one of two ALTs may win with less
    assert (np.abs(result.dosages - 1) < 0.4).sum() > 20


@pytest.mark.parametrize("panel", ["sim", "self"])
def test_a_heterozygous_stretch_of_a_line_is_filled_as_such(lab, small_chunks, panel):
    whole = TRUTH.take(slice(0, 800))
    truth, stretch = inbred(whole), np.s_[350:430, :8]
    truth.calls[stretch] = whole.calls[stretch]
    upload = truth.unphased().with_gaps(0.2)
    result = lab.run(upload, panel=panel, region=f"1:1-{whole.variants['position'][-1]}")
    counts, gaps = result.alleles.sum(axis=2), upload.calls == NO_CALL
    assert result.quality.summary.pure_lines == 40
    assert (counts == 1)[gaps & (truth.alt_counts == 1)].mean() > 0.7
    assert not (counts[:, 8:] == 1).any() and not (counts[:250] == 1).any()


def test_a_table_of_lines_gets_no_heterozygote(lab, tmp_path):
    upload = inbred(simulate(40, 60, seed=2)).with_gaps(0.5)
    texts = np.where(upload.calls == NO_CALL, "NA", upload.alt_counts.astype(str))
    lines = [["id", *upload.samples], *([f"m{row}", *line] for row, line in enumerate(texts))]
    (tmp_path / "lines.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    result = lab.run(tmp_path / "lines.csv", panel="self", table_coding="0,1,2", table_samples="columns")
    filled = (result.folder / "imputed.csv").read_text().splitlines()[1:]
    assert {text for line in filled for text in line.split(",")[1:]} == {"0", "2"}


def test_who_is_a_pure_line(plain):
    lines, outbred = inbred(TRUTH).calls, TRUTH.calls
    assert plain.quality.summary.pure_lines == 0
    assert pure_among(np.hstack([lines[:, :30], outbred[:, :5]]), 1) == list(range(30))
    assert pure_among(np.hstack([lines[:, :2], outbred]), 50) == [0, 1]
    assert pure_among(lines[:, :1], 50) == [0]
    assert pure_among(np.hstack([lines[:, :2], outbred]), 1) == []  # a run of homozygosity
    assert pure_among(outbred[:6], 50) == pure_among(ARRAY.haploid().calls, 50) == []


def test_stretch_chances_match_a_sum_over_every_path():
    rng = np.random.default_rng(0)
    calls = np.array([0, HETEROZYGOUS, NO_CALL, HETEROZYGOUS, encode(ALT, ALT), NO_CALL, 0], np.uint8)
    rate, stays = rng.uniform(0.1, 0.5, 7), np.append(rng.uniform(0.5, 1, 6), 0)
    paths = np.array(list(itertools.product([0, 1], repeat=7)))
    prior, heterozygous = np.where(paths, 0.05, 0.95), np.where(paths, rate, 0.01)
    steps = stays[:-1] * (paths[:, 1:] == paths[:, :-1]) + (1 - stays[:-1]) * prior[:, 1:]
    emitted = np.select([calls == HETEROZYGOUS, calls == NO_CALL], [heterozygous, 1], 1 - heterozygous)
    weights = prior[:, 0] * steps.prod(axis=1) * emitted.prod(axis=1)
    assert pure_lines.stretch_chances(calls, rate, stays) == pytest.approx(weights @ paths / weights.sum())
