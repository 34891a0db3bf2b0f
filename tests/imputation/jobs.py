"""Run jobs on simulated populations, and read their results back with htslib."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

import cyvcf2
import numpy as np
import polars as pl

from genofill.imputation import steps
from genofill.quality import Quality
from genofill.spec import ImputeJob, ImputeOptions, InputFile
from genofill_core.data.calls import ABSENT, ALT, encode, first_allele, second_allele
from tests.simulate import Population, simulate, write_vcf

N_TARGETS = 40
MALES = np.arange(200) % 2 == 0


def _autosome():
    """Rows 100 and 101, and 500 and 501, are the two ALTs of one site."""
    population = simulate(200, 1200, spacing=3000)
    variants, calls = population.variants.clone(), population.calls.copy()
    for row in (100, 500):
        variants[row + 1, "position"] = variants["position"][row]
        variants[row, "ref"], variants[row, "alt"] = "A", "C"
        variants[row + 1, "ref"], variants[row + 1, "alt"] = "A", "G"
        calls[row + 1] &= ~calls[row] & encode(ALT, ALT)
    return replace(population, variants=variants, calls=calls)


def _x():
    population = simulate(200, 200, seed=1, chromosome="X", start=10_000_000)
    second = np.where(MALES, ABSENT, second_allele(population.calls))
    return replace(population, calls=encode(first_allele(population.calls), second))


(REFERENCE, TRUTH), (X_REFERENCE, X_TRUTH) = _autosome().split(N_TARGETS), _x().split(N_TARGETS)
ARRAY, X_ARRAY = TRUTH.array(4), X_TRUTH.array(4)


@dataclass
class Result:
    folder: Path
    quality: Quality

    @cached_property
    def records(self):
        return list(cyvcf2.VCF(str(self.folder / "imputed.vcf.gz")))

    @cached_property
    def dosages(self):
        return np.array([record.format("DS")[:, 0] for record in self.records])

    @cached_property
    def alleles(self):
        """(records, samples, 2), for diploid samples."""
        return np.array([record.genotype.array()[:, :2] for record in self.records])

    def table(self, name):
        return pl.read_csv(self.folder / name, separator="\t", null_values="NA", infer_schema_length=None)

    def checksums(self):
        return {file.name: file.sha256 for file in self.quality.files}

    def codes(self):
        return [finding.code for finding in self.quality.findings]


@dataclass
class Lab:
    folder: Path

    def job(self, *inputs, panel="sim", **options):
        """`inputs` are populations, which make one VCF, or paths."""
        folder = Path(mkdtemp(dir=self.folder))
        if isinstance(inputs[0], Population):
            inputs = [write_vcf(folder / "upload.vcf", *inputs)]
        return ImputeJob(
            inputs=[InputFile(path=path, name=path.name) for path in inputs],
            options=ImputeOptions(panel=panel, **options),
            panels_dir=self.folder / "panels",
            work_dir=folder / "work",
            out_dir=folder / "out",
        )

    def run(self, *inputs, **options):
        job = self.job(*inputs, **options)
        return Result(job.out_dir, steps.run(job))
