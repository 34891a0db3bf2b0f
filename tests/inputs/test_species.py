"""No species and no build is assumed, and nothing that is declared outweighs clear calls."""

import subprocess
from dataclasses import replace
from shutil import which

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from genofill_core.data.calls import PLOIDY
from genofill_core.data.genotypes import Sex
from genofill_core.genome.species import Genome
from genofill_core.harmonise import harmonise
from genofill_core.qc.tables import SEX_MISMATCH
from genofill_core.readers import read_genotypes
from tests.inputs import formats
from tests.inputs.test_ploidy import doubled, is_unpaired, sheet
from tests.simulate import simulate, vcf_text

IS_MALE = np.arange(40) % 2 == 0
needs_plink2 = pytest.mark.skipif(not which("plink2"), reason="needs plink2")


def x_with_pars(left, right, name="X", seed=0, n_sites=300):
    """Return an X of 126 Mb as it truly is, with that many sites in its PARs."""
    x = simulate(40, n_sites, seed, name, spacing=126_000_000 // n_sites)
    is_single = np.isin(np.arange(n_sites), np.arange(left, n_sites - right))[:, None] & IS_MALE
    return replace(x, calls=np.where(is_single, x.haploid().calls, x.calls))


def cohort_of(folder, populations, sexes=None, **genome):
    paths = formats.vcf(folder, *populations)
    if sexes is not None:
        paths = [*paths, sheet(folder, populations[0].samples, sexes)]
    genotypes = read_genotypes([(path, path.name) for path in paths], folder / "scratch")
    return harmonise(genotypes, None, folder / "cohort", **genome).cohort


def assert_as_true(chromosome, truth, doubtful_sites=2):
    """Near a border, a site at which no male is heterozygous can't be told from an unpaired one."""
    calls = chromosome.calls(0, len(truth.calls))
    differs = (calls != truth.calls).any(axis=1)
    assert differs.sum() <= doubtful_sites
    assert_array_equal(doubled(replace(truth, calls=calls)).calls, doubled(truth).calls)


@pytest.mark.parametrize("genome", [{}, {"species": "pig"}, {"species": "human"}, {"build": "GRCh37"}], ids=str)
@pytest.mark.parametrize(("left", "right"), [(17, 0), (0, 25), (60, 8)])
def test_a_par_is_where_the_males_are_heterozygous(tmp_path, genome, left, right):
    x = x_with_pars(left, right, seed=left)
    cohort = cohort_of(
        tmp_path, [simulate(40, 100, chromosome="18"), doubled(x)], np.where(IS_MALE, "M", "F"), **genome
    )
    # Only heterozygous calls overrule a build, so its PAR of seven sites here stays.
    assert_as_true(cohort.chromosomes[1], x, 9 if "build" in genome and not left else 2)
    assert cohort.sex == [Sex.MALE if male else Sex.FEMALE for male in IS_MALE]


def test_errors_in_males_do_not_make_a_par(tmp_path):
    x = x_with_pars(20, 0)
    upload = doubled(x)
    upload.calls[30:290][(np.random.default_rng(0).random((260, 40)) < 0.004) & IS_MALE] = 4
    (chromosome,) = cohort_of(tmp_path, [upload], np.where(IS_MALE, "M", "F")).chromosomes
    assert (PLOIDY[chromosome.calls(0, 300)] != PLOIDY[x.calls]).any(axis=1).sum() <= 2


@pytest.mark.parametrize(
    ("name", "genome"), [("23", {}), ("30", {}), ("23", {"species": "human"}), ("30", {"species": "Bos taurus"})]
)
def test_a_numbered_x_is_known_by_the_species_or_by_the_calls(tmp_path, name, genome):
    x = x_with_pars(0, 0, name)
    autosomes = [simulate(40, 200, seed, str(int(name) - seed), spacing=10**5) for seed in (2, 1)]
    cohort = cohort_of(tmp_path, [*autosomes, doubled(x)], np.where(IS_MALE, "M", "F"), **genome)
    for chromosome, truth in zip(cohort.chromosomes, [*autosomes, x], strict=True):
        assert_as_true(chromosome, truth, 0)


@pytest.mark.parametrize("names", [["23", "24", "25", "26"], ["IX", "X", "XI"], ["Y", "M"]])
def test_autosomes_stay_diploid_whatever_they_are_called(tmp_path, names):
    autosomes = [simulate(40, 150, seed, name, spacing=10**5) for seed, name in enumerate(names)]
    cohort = cohort_of(tmp_path, autosomes, np.where(IS_MALE, "M", "F"))
    for chromosome, truth in zip(cohort.chromosomes, autosomes, strict=True):
        assert_as_true(chromosome, truth, 0)
    assert cohort.sex.count(Sex.MALE) == 20


@pytest.mark.parametrize("panel", ["people", "self"])
@pytest.mark.parametrize("spelled", [doubled, lambda x: x], ids=["males doubled", "males haploid"])
def test_women_who_are_declared_male_keep_their_calls_and_are_flagged(lab, tmp_path, panel, spelled):
    x = lab.truth["X"].array(2)
    result = lab.run(*formats.vcf(tmp_path, spelled(x)), sheet(tmp_path, x.samples, "M" * 30), panel=panel)
    women = x.take(samples=~lab.is_male)
    assert_array_equal(result.at(women), women.alt_counts)
    assert result.flagged(SEX_MISMATCH) == women.samples
    assert [sample.sex == "male" for sample in result.quality.samples] == lab.is_male.tolist()


def genotype_counts(prefix):
    subprocess.run(["plink2", "--pfile", prefix, "--geno-counts", "--out", prefix], check=True, capture_output=True)
    return pl.read_csv(f"{prefix}.gcount", separator="\t", infer_schema=False)


def plink_set(folder, text, sexes, *options):
    (folder / "in.vcf").write_text(text)
    samples = next(line for line in text.splitlines() if line.startswith("#CHROM")).split("\t")[9:]
    (folder / "sex").write_text(
        "#IID SEX\n" + "".join(f"{name} {sex}\n" for name, sex in zip(samples, sexes, strict=True))
    )
    command = ["plink2", "--vcf", "in.vcf", "--psam", "sex", *options, "--make-pgen", "--out", "in"]
    subprocess.run(command, check=True, capture_output=True, cwd=folder)
    return [folder / f"in.{suffix}" for suffix in ("pgen", "pvar", "psam")]


@needs_plink2
@pytest.mark.parametrize("panel", ["people", "self"])
def test_plink2_counts_the_same_genotypes_on_x_before_and_after(lab, tmp_path, panel):
    x = lab.truth["X"]
    assert not is_unpaired(x)[[0, -1]].any()
    paths = plink_set(tmp_path, vcf_text(doubled(x)), np.where(lab.is_male, 1, 2), "--split-par", "b37")
    result = lab.run(*paths, panel=panel, output_format="pgen", fields="GT")
    assert genotype_counts(result.folder / "imputed").equals(genotype_counts(tmp_path / "in"))


@needs_plink2
def test_a_plink_set_of_another_species_loads_as_it_did(lab, tmp_path):
    populations = [simulate(40, 30, seed, name) for seed, name in enumerate(["23", "26", "29"])]
    text = vcf_text(*populations, doubled(x_with_pars(0, 0, n_sites=40)))
    paths = plink_set(tmp_path, text, np.where(IS_MALE, 1, 2), "--cow")
    result = lab.run(*paths, panel="self", output_format="pgen", fields="GT")
    assert genotype_counts(result.folder / "imputed").equals(genotype_counts(tmp_path / "in"))


@pytest.mark.parametrize(
    ("species", "build", "upload", "name", "found"),
    [
        (None, None, [], "chr1", "1"),
        (None, None, [], "XY", "X"),
        (None, None, [], "chrM", "MT"),
        (None, None, ["1", "23"], "23", "X"),
        (None, None, ["23", "29"], "23", None),
        (None, None, ["23", "X"], "23", None),
        (None, "hg19", ["23", "29"], "26", "MT"),
        ("cattle", None, [], "23", None),
        ("cow", None, [], "30", "X"),
        ("Sus_scrofa", None, [], "19", "X"),
        ("pig", None, [], "23", "X"),
        ("salmon", None, [], "23", None),
    ],
)
def test_chromosome_spellings(species, build, upload, name, found):
    panel = ["1", "X", "MT"]
    assert Genome.of(species, build, panel, upload).find(name, panel) == found


def test_only_a_species_or_a_builds_name_makes_a_genome_human():
    assert Genome.of("Homo_sapiens", None, []).is_human and Genome.of(None, "GRCh38.p14", []).unpaired_x
    assert not any(Genome.of(None, build, ["1", "X"]).is_human for build in (None, "GRCm38", "38", "B73"))
