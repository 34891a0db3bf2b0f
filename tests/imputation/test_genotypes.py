"""What the imputed genotypes must be."""

import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from genofill.imputation import planning, steps, workspace
from genofill.imputation.filling import batches, imputer
from genofill.imputation.writing import chunk_files
from genofill_core.data.calls import ALT, MISSING, NO_CALL, REF, encode
from tests.imputation.jobs import ARRAY, MALES, N_TARGETS, TRUTH, X_ARRAY, X_TRUTH, Result
from tests.simulate import simulate

TYPED = np.arange(1200) % 4 == 0
MALE = MALES[-N_TARGETS:]


def errors(result):
    return ((result.dosages - TRUTH.alt_counts) ** 2).mean(axis=1)


def switched(alleles, truth):
    """Return (rows, samples): 1 where a heterozygote's phase differs from the one before it, 0 where not, else NaN."""
    found = np.full(alleles.shape[:2], np.nan)
    true_alleles = truth.alleles.reshape(alleles.shape)
    for sample in range(alleles.shape[1]):
        rows = np.flatnonzero((alleles[:, sample].sum(axis=1) == 1) & (true_alleles[:, sample].sum(axis=1) == 1))
        found[rows[1:], sample] = np.diff(alleles[rows, sample, 0] == true_alleles[rows, sample, 0])
    return found


def test_every_panel_site_appears_once_and_beats_frequencies(plain):
    assert [(r.POS, r.ID, r.REF, r.ALT[0]) for r in plain.records] == TRUTH.variants[:, :4].rows()
    assert errors(plain)[~TYPED].mean() < 0.25 * TRUTH.alt_counts.var(axis=1).mean()
    assert [bool(record.INFO.get("TYPED")) for record in plain.records] == TYPED.tolist()
    assert [record.INFO["AF"] for record in plain.records] == pytest.approx(plain.dosages.mean(axis=1) / 2, abs=1e-5)


def test_observed_genotypes_and_their_phase_never_change(plain):
    assert np.array_equal(plain.alleles[TYPED].reshape(300, -1), ARRAY.alleles)
    assert np.array_equal(plain.dosages[TYPED], ARRAY.alt_counts)


def test_the_alts_of_a_site_share_its_haplotypes(plain):
    for row in (100, 500):
        assert plain.dosages[row : row + 2].sum(axis=0).max() <= 2
        assert plain.alleles[row : row + 2].sum(axis=0).max() == 1


def test_error_does_not_rise_at_borders(lab, plain, small_chunks):
    cut = lab.run(ARRAY)
    assert len(list((cut.folder.parent / "work").glob("*.sums"))) == 6 and len(cut.records) == 1200
    near_border = ((np.arange(1200) + 10) % 200 < 20) & ~TYPED
    assert errors(cut)[near_border].mean() <= 1.05 * errors(plain)[near_border].mean()


@pytest.mark.parametrize("panel", ["sim", "self"])
def test_phase_is_continuous_across_borders(lab, small_chunks, monkeypatch, panel):
    monkeypatch.setattr(imputer, "FLANK_SITES", 128)
    upload = TRUTH.unphased()
    result = lab.run(upload, panel=panel)
    assert np.array_equal(result.dosages, upload.alt_counts)
    assert result.quality.summary.phased_by_us and all(record.gt_phases.all() for record in result.records)
    switches = switched(result.alleles, TRUTH)
    after_borders = [column[~np.isnan(column)][0] for start in range(200, 1200, 200) for column in switches[start:].T]
    assert np.mean(after_borders) < np.nanmean(switches) + 0.05 < 0.15  # unjoined regions would give a half


def test_a_sample_that_came_phased_keeps_its_phase_among_unphased_ones(lab, small_chunks):
    upload = replace(ARRAY, calls=np.where(MALE, ARRAY.calls, ARRAY.unphased().calls))
    assert np.array_equal(lab.run(upload).alleles[TYPED][:, MALE], ARRAY.alleles.reshape(300, -1, 2)[:, MALE])


@pytest.mark.parametrize(("panel", "phased"), [("sim", True), ("sim", False), ("self", False)])
def test_results_depend_on_no_threads_batches_or_order_of_steps(lab, small_chunks, monkeypatch, panel, phased):
    upload = TRUTH.take(slice(0, 400)) if panel == "self" else ARRAY
    upload = (upload if phased else upload.unphased()).with_gaps(0.05)
    monkeypatch.setenv("GENOFILL_THREADS", "1")
    first = lab.run(upload, panel=panel)

    monkeypatch.setenv("GENOFILL_THREADS", "3")
    monkeypatch.setattr(workspace, "BATCH_SAMPLES", 15)
    monkeypatch.setattr(batches, "KEPT_PAIRS", 10**9 * phased)
    job = lab.job(upload, panel=panel)
    planned = steps.prepare(job)[::-1]
    planned.sort(key=lambda step: step.wave)
    for step in [*planned, planned[0], planned[-1]]:
        steps.run_step(job, step)
    steps.finish(job)
    second = Result(job.out_dir, steps.finish(job))
    assert second.checksums() == first.checksums()
    assert second.quality.model_dump(exclude={"provenance"}) == first.quality.model_dump(exclude={"provenance"})


def test_two_jobs_keep_their_workspaces_and_each_step_names_its_files(lab):
    jobs = [lab.job(ARRAY.unphased().take(samples=[0, 1])) for _ in range(2)]
    planned = [steps.prepare(job) for job in jobs]
    opened, written = [workspace.open_workspace(job) for job in jobs], [set(), set()]
    for both in zip(*planned, strict=True):
        for job, step, own in zip(jobs, both, written, strict=True):
            own.update(steps.run_step(job, step))
    assert [workspace.open_workspace(job) for job in jobs] == opened
    assert written == [{path for path in job.work_dir.iterdir() if path.is_file()} for job in jobs]


