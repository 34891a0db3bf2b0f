"""Simulated cases: a human-like population of 10,000 that grew to 400,000 over its last 250 generations."""

import gzip
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msprime
import numpy as np

from benchmarks.vcf_text import Line, write_lines

HEADER = ["##fileformat=VCFv4.2", "##contig=<ID=20>", '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">']
_ARRAY_MAF = 0.05


class Size(NamedTuple):
    reference: int  # samples
    targets: int
    bases: int
    seed: int = 1
    mutation_rate: float = 1.25e-8
    fewest_copies: int = 2  # of the ALT allele in the reference, for a site to be kept
    array_spacing: int = 2000  # bases for each of the array's sites, which are all common


SIZES = {
    "small": Size(1000, 100, 2_000_000),
    "large": Size(10_000, 1000, 10_000_000),
    # As 1000 Genomes is: about 35 sites in a kb, singletons too.
    "dense": Size(2504, 500, 10_000_000, mutation_rate=4e-8, fewest_copies=1, array_spacing=4000),
    "biobank": Size(50_000, 1000, 1_000_000),
}


def simulate_case(folder: Path, size: Size) -> None:
    history = msprime.Demography()
    history.add_population(initial_size=400_000, growth_rate=math.log(400_000 / 10_000) / 250)
    history.add_population_parameters_change(time=250, initial_size=10_000, growth_rate=0)
    ancestry = msprime.sim_ancestry(
        size.reference + size.targets,
        demography=history,
        sequence_length=size.bases,
        recombination_rate=1e-8,
        random_seed=size.seed,
    )
    model = msprime.BinaryMutationModel()
    mutated = msprime.sim_mutations(ancestry, size.mutation_rate, model=model, random_seed=size.seed)
    names = [f"S{index}" for index in range(size.reference + size.targets)]
    truth: list[Line] = []
    frequencies = []

    def reference_lines() -> Iterator[Line]:
        for variant in mutated.variants(alleles=("0", "1"), copy=False):
            alleles = variant.genotypes.astype(np.int8).reshape(-1, 2)
            if np.count_nonzero(alleles[: size.reference]) >= size.fewest_copies:
                line = Line("20", int(variant.site.position) + 1, ".\tA\tG\t.\tPASS\t.", alleles[: size.reference])
                truth.append(line._replace(alleles=alleles[size.reference :].copy()))
                frequencies.append(np.count_nonzero(alleles) / alleles.size)
                yield line

    folder.mkdir(parents=True, exist_ok=True)
    write_lines(folder / "reference.vcf.gz", HEADER, names[: size.reference], reference_lines())
    frequency = np.array(frequencies)
    common = np.flatnonzero(np.minimum(frequency, 1 - frequency) >= _ARRAY_MAF)
    typed = np.random.default_rng(size.seed).choice(common, size.bases // size.array_spacing, replace=False)
    array, targets = [truth[row] for row in sorted(typed)], names[size.reference :]
    write_lines(folder / "array.vcf.gz", HEADER, targets, array)
    write_lines(folder / "array-unphased.vcf.gz", HEADER, targets, array, phased=False)
    (folder / "map.tsv.gz").write_bytes(
        gzip.compress(f"pos\tchr\tcM\n1\t20\t0\n{size.bases + 1}\t20\t{size.bases / 1e6:g}\n".encode())
    )
    write_lines(folder / "truth.vcf.gz", HEADER, targets, truth)  # last, because it marks the case as whole
