"""One line for each record of a chunk: what it is, its statistics, and where its genotypes are."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill.imputation.accuracy.measuring import HIDDEN, Measured
from genofill.imputation.filling.batches import Imputed
from genofill.imputation.filling.imputer import Imputer
from genofill.imputation.filling.view import ChunkView
from genofill.imputation.writing.passed_sites import Passed
from genofill.quality import COMMON_MAF, FEW_SAMPLES
from genofill_core.evaluation.moments import Moments, ratio
from genofill_core.writers import calling
from genofill_core.writers.records import Pairs, nulls, pair_variances

_MOSTLY_IMPUTED = 0.5  # a typed site's call rate, at most
_LOCAL_ROWS = 100  # on each side
_FEWEST_FOR_ER2 = 10
_PAIRS_AT_ONCE = 1 << 20
_IMPUTED = -1  # in the column "source"; other values index `SiteRecords.observed`

SCHEMA = pl.Schema(
    {
        **{"position": pl.Int32(), "id": pl.String(), "ref": pl.String(), "alt": pl.String()},
        **{"END": pl.Int32(), "SVTYPE": pl.String(), "SVLEN": pl.Int32(), "filter": pl.String()},
        **dict.fromkeys(["TYPED", "IMPUTED", "TYPED_ONLY", "phased", "written"], pl.Boolean()),
        **dict.fromkeys(["AF", "MAF", "R2", "ER2", "HELD_OUT_R2", "LOCAL_R2", "panel_af"], pl.Float64()),
        "judged_r2": pl.Float64(),  # what weak stretches are found by; only at sites that are mostly imputed
        "row": pl.Int32(),  # the panel's
        "check": pl.UInt32(),  # the line in the job's site checks
        "source": pl.Int8(),
        "source_row": pl.Int64(),
    }
)


@dataclass(frozen=True, eq=False)
class SiteRecords:
    frame: pl.DataFrame  # SCHEMA, in order of position
    imputed: Imputed | None
    observed: list[Passed]
    unfilled: int  # calls that are written as missing
    blanked: int  # half calls that are written as missing

    def pairs(self, lines: pl.DataFrame, n_samples: int) -> Pairs:
        """Return the pairs of some lines that lie near each other."""
        source, source_row = lines["source"].to_numpy(), lines["source_row"].to_numpy()
        pairs = np.empty((len(lines), n_samples), np.uint16)
        if self.imputed and len(rows := source_row[source == _IMPUTED]):
            block = self.imputed.pairs(rows[0], rows[-1] + 1)
            if len(block) == len(rows) == len(lines):
                return block
            pairs[source == _IMPUTED] = block[rows - rows[0]]
        for number, observed in enumerate(self.observed):
            own = source == number
            pairs[own] = observed.pairs(source_row[own], lines["position"].to_numpy()[own])
        return pairs


def site_records(imputer: Imputer, imputed: Imputed | None, measured: Measured | None) -> SiteRecords:
    view, chromosome, typed = imputer.view, imputer.view.chromosome, imputer.view.typed
    frames, observed, unfilled, blanked = [], [], 0, 0
    if imputed and measured:
        frames.append(_imputed_lines(imputer, imputed, measured))
    elif typed:
        stored_row = chromosome.first_stored_row + np.arange(typed.start, typed.stop)
        variants = _panel_variants(view).filter("TYPED").with_columns(stored_row=stored_row)
        observed.append(Passed(variants, chromosome.stored, chromosome.ploidy))
    if len(passed := chromosome.passed.variants[slice(*view.chunk.passed)]):
        observed.append(Passed(passed, chromosome.passed.stored, chromosome.ploidy))
    for source, one in enumerate(observed):
        share, phased, missing, half = one.survey()
        flags = {"TYPED": True, "IMPUTED": False, "TYPED_ONLY": True, "written": True}
        frames.append(
            one.variants.with_columns(
                **_frequencies(share), **flags, phased=phased, source=source, source_row="stored_row"
            )
        )
        unfilled, blanked = unfilled + missing, blanked + half
    frames = [conform(frame) for frame in frames] or [SCHEMA.to_frame()]
    frame = frames[0] if len(frames) == 1 else pl.concat(frames).sort("position", maintain_order=True)
    return SiteRecords(frame, imputed, observed, unfilled, blanked)


def conform(frame: pl.DataFrame) -> pl.DataFrame:
    """Give variants the columns of SCHEMA, with nulls for those that they lack."""
    columns = frame.rename({"end": "END", "svtype": "SVTYPE", "svlen": "SVLEN"}, strict=False).to_dict()
    if columns["id"].str.contains(r"\s").any():  # a table's marker names may have spaces, which VCF forbids
        columns["id"] = columns["id"].str.replace_all(r"\s", "_")
    return pl.DataFrame(
        columns[name].cast(kind) if name in columns else nulls(name, kind, len(frame)) for name, kind in SCHEMA.items()
    )


def _panel_variants(view: ChunkView) -> pl.DataFrame:
    """The chunk's rows, with the upload's IDs where it has them."""
    chunk, typed = view.chunk, view.typed
    variants = view.reference.variants_at(chunk.rows)
    line = np.full(len(variants), -1)
    line[view.rows_of(typed) - chunk.start_row] = typed
    lookup = pl.Series(line).set(pl.Series(line < 0), None)
    own_ids = view.chromosome.typed["id"].gather(lookup)
    return variants.with_columns(
        id=own_ids.fill_null(variants["id"]),
        TYPED=line >= 0,
        row=np.arange(chunk.start_row, chunk.stop_row),
        check=lookup + view.chromosome.first_stored_row,
        panel_af=_rounded(variants["frequency"].to_numpy(), 6),
    )


def _imputed_lines(imputer: Imputer, imputed: Imputed, measured: Measured) -> pl.DataFrame:
    view, chunk, variants = imputer.view, imputer.view.chunk, _panel_variants(imputer.view)
    is_typed = variants["TYPED"].to_numpy()
    r2 = np.round(calling.estimated_r2(imputed.sums, chunk.phased), 4)
    held_out = np.round(imputer.held_out_r2().astype(np.float64), 3)
    er2 = np.full(len(variants), np.nan)
    enough = measured.by_row[:, HIDDEN] >= _FEWEST_FOR_ER2
    er2[measured.rows[enough] - chunk.start_row] = Moments.from_columns(measured.by_row[enough]).r2()
    left_out = is_typed & imputer.leaves_one_out()
    er2[left_out] = calling.left_out_r2(imputed.sums[left_out])

    is_observed = is_typed.copy()
    is_observed[is_typed] = view.work.call_rates(chunk.chromosome)[view.typed] > _MOSTLY_IMPUTED
    judged, stand_in = r2, np.full(len(variants), np.nan)
    if (is_few := (imputed.sums[:, calling.SAMPLES] < FEW_SAMPLES) & ~is_observed).any():
        local = _local_r2(view, imputed, is_observed)
        is_unscored = np.isnan(held_out) & (view.reference.maf[chunk.start_row : chunk.stop_row] > COMMON_MAF)
        stand_in[is_few] = np.round(np.where(is_unscored, local, np.minimum(held_out, local)), 3)[is_few]
        judged = np.where(is_few, local, r2)
    min_r2 = view.work.job.options.min_r2
    written = is_observed | (np.where(np.isnan(r2), stand_in, r2) >= min_r2) if min_r2 else True
    return variants.with_columns(
        **_frequencies(calling.frequency(imputed.sums)),
        IMPUTED=True,
        R2=_rounded(r2, 4),
        ER2=_rounded(er2, 4),
        HELD_OUT_R2=_rounded(held_out, 3),
        LOCAL_R2=_rounded(stand_in, 3),
        judged_r2=_rounded(np.where(is_observed, np.nan, judged), 4),
        phased=chunk.phased,
        written=written,
        source=_IMPUTED,
        source_row=np.arange(len(variants)),
    )


def _local_r2(view: ChunkView, imputed: Imputed, is_observed: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The share of the genotypes' variance that the model has removed, in these samples and around each row.

    That takes no second sample, unlike R2. Within a long gap between typed sites, the whole gap counts as around.
    """
    chunk, sums, rows = view.chunk, imputed.sums, np.arange(len(is_observed))
    share = view.reference.frequency[chunk.start_row : chunk.stop_row].astype(np.float64)
    before = (sums[:, calling.HAPLOTYPES] + 2 * sums[:, calling.PURE_LINES]) * share * (1 - share)
    step = max(1, _PAIRS_AT_ONCE // len(imputed.agreement))
    blocks = (imputed.pairs(start, min(start + step, len(rows))) for start in rows[::step])
    after = np.concatenate([pair_variances(chunk.phased).take(pairs).sum(axis=1) for pairs in blocks])
    anchors = np.concatenate([[0], np.flatnonzero(is_observed), [len(rows)]])
    start, stop = anchors[np.cumsum(is_observed) + np.array([[0], [1]])]
    is_long = stop - start > _LOCAL_ROWS
    low, high = np.where(is_long, [start, stop], np.clip([rows - _LOCAL_ROWS, rows + _LOCAL_ROWS], 0, len(rows)))
    left, whole = (np.cumsum(np.append(0, values * ~is_observed)) for values in (after, before))
    return np.clip(1 - ratio(left[high] - left[low], whole[high] - whole[low]), 0, 1)


def _frequencies(share: NDArray[np.float64]) -> dict[str, pl.Series]:
    return {"AF": _rounded(share, 6), "MAF": _rounded(np.minimum(share, 1 - share), 6)}


def _rounded(values: NDArray[np.floating], decimals: int) -> pl.Series:
    return pl.Series(np.round(values.astype(np.float64), decimals), nan_to_null=True)
