"""An assembly's many small contigs are worked on together, and come back as they were."""

from dataclasses import replace

import cyvcf2
import numpy as np
import polars as pl
import pytest

from genofill.imputation import steps
from genofill.imputation.workspace import Workspace
from genofill_core.data.calls import ABSENT, IS_COMPLETE, encode, first_allele
from genofill_core.harmonise import packing
from tests.imputation.jobs import ARRAY
from tests.simulate import simulate

TRUTH = simulate(40, 240, seed=2)


def contigs(population, size=4):
    """Each starts again at a low position, and their names are in no order."""
    pieces = [population.take(slice(start, start + size)) for start in range(0, len(population.calls), size)]
    shifted = pl.col("position") - pl.col("position").min() + 20
    return [
        replace(one, chromosome=f"scaffold{number * 7 % len(pieces)}", variants=one.variants.with_columns(shifted))
        for number, one in enumerate(pieces)
    ]


def upload():
    """Contig 5 has a site with no ALT, and on contig 30 half of the samples are haploid."""
    pieces = contigs(TRUTH.unphased().with_gaps(0.1))
    pieces[5].variants[1, "alt"], pieces[5].calls[1] = ".", 0
    pieces[30].calls[:, :20] = encode(first_allele(pieces[30].calls[:, :20]), ABSENT)
    return pieces


def places(pieces):
    return [(one.chromosome, position) for one in pieces for position in one.variants["position"]]


@pytest.mark.parametrize("kind", ["vcf", "bcf"])
def test_packed_contigs_come_back_under_their_own_names_and_positions(lab, kind):
    pieces = upload()
    result = lab.run(*pieces, panel="self", output_format=kind)
    file = cyvcf2.VCF(str(result.folder / result.quality.files[0].name))
    records = list(file)
    assert file.seqnames == result.quality.summary.chromosomes == [one.chromosome for one in pieces]
    assert [(one.CHROM, one.POS) for one in records] == result.table("sites.tsv.gz")[:, :2].rows() == places(pieces)
    assert result.table("excluded.tsv")[:, :2].rows() == places(pieces)[21:22]
    for one in pieces:
        assert [record.POS for record in file(f"{one.chromosome}:1-9999")] == one.variants["position"].to_list()

    alleles = np.array([record.genotype.array()[:, :2] for record in records])
    assert np.argwhere(alleles == -2).tolist() == [[row, sample, 1] for row in range(120, 124) for sample in range(20)]
    counts, gaps = (alleles == 1).sum(axis=2), ~IS_COMPLETE[np.vstack([one.calls for one in pieces])]
    assert np.array_equal(counts[~gaps], np.vstack([one.alt_counts for one in pieces])[~gaps])
    assert (counts == TRUTH.alt_counts)[gaps].mean() > 0.9 and result.quality.accuracy.genotypes > 500
    assert len(result.quality.models) == 3


def test_packing_changes_no_figure_of_qc(lab, monkeypatch):
    packed = lab.run(*upload(), panel="self", mode="qc")
    monkeypatch.setattr(packing, "FEWEST_CONTIGS", 1000)
    apart = lab.run(*upload(), panel="self", mode="qc")
    assert (packed.quality.summary, packed.quality.samples) == (apart.quality.summary, apart.quality.samples)
    assert packed.checksums()["excluded.tsv"] == apart.checksums()["excluded.tsv"]
    # A site's call rate is flagged against those of its chromosome, and a pack has more of them.
    assert packed.table("sites.tsv.gz").drop("flag").equals(apart.table("sites.tsv.gz").drop("flag"))


def test_contigs_that_the_panel_lacks_pass_through_together(lab, plain):
    pieces = contigs(TRUTH.with_gaps(0.1))
    result = lab.run(ARRAY, *pieces)
    assert [(one.CHROM, one.POS) for one in result.records[1200:]] == places(pieces)
    assert (
        np.array_equal(result.dosages[:1200], plain.dosages) and len(list(result.folder.parent.glob("*/*.sums"))) == 2
    )


def test_no_task_takes_more_than_its_share_of_contigs(lab):
    job = lab.job(ARRAY, *contigs(TRUTH.take(slice(0, 141)), 1), split_chromosomes=True)
    steps.prepare(job)
    assert sorted(map(len, Workspace(job).plan.steps.values())) == [16, 126]
