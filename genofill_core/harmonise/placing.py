"""From an upload's calls to those of the rows that they were placed on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.data.call_file import CallFile
from genofill_core.data.calls import (
    ALT,
    ALT_COUNT,
    KNOWN_COUNT,
    N_CODES,
    PLOIDY,
    UNPHASED,
    Calls,
    encode,
    first_allele,
    hide,
    second_allele,
)
from genofill_core.data.cohort import Ploidy
from genofill_core.data.genotypes import Chromosome
from genofill_core.data.recode import REF_ALT_SWAPPED, SORTED, WITH_PLOIDY, WITHOUT_ALT, WITHOUT_GAPS
from genofill_core.harmonise.call_counts import CallCounts, Counter, blocks
from genofill_core.harmonise.matching import TAKE_NONE, TAKE_REF, Placements
from genofill_core.harmonise.reasons import Reason

# What imposing its ploidy does to a call, by ploidy and call.
_PLOIDY_REASONS = (Reason.NO_COPY, Reason.HAPLOID_HET, Reason.HALF_PLOIDY)
_IS_REPAIR = np.stack([KNOWN_COUNT > 0, (KNOWN_COUNT == 2) & (ALT_COUNT == 1), (KNOWN_COUNT == 1) & (PLOIDY == 1)])
_IMPOSED = WITH_PLOIDY | _IS_REPAIR.astype(np.uint8) << 7
_PHASED_ALT_ALT = int(encode(ALT, ALT))


@dataclass(frozen=True, eq=False)
class Placed:
    by_row: CallCounts
    by_sample: CallCounts
    marks: dict[Reason, NDArray[np.int32]]  # the uploaded rows that were repaired on the way
    repaired_calls: dict[Reason, NDArray[np.int64]]  # for each sample


def placed_calls(upload: Chromosome, placements: Placements) -> Calls:
    """Return a row for each placement, in which ALT is the panel's."""
    stored_rows, record = upload.variants["stored_row"].to_numpy(), upload.variants["record"].to_numpy()
    variant, take = placements["variant"], placements["take"]
    calls = upload.stored.take(stored_rows[variant])
    for wanted, table in ((TAKE_REF, REF_ALT_SWAPPED), (TAKE_NONE, WITHOUT_ALT)):
        calls[take == wanted] = table[calls[take == wanted]]
    # In a record with several ALTs, REF is what is none of them.
    asked = np.flatnonzero(take == TAKE_REF)
    before, after = record[np.maximum(variant[asked] - 1, 0)], record[np.minimum(variant[asked] + 1, len(record) - 1)]
    for index in asked[(before == record[variant[asked]]) | (after == record[variant[asked]])]:
        start, stop = variant[index], variant[index] + 1
        while start > 0 and record[start - 1] == record[start]:
            start -= 1
        while stop < len(record) and record[stop] == record[start]:
            stop += 1
        rows = upload.calls(start, stop)
        first, second = first_allele(rows).max(axis=0), second_allele(rows).max(axis=0)
        calls[index] = REF_ALT_SWAPPED[encode(first, second, (rows < UNPHASED).all(axis=0))]
    return calls


def write_rows(
    upload: Chromosome,
    placements: Placements,
    ploidy: Ploidy | None,
    stored: CallFile,
    gaps_are_ref: NDArray[np.bool_] | None = None,
) -> Placed:
    """Append calls for each "row" of the placements, which are sorted by it. Without `ploidy`, none is imposed."""
    n_samples, positions = stored.n_samples, upload.variants["position"].to_numpy()
    starts = np.flatnonzero(np.diff(placements["row"], prepend=-1, append=-2))
    counter = Counter(n_samples)
    repaired = np.zeros((len(_PLOIDY_REASONS) + 1, n_samples), np.int64)
    row_repairs = np.zeros(len(placements), np.uint8)
    is_repeat, has_conflict = np.zeros((2, len(placements)), bool)
    for first, last in blocks(0, len(starts) - 1, n_samples):
        span = slice(starts[first], starts[last])
        calls = placed_calls(upload, placements[span])
        if ploidy is None:
            calls = SORTED[calls]
        else:
            stretch = ploidy.stretch_of(positions[placements["variant"][span]])
            _impose_ploidy(calls, stretch, np.array(ploidy.copies), _IMPOSED, row_repairs[span], repaired)
        if len(calls) > last - first:
            bounds = starts[first : last + 1] - span.start
            for group in np.flatnonzero(np.diff(bounds) > 1):
                start, stop = bounds[group : group + 2]
                overlaps = ((KNOWN_COUNT[calls[start:stop]] > 0).sum(axis=0) > 1).any()  # else they are two batches
                calls[start], conflicts = merge_calls(calls[start:stop])
                repaired[-1] += conflicts
                (has_conflict if conflicts.any() else is_repeat)[span][start + 1 : stop] = overlaps
            calls = calls[bounds[:-1]]
        counter.add(calls)
        stored.append(
            calls if gaps_are_ref is None else np.where(gaps_are_ref[first:last, None], WITHOUT_GAPS[calls], calls)
        )
    masks = {reason: row_repairs >> bit & 1 == 1 for bit, reason in enumerate(_PLOIDY_REASONS)}
    masks |= {Reason.DUPLICATE: is_repeat, Reason.CONFLICT: has_conflict}
    marks = {reason: placements["variant"][mask] for reason, mask in masks.items()}
    return Placed(*counter.totals(), marks, dict(zip((*_PLOIDY_REASONS, Reason.CONFLICT), repaired, strict=True)))


def merge_calls(copies: Calls) -> tuple[Calls, NDArray[np.bool_]]:
    """Return the fullest of each sample's calls, or a missing one if they conflict, and where they do."""
    alt, known = ALT_COUNT[copies], KNOWN_COUNT[copies]
    rank = 8 * known + 2 * PLOIDY[copies] + (copies < UNPHASED)
    best = np.take_along_axis(copies, rank.argmax(axis=0)[None], axis=0)[0]
    conflicts = ((alt > ALT_COUNT[best]) | (known - alt > KNOWN_COUNT[best] - ALT_COUNT[best])).any(axis=0)
    orders_differ = ((rank == rank.max(axis=0)) & (copies != best)).any(axis=0)
    best = np.where(orders_differ, SORTED[encode(first_allele(best), second_allele(best), False)], best)
    return np.where(conflicts, hide(best), best), conflicts


@kernel
def _impose_ploidy(
    calls: Calls,
    stretch: NDArray[np.intp],
    copies: NDArray[np.uint8],
    imposed: NDArray[np.uint8],
    row_repairs: NDArray[np.uint8],
    sample_repairs: NDArray[np.int64],
) -> None:
    is_diploid = [(ploidies == 2).all() for ploidies in copies]
    for row in range(len(calls)):
        ploidies, seen = copies[stretch[row]], np.uint8(0)
        for sample in range(calls.shape[1]):
            seen = np.uint8(seen | calls[row, sample])
        if is_diploid[stretch[row]] and not seen & ~_PHASED_ALT_ALT:  # as nearly every row of a reference is
            continue
        for sample in range(calls.shape[1]):
            call = imposed[ploidies[sample], calls[row, sample]]
            calls[row, sample] = call & (N_CODES - 1)
            if call >= N_CODES:
                row_repairs[row] |= 1 << ploidies[sample]
                sample_repairs[ploidies[sample], sample] += 1
