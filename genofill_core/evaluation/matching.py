"""Finding a truth's genotypes in another file: a result from any tool, or the upload that it was made from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple, Self
from zipfile import is_zipfile

import cyvcf2
import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.calls import ALT_COUNT, IS_COMPLETE, NO_CALL, PLOIDY
from genofill_core.data.genotypes import Chromosome, Genotypes
from genofill_core.data.identity import identity
from genofill_core.data.recode import REF_ALT_SWAPPED
from genofill_core.errors import InputError
from genofill_core.evaluation.truth import CERTAIN_CHANCES, Estimate, Truth
from genofill_core.genome.species import Genome

_ROWS_AT_ONCE = 4096


class _Variant(NamedTuple):
    position: int
    ref: str  # this and the rest are those of `identity`
    alt: str
    end: int | None
    svlen: int | None
    id: str | None

    def may_be(self, other: Self) -> bool:
        """Tools drop END and SVLEN, and rename symbolic alleles. Alleles such as HLA's P and A have only their ID."""
        pairs = (self.end, other.end), (self.svlen, other.svlen), (None if "<" in self.alt else self.id, other.id)
        return all(ours is None or theirs is None or ours == theirs for ours, theirs in pairs)


def _variants(table: pl.DataFrame) -> list[_Variant]:
    details = identity(table.with_columns(pl.col("ref", "alt").str.to_uppercase()))
    return list(map(_Variant._make, table[["position"]].hstack(details).iter_rows()))


def find_rows(truth: Truth, variants: pl.DataFrame) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Return each variant's row in the truth, or -1, and whether its alleles are swapped."""
    rows = {variant: row for row, variant in enumerate(_variants(truth.variants))}
    asked, alike = _variants(variants), defaultdict(list)
    for variant in rows:
        alike[variant[:3]].append(variant)
    counts = Counter(variant[:3] for variant in asked)

    def find(variant: _Variant, is_alone: bool) -> int:
        known = alike.get(variant[:3], [])
        return rows.get(known[0] if is_alone and len(known) == 1 and variant.may_be(known[0]) else variant, -1)

    found, swapped = np.empty(len(asked), np.intp), np.zeros(len(asked), bool)
    for index, one in enumerate(asked):
        found[index] = find(one, is_alone := counts[one[:3]] == 1)
        if found[index] < 0 and len(one.ref) == len(one.alt):  # swapping an indel makes another one
            found[index], swapped[index] = find(one._replace(ref=one.alt, alt=one.ref), is_alone), True
    return found, swapped


def columns_of(samples: Sequence[str], other: Genotypes, name: str) -> NDArray[np.intp]:
    column = {sample: index for index, sample in enumerate(other.samples)}
    if absent := [sample for sample in samples if sample not in column]:
        raise InputError(f"{name} lacks {len(absent)} of the samples to be scored, such as {absent[0]!r}.")
    return np.array([column[sample] for sample in samples], np.intp)


def _chromosome(truth: Truth, other: Genotypes) -> Chromosome | None:
    by_name = {one.name: one for one in other.chromosomes}
    name = Genome.of(None, None, [truth.chromosome], by_name).find(truth.chromosome, by_name) or Genome.of(
        None, None, by_name, [truth.chromosome]
    ).find(truth.chromosome, by_name)  # either file may be the one that has PLINK's numbers
    return None if name is None else by_name[name]


