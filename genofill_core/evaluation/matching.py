"""Finding a truth's genotypes in another file: a result from any tool, or the upload that it was made from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import cyvcf2
import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import ALT_COUNT, IS_COMPLETE, NO_CALL, PLOIDY
from genofill_core.data.genotypes import Chromosome, Genotypes
from genofill_core.data.recode import REF_ALT_SWAPPED
from genofill_core.errors import InputError
from genofill_core.evaluation.truth import CERTAIN_CHANCES, Estimate, Truth
from genofill_core.genome import chromosomes

_ROWS_AT_ONCE = 4096


class RowFinder:
    """Matches on position and alleles, either way round, and for symbolic alleles on END too."""

    def __init__(self, truth: Truth) -> None:
        sites = truth.variants.select("position", "ref", "alt", "end").iter_rows()
        self._rows = {_key(*site): row for row, site in enumerate(sites)}

    def find(self, position: int, ref: str, alt: str, end: int | None) -> tuple[int, bool]:
        """Return the truth's row, or -1, and whether the alleles are swapped. Swapping an indel makes another one."""
        if (row := self._rows.get(_key(position, ref, alt, end))) is not None or len(ref) != len(alt):
            return -1 if row is None else row, False
        return self._rows.get(_key(position, alt, ref, end), -1), True

    def find_all(self, other: Chromosome) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        found = [self.find(*site) for site in other.variants.select("position", "ref", "alt", "end").iter_rows()]
        return np.array([row for row, _ in found], np.intp), np.array([swapped for _, swapped in found], bool)


def _key(position: int, ref: str, alt: str, end: int | None) -> tuple[Any, ...]:
    return position, ref.upper(), alt.upper(), end if alt.startswith("<") else None


def columns_of(samples: Sequence[str], other: Genotypes, name: str) -> NDArray[np.intp]:
    column = {sample: index for index, sample in enumerate(other.samples)}
    if absent := [sample for sample in samples if sample not in column]:
        raise InputError(f"{name} lacks {len(absent)} of the samples to be scored, such as {absent[0]!r}.")
    return np.array([column[sample] for sample in samples], np.intp)


def _chromosome(truth: Truth, other: Genotypes) -> Chromosome | None:
    by_name = {one.name: one for one in other.chromosomes}
    name = chromosomes.find(truth.chromosome, by_name, chromosomes.is_human(None, None, by_name))
    return None if name is None else by_name[name]


def observed_in(upload: Genotypes, truth: Truth, columns: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return (rows, columns): what the upload gave away.

    A record that matches no row, say from the other strand, gives away every row at its position. In doubt, a genotype
    is left unscored, because scoring an observed one would flatter the result.
    """
    observed = np.zeros((len(truth.variants), len(columns)), bool)
    if (other := _chromosome(truth, upload)) is None:
        return observed
    rows, positions = RowFinder(truth).find_all(other)[0], truth.variants["position"].to_numpy()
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
    estimates, finders = {}, {}
    for number, truth in enumerate(truths):
        shape = (len(truth.variants), len(columns))
        dosage = np.memmap(scratch / f"{number}.dosage", np.float32, "w+", shape=shape)
        chances = np.memmap(scratch / f"{number}.chances", np.float32, "w+", shape=(*shape, 3))
        estimate = estimates[truth.chromosome] = Estimate(np.full(shape, NO_CALL, np.uint8), dosage, chances)
        if (other := _chromosome(truth, result)) is None:
            continue
        finders[other.name] = (finder := RowFinder(truth), estimate)
        rows, swapped = finder.find_all(other)
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            calls, found = other.calls(part.start, part.stop)[:, columns], rows[part] >= 0
            calls = np.where(swapped[part, None], REF_ALT_SWAPPED[calls], calls)[found]
            estimate.calls[rows[part][found]], dosage[rows[part][found]] = calls, ALT_COUNT[calls]
            chances[rows[part][found]] = CERTAIN_CHANCES.take(calls, axis=0)
    if set(result.formats) <= {"VCF", "BCF"}:
        if is_zipfile(path):
            raise InputError(f"{path.name} is a zip, and its dosages can't be read there. Unzip it first.")
        _read_dosages(path, finders, columns)
    return list(estimates.values())


def _read_dosages(path: Path, finders: dict[str, tuple[RowFinder, Estimate]], columns: NDArray[np.intp]) -> None:
    for record in cyvcf2.VCF(str(path.resolve())):
        if record.CHROM not in finders or not {"DS", "GP"} & set(record.FORMAT):
            continue
        finder, estimate = finders[record.CHROM]
        assert estimate.chances is not None
        chances = np.full((len(columns), 3), np.nan, np.float32)
        if "GP" in record.FORMAT and len(record.ALT) == 1:
            given = record.format("GP")[columns, :3]  # a haploid call has two
            chances[:, : given.shape[1]] = given
            chances[:, 2] = np.where(np.isnan(chances[:, 2]), 0 * chances[:, 1], chances[:, 2])
        dosages = record.format("DS")[columns].T if "DS" in record.FORMAT else [chances @ [0, 1, 2]]
        for alt, dosage in zip(record.ALT, dosages, strict=False):
            row, swapped = finder.find(record.POS, record.REF, alt, record.INFO.get("END"))
            if row < 0:
                continue
            if swapped:
                ploidy = PLOIDY[estimate.calls[row]]
                dosage = ploidy - dosage
                chances = np.where(ploidy[:, None] == 1, chances[:, [1, 0, 2]], chances[:, ::-1])
            estimate.dosage[row] = np.where(np.isnan(dosage), estimate.dosage[row], dosage)
            estimate.chances[row] = chances
