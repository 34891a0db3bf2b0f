"""Which records are one variant: within a file, between files, and against a panel."""

import gzip
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from genofill.spec import InputFile
from genofill.training.reference import read_reference
from genofill.training.spec import TrainJob, TrainOptions
from genofill_core.data.calls import encode
from tests.inputs import formats
from tests.inputs.formats import edited, flipped, swapped
from tests.simulate import PLAIN_PAIRS, simulate, write_vcf

INSERTION = {"ref": "A", "alt": "<INS>", "svtype": "INS", "id": None}
# Rows 20 to 22 share a position. Each marker's carriers are those of the simulated row.
AT_ONE_POSITION = {
    "insertions": [INSERTION | {"svlen": length} for length in (300, 6000, 80)],
    "insertions with IDs alone": [INSERTION | {"id": name} for name in ("alu", "line1", "sva")],
    "deletions": [{"ref": "A", "alt": "<DEL>", "id": None, "svlen": -length} for length in (50, 60, 70)],
    "HLA types": [{"ref": "A", "alt": "P", "id": f"HLA_A_{name}"} for name in ("0101", "0201", "01")],
}


def with_shared_position(population, details):
    rows = population.variants.to_dicts()
    for row, own in enumerate(details, 20):
        rows[row] |= own | {"position": rows[20]["position"]}
    alleles = population.alleles
    alleles[21] &= 1 - alleles[20]
    alleles[22] = alleles[20] | alleles[22] if details[0]["alt"] == "P" else 1 - alleles[20] - alleles[21]
    variants = pl.DataFrame(rows, population.variants.schema)
    return replace(population, variants=variants, calls=encode(alleles[:, 0::2], alleles[:, 1::2]))


def records_of(result):
    """Return each record's ID and INFO, and the dosages, in the result's order."""
    lines = gzip.decompress((result.folder / "imputed.vcf.gz").read_bytes()).decode().splitlines()
    records = [line.split("\t") for line in lines if line[0] != "#"]
    dosages = np.array([[float(cell.split(":")[1]) for cell in fields[9:]] for fields in records])
    return [(fields[2], fields[7]) for fields in records], dosages


@pytest.mark.parametrize("kind", AT_ONE_POSITION)
def test_variants_that_differ_in_any_detail_stay_apart(lab, tmp_path, kind):
    details = AT_ONE_POSITION[kind]
    reference, truth = with_shared_position(simulate(110, 60, seed=2), details).split(20)
    assert truth.alt_counts[20:23].any(axis=1).all()
    batches = (truth.take(samples=slice(8)), truth.take(np.r_[:20, 22, 21, 20, 23:60], slice(8, None)))
    paths = [write_vcf(tmp_path / f"{number}.vcf", one) for number, one in enumerate(batches)]
    labels, dosages = records_of(lab.run(*paths, panel="self"))
    assert_array_equal(dosages, truth.alt_counts)
    for (name, info), own in zip(labels[20:23], details, strict=True):
        assert name == (own["id"] or ".") and ("svlen" not in own or f"SVLEN={own['svlen']}" in info)

    panel = kind.replace(" ", "-")
    lab.train(panel, reference)
    _, dosages = records_of(lab.run(truth.take(np.r_[:20, 21, 23:60]), panel=panel))
    assert_array_equal(dosages[21], truth.alt_counts[21])
    assert np.abs(dosages - truth.alt_counts)[[20, 22]].mean() < 0.2


def test_an_hla_type_that_the_panel_lacks_is_not_taken_for_one_that_it_has(lab):
    reference, truth = with_shared_position(simulate(60, 40), AT_ONE_POSITION["HLA types"]).split(10)
    lab.train("one-type", reference.take(np.r_[:21, 23:40]))
    labels, _ = records_of(lab.run(truth.take(np.r_[:20, 21, 23:40]), panel="one-type"))
    found = {name: "TYPED_ONLY" in info for name, info in labels if name.startswith("HLA")}
    assert found == {"HLA_A_0101": False, "HLA_A_0201": True}


def test_a_structural_variant_of_the_same_extent_needs_no_shared_id(lab):
    upload = lab.truth["3"].take(np.r_[0:10, 40, 41, 60:80])
    result = lab.run(edited(upload, id="mine_" + pl.col("id")))
    assert result.quality.summary.passed_through_sites == 0
    assert_array_equal(result.at(upload), upload.alt_counts)