def observed_in(upload: Genotypes, truth: Truth, columns: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return (rows, columns): what the upload gave away.

    A record that matches no row, say from the other strand, gives away every row at its position. In doubt, a genotype
    is left unscored, because scoring an observed one would flatter the result.
    """
    observed = np.zeros((len(truth.variants), len(columns)), bool)
    if (other := _chromosome(truth, upload)) is None:
        return observed
    rows, positions = find_rows(truth, other.variants)[0], truth.variants["position"].to_numpy()
    theirs = other.variants["position"].to_numpy()
    starts = np.where(rows < 0, np.searchsorted(positions, theirs), rows)
    stops = np.where(rows < 0, np.searchsorted(positions, theirs, "right"), rows + 1)
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        for index, known in enumerate(IS_COMPLETE[other.calls(first, first + _ROWS_AT_ONCE)[:, columns]], first):
            observed[starts[index] : stops[index]] |= known
    return observed


def estimates_in(
    path: Path, result: Genotypes, truths: Sequence[Truth], columns: NDArray[np.intp], scratch: Path
) -> list[Estimate]:
    """`result` was read from `path`. Dosages are DS and GP where the file has them, and else those of its calls."""
    estimates, matched = {}, {}
    for number, truth in enumerate(truths):
        shape = (len(truth.variants), len(columns))
        dosage = np.memmap(scratch / f"{number}.dosage", np.float32, "w+", shape=shape)
        chances = np.memmap(scratch / f"{number}.chances", np.float32, "w+", shape=(*shape, 3))
        estimate = estimates[truth.chromosome] = Estimate(np.full(shape, NO_CALL, np.uint8), dosage, chances)
        if (other := _chromosome(truth, result)) is None:
            continue
        matched[other.name] = truth, estimate
        rows, swapped = find_rows(truth, other.variants)
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            calls, found = other.calls(part.start, part.stop)[:, columns], rows[part] >= 0
            calls = np.where(swapped[part, None], REF_ALT_SWAPPED[calls], calls)[found]
            estimate.calls[rows[part][found]], dosage[rows[part][found]] = calls, ALT_COUNT[calls]
            chances[rows[part][found]] = CERTAIN_CHANCES.take(calls, axis=0)
    if set(result.formats) <= {"VCF", "BCF"}:
        if is_zipfile(path):
            raise InputError(f"{path.name} is a zip, and its dosages can't be read there. Unzip it first.")
        _read_dosages(path, matched, columns)
    return list(estimates.values())


def _listed_variants(path: Path) -> dict[str, pl.DataFrame]:
    """Return each chromosome's ALTs, in the order of the file."""
    lines = defaultdict(list)
    for record in cyvcf2.VCF(str(path.resolve()), samples=[]):
        lengths = str(record.INFO.get("SVLEN")).strip("()").split(",")
        for alt, length in zip(record.ALT, cycle(lengths)):
            lines[record.CHROM].append(
                (record.POS, record.REF, alt, str(record.INFO.get("END")), length.strip(), record.ID)
            )
    numbers = pl.col("end", "svlen").cast(pl.Int64, strict=False)
    return {
        name: pl.DataFrame(own, _Variant._fields, orient="row", infer_schema_length=None).with_columns(numbers)
        for name, own in lines.items()
    }


def _read_dosages(path: Path, matched: dict[str, tuple[Truth, Estimate]], columns: NDArray[np.intp]) -> None:
    listed = _listed_variants(path)
    found = {name: zip(*find_rows(matched[name][0], listed[name]), strict=True) for name in matched.keys() & listed}
    for record in cyvcf2.VCF(str(path.resolve())):
        places = list(islice(found.get(record.CHROM, ()), len(record.ALT)))
        if not places or not {"DS", "GP"} & set(record.FORMAT):
            continue
        _, estimate = matched[record.CHROM]
        assert estimate.chances is not None
        chances = np.full((len(columns), 3), np.nan, np.float32)
        if "GP" in record.FORMAT and len(record.ALT) == 1:
            given = record.format("GP")[columns, :3]  # a haploid call has two
            chances[:, : given.shape[1]] = given
            chances[:, 2] = np.where(np.isnan(chances[:, 2]), 0 * chances[:, 1], chances[:, 2])
        dosages = record.format("DS")[columns].T if "DS" in record.FORMAT else [chances @ [0, 1, 2]]
        for (row, swapped), dosage in zip(places, dosages, strict=False):
            if row < 0:
                continue
            if swapped:
                ploidy = PLOIDY[estimate.calls[row]]
                dosage = ploidy - dosage
                chances = np.where(ploidy[:, None] == 1, chances[:, [1, 0, 2]], chances[:, ::-1])
            estimate.dosage[row] = np.where(np.isnan(dosage), estimate.dosage[row], dosage)
            estimate.chances[row] = chances