def test_the_order_of_samples_changes_nothing_even_in_groups(lab, monkeypatch):
    monkeypatch.setattr(workspace, "MOST_IN_GROUP", 16)
    monkeypatch.setattr(workspace, "FEWEST_IN_GROUP", 1)
    upload = replace(ARRAY, calls=np.where(np.arange(N_TARGETS) < 14, ARRAY.calls, ARRAY.unphased().calls))
    order = np.random.default_rng(0).permutation(N_TARGETS)
    first, second = lab.run(upload), lab.run(upload.take(samples=order))
    assert np.array_equal(first.dosages[:, order], second.dosages)
    assert np.array_equal(first.dosages[TYPED], ARRAY.alt_counts)
    assert first.quality.accuracy == second.quality.accuracy


def test_a_phased_samples_dosages_do_not_depend_on_the_others(lab, plain):
    assert np.array_equal(lab.run(ARRAY.take(samples=[3, 17])).dosages, plain.dosages[:, [3, 17]])


def test_a_half_call_keeps_its_known_allele(lab):
    calls = ARRAY.unphased().calls.copy()
    calls[10:20], calls[30:40] = encode(MISSING, ALT, False), encode(REF, MISSING, False)
    result = lab.run(replace(ARRAY, calls=calls))
    assert (result.alleles[TYPED][10:20].max(axis=2) == 1).all() and result.dosages[TYPED][10:20].min() >= 1
    assert (result.alleles[TYPED][30:40].min(axis=2) == 0).all() and result.dosages[TYPED][30:40].max() <= 1
    assert result.quality.summary.filled_genotypes == 20 * N_TARGETS


def test_sites_outside_the_panel_pass_through_in_order(lab, small_chunks, monkeypatch):
    monkeypatch.setattr(planning, "PASSED_ROWS", 4)
    monkeypatch.setattr(chunk_files, "SLAB_ROWS", 64)
    extra = simulate(200, 90, seed=5, spacing=45_000, start=2_001).split(N_TARGETS)[1].with_gaps(0.1)
    extra = extra.take(~extra.variants["position"].is_in(TRUTH.variants["position"].to_list()).to_numpy())
    other = replace(extra.unphased(), chromosome="7")
    result = lab.run(ARRAY, extra, other)

    on_first = [record for record in result.records if record.CHROM == "1"]
    assert [r.POS for r in on_first] == sorted([*TRUTH.variants["position"], *extra.variants["position"]])
    passed = np.array([bool(record.INFO.get("TYPED_ONLY")) for record in result.records])
    expected = np.concatenate([extra.alleles, other.alleles]).astype(int)
    assert np.array_equal(
        result.alleles[passed].reshape(len(expected), -1), np.where(expected == MISSING, -1, expected)
    )
    assert result.quality.summary.passed_through_sites == passed.sum() == len(expected)
    assert np.array_equal(result.dosages[~passed], lab.run(ARRAY).dosages)


def test_haploid_males_stay_haploid_and_the_result_loads_in_plink_and_bcftools(lab, tmp_path):
    calls = X_ARRAY.with_gaps(0.05).calls
    calls[:, 1] = NO_CALL
    outside = simulate(200, 3, chromosome="7").split(N_TARGETS)[1]
    outside.calls[0, :3] = encode(MISSING, ALT, False), encode(REF, MISSING), NO_CALL
    result = lab.run(ARRAY, replace(X_ARRAY, calls=calls), outside, fields="GT,DS,GP,HDS")
    assert "half_calls" in result.codes()
    on_x = np.array([record.CHROM == "X" for record in result.records])
    assert (result.alleles[on_x][:, MALE, 1] == -2).all() and (result.alleles[on_x][:, ~MALE] >= 0).all()
    assert 0 <= result.dosages[on_x][:, MALE].min() < result.dosages[on_x][:, MALE].max() == 1
    assert ((result.dosages[on_x] - X_TRUTH.alt_counts)[:, MALE] ** 2).mean() < 0.04

    vcf = result.folder / "imputed.vcf.gz"
    query = subprocess.run(
        ["bcftools", "view", "-H", "-r", "X:10000000-10049999", vcf], capture_output=True, check=True
    )
    assert (len(query.stdout.splitlines()), query.stderr) == (50, b"")
    command = [
        "plink2",
        "--vcf",
        vcf,
        "dosage=DS",
        "--chr",
        "1,7,X",
        "--export",
        "A-transpose",
        "--out",
        tmp_path / "out",
    ]
    loaded = subprocess.run(command, capture_output=True, text=True)
    assert loaded.returncode == 0, loaded.stderr
    exported = pl.read_csv(tmp_path / "out.traw", separator="\t", null_values="NA", infer_schema_length=None)
    ref_dosages = exported.filter(pl.col("CHR") == "X")[:, 6:].to_numpy()
    assert 2 - ref_dosages == pytest.approx(result.dosages[on_x] * (1 + MALE), abs=1e-3)


def test_with_no_panel_the_gaps_are_filled_from_the_other_samples(lab):
    truth = simulate(100, 300, seed=3)
    upload = truth.unphased().with_gaps(0.1)
    result = lab.run(upload, panel="self")
    gaps = upload.calls == NO_CALL
    assert np.array_equal(result.dosages[~gaps], truth.alt_counts[~gaps])
    assert (result.alleles.sum(axis=2) == truth.alt_counts)[gaps].mean() > 0.95
    assert result.quality.summary.filled_genotypes == gaps.sum()
    assert result.quality.accuracy.concordance > 0.9
