"""What is benchmarked: a folder's targets as they are, and the variations that are derived from them."""

import gzip
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.vcf_text import Line, read_header, read_lines, write_lines

GENOTYPE_ERROR_RATE = 0.002
SWITCH_RATE = 0.01  # at each heterozygous call, about what statistical phasing leaves on an array
SELF_HIDDEN_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str  # FOLDER/TARGET, with +VARIATION if it is derived
    target: Path
    reference: Path | None  # None: panel=self
    genetic_map: Path | None
    truth: Path | None  # None: only our time and memory are measured
    phased: bool
    derive: Callable[[], None] | None = None  # writes the files that are missing

    @property
    def has_own_reference(self) -> bool:
        return self.variation in ("10x-length", "quarter-reference")

    @property
    def variation(self) -> str:
        return self.name.partition("+")[2]


def cases_in(folder: Path, name: str, work: Path) -> Iterator[Case]:
    """A folder has truth.vcf.gz and targets, and usually reference.vcf.gz and map.tsv.gz."""
    reference, genetic_map = (
        path if path.exists() else None for path in (folder / "reference.vcf.gz", folder / "map.tsv.gz")
    )
    for target in sorted(folder.glob("*.vcf.gz")):
        stem = target.name.removesuffix(".vcf.gz")
        if stem not in ("reference", "truth"):
            case = Case(
                name=f"{name}/{stem}",
                target=target,
                reference=reference,
                genetic_map=genetic_map,
                truth=folder / "truth.vcf.gz",
                phased="unphased" not in stem,
            )
            yield case
            if reference and stem in ("array", "array-unphased"):
                yield from _variations(case, reference, work / "derived" / name)


def _variations(case: Case, reference: Path, folder: Path) -> Iterator[Case]:
    def vary(variation: str, write: Callable[[Case, Case], None], files: list[str], **changes: object) -> Case:
        paths = {field: folder / f"{variation}-{field}.gz" for field in files}
        paths = {
            field: path if field == "genetic_map" else path.with_suffix(".vcf.gz") for field, path in paths.items()
        }
        varied = replace(case, name=f"{case.name}+{variation}", **paths, **changes)

        def derive() -> None:
            if not all(path.exists() for path in paths.values()):
                folder.mkdir(parents=True, exist_ok=True)
                write(case, varied)

        return replace(varied, derive=derive)

    if case.genetic_map:
        yield replace(case, name=f"{case.name}+no-map", genetic_map=None)
    if case.phased:
        yield vary("errors", _add_errors, ["target"])
        yield vary("one-sample", _keep_one_sample, ["target"], truth=None)
        yield vary("10x-samples", _repeat_samples, ["target"], truth=None)
        yield vary(
            "10x-length", _repeat_sites, ["target", "reference", *["genetic_map"] * bool(case.genetic_map)], truth=None
        )
        yield vary("quarter-reference", _quarter_reference, ["reference"], truth=None)
        yield vary(
            "self", _hide_in_reference, ["target"], truth=reference, reference=None, genetic_map=None, phased=False
        )


def _add_errors(case: Case, varied: Case) -> None:
    header, samples = read_header(case.target)
    rng, is_switched = np.random.default_rng(0), np.zeros(len(samples), bool)

    def spoil(line: Line) -> Line:
        alleles = line.alleles.copy()
        is_switched[:] ^= (alleles[:, 0] != alleles[:, 1]) & (rng.random(len(samples)) < SWITCH_RATE)
        alleles[is_switched] = alleles[is_switched, ::-1]
        wrong = np.flatnonzero((rng.random(len(samples)) < GENOTYPE_ERROR_RATE) & (alleles >= 0).all(axis=1))
        side = rng.integers(2, size=len(wrong))
        alleles[wrong, side] = alleles[wrong, side] == 0
        return line._replace(alleles=alleles)

    write_lines(varied.target, header, samples, map(spoil, read_lines(case.target)))


def _first_samples(source: Path, destination: Path, count: int) -> None:
    header, samples = read_header(source)
    lines = (line._replace(alleles=line.alleles[:count]) for line in read_lines(source))
    write_lines(destination, header, samples[:count], lines)


def _keep_one_sample(case: Case, varied: Case) -> None:
    _first_samples(case.target, varied.target, 1)


def _quarter_reference(case: Case, varied: Case) -> None:
    assert case.reference and varied.reference
    _first_samples(case.reference, varied.reference, len(read_header(case.reference)[1]) // 4)


def _repeat_samples(case: Case, varied: Case) -> None:
    """Each copy pairs the haplotypes anew, so that no two samples are the same."""
    header, samples = read_header(case.target)
    rng = np.random.default_rng(0)
    haplotypes = np.concatenate([rng.permutation(2 * len(samples)) for _ in range(10)]).reshape(-1, 2)
    lines = (line._replace(alleles=line.alleles.ravel()[haplotypes]) for line in read_lines(case.target))
    write_lines(varied.target, header, [f"T{index}" for index in range(len(haplotypes))], lines)


def _repeat_sites(case: Case, varied: Case) -> None:
    """Lay ten copies of the chromosome's stretch end to end."""
    assert case.reference and varied.reference
    positions = [line.position for line in read_lines(case.reference)]
    length = positions[-1] - positions[0] + 1
    if case.genetic_map and varied.genetic_map:
        points = np.loadtxt(case.genetic_map, skiprows=1, usecols=(0, 2))
        inner = np.unique(np.clip(points[:, 0], positions[0], positions[-1]).astype(int))
        cm, chromosome = np.interp(inner, *points.T), next(read_lines(case.reference)).chromosome
        rows = (
            f"{position + copy * length}\t{chromosome}\t{at + copy * (cm[-1] - cm[0]):.6f}\n"
            for copy in range(10)
            for position, at in zip(inner, cm, strict=True)
        )
        varied.genetic_map.write_bytes(gzip.compress("".join(["pos\tchr\tcM\n", *rows]).encode()))
    for source, destination in [(case.reference, varied.reference), (case.target, varied.target)]:
        lines = (
            line._replace(position=line.position + copy * length) for copy in range(10) for line in read_lines(source)
        )
        write_lines(destination, *read_header(source), lines)


def _hide_in_reference(case: Case, varied: Case) -> None:
    assert case.reference
    header, samples = read_header(case.reference)
    rng = np.random.default_rng(0)
    lines = (
        line._replace(alleles=np.where(rng.random((len(samples), 1)) < SELF_HIDDEN_SHARE, np.int8(-1), line.alleles))
        for line in read_lines(case.reference)
    )
    write_lines(varied.target, header, samples, lines, phased=False)