def test_training_says_what_it_merged(tmp_path):
    population, messages = simulate(12, 30), []
    path = write_vcf(tmp_path / "reference.vcf", population, population.take([4, 5]))
    job = TrainJob(
        inputs=[InputFile(path=path, name=path.name)],
        options=TrainOptions(panel="p"),
        panels_dir=tmp_path,
        work_dir=tmp_path,
    )
    read_reference(job, tmp_path / "scratch", lambda progress: messages.append(progress.message), None, None)
    first, second = population.variants["position"][4:6]
    assert f"Repaired 2 sites (duplicate merged), such as 1:{first}, 1:{second}." in messages


@pytest.fixture(scope="module")
def cohort():
    return simulate(60, 90, seed=9, pairs=[*PLAIN_PAIRS, "AT", "GC"]).unphased()


@pytest.mark.parametrize("write", [formats.vcf, formats.plink1])
def test_a_batch_on_the_other_strand_is_flipped_whole(lab, cohort, tmp_path, write):
    every = slice(None)
    batches = [cohort.take(slice(80), slice(20)), flipped(cohort.take(samples=slice(20, 40)), every)]
    batches.append(swapped(cohort.take(samples=slice(40, None)), slice(None, None, 3)))
    paths = []
    for number, batch in enumerate(batches):
        (tmp_path / str(number)).mkdir()
        paths += [path.rename(tmp_path / f"{number}{path.suffix}") for path in write(tmp_path / str(number), batch)]
    result = lab.run(*paths, panel="self")
    assert len(result.records) == 90
    assert result.quality.summary.filled_genotypes == 10 * 20
    for (_, position, ref, alt, _), record in result.records.items():
        row = cohort.variants["position"].index_of(position)
        own = cohort.variants.row(row, named=True)
        assert {ref, alt} == {own["ref"], own["alt"]}
        counts = cohort.alt_counts[row] if alt == own["alt"] else 2 - cohort.alt_counts[row]
        assert record["DS"][20 * (row >= 80) :] == counts[20 * (row >= 80) :].tolist()


def test_a_batch_that_mixes_strands_gives_no_wrong_call(lab, cohort, tmp_path):
    first, second = cohort.take(samples=slice(30)), flipped(cohort.take(samples=slice(30, None)), slice(None, None, 2))
    result = lab.run(write_vcf(tmp_path / "a.vcf", first), write_vcf(tmp_path / "b.vcf", second), panel="self")
    assert len(result.records) == 90
    assert np.abs(result.at(cohort) - cohort.alt_counts).mean(axis=1).max() < 0.15


def test_with_a_panel_too_batches_on_opposite_strands_give_the_clean_result(lab, tmp_path):
    upload = lab.truth["1"].array(2)
    first, second = flipped(upload.take(samples=slice(15)), slice(None)), upload.take(samples=slice(15, None))
    result = lab.run(write_vcf(tmp_path / "a.vcf", first), write_vcf(tmp_path / "b.vcf", second))
    assert result.records == lab.run(upload).records


def test_a_site_that_shows_one_allele_in_one_batch_is_still_one_site(lab, cohort, tmp_path):
    cohort = cohort.take()
    cohort.calls[7, :30] = encode(0, 0)
    first = edited(cohort.take(samples=slice(30)), alt=pl.when(pl.col("site") == 7).then(pl.lit(".")).otherwise("alt"))
    paths = write_vcf(tmp_path / "a.vcf", first), write_vcf(tmp_path / "b.vcf", cohort.take(samples=slice(30, None)))
    result = lab.run(*paths, panel="self")
    assert len(result.records) == 90
    assert_array_equal(result.at(cohort), cohort.alt_counts)


def test_a_marker_that_shows_only_the_code_a_is_not_taken_for_the_base(lab):
    upload = lab.truth["2"].take()
    frequency = lab.reference["2"].alt_counts.mean(axis=1) / 2
    row = int(np.flatnonzero((upload.variants["alt"] == "A").to_numpy() & (frequency < 0.1))[0])
    upload.calls[row] = encode(0, 0)
    coded = edited(upload, ref=pl.lit("A"), alt=pl.when(pl.col("site") == row).then(pl.lit(".")).otherwise(pl.lit("B")))
    assert not lab.run(coded).at(upload)[row].any()
