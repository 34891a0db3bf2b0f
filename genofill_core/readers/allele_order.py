"""REF and ALT for formats that list two alleles in no stated order."""

import numpy as np
import polars as pl

from genofill_core.data.calls import ALT_COUNT, Calls, hide
from genofill_core.data.genotypes import NO_ALT, UNNAMED_ALT, UNNAMED_REF
from genofill_core.data.recode import REF_ALT_SWAPPED

_BLANK = ["0", NO_ALT]  # what PLINK writes for an allele that it never saw


def with_valid_ref(records: pl.DataFrame, calls: Calls) -> tuple[pl.DataFrame, Calls]:
    """The first allele is REF, unless it is blank or symbolic. `calls` has a row for each ALT, and is changed."""
    n_alts = records["alt"].str.count_matches(",", literal=True).to_numpy() + 1
    ref, alt = pl.col("ref"), pl.col("alt")
    swap = records.select(ref.is_in(_BLANK) | (ref.str.contains(r"^<|^\*$") & ~alt.is_in(_BLANK)))["ref"]
    swap &= pl.Series(n_alts == 1)
    rows = np.repeat(swap.to_numpy(), n_alts)
    calls[rows] = REF_ALT_SWAPPED[calls[rows]]
    records = records.with_columns(
        ref=pl.when(swap).then(alt).otherwise(ref), alt=pl.when(swap).then(ref).otherwise(alt)
    )

    blank = records["alt"].is_in(_BLANK).to_numpy()
    rows = (np.cumsum(n_alts) - 1)[blank]
    nameless = records["ref"].is_in(_BLANK).to_numpy()
    calls[rows[nameless[blank]]] = hide(calls[rows[nameless[blank]]])
    carried = np.zeros(len(records), bool)  # then 0 is a code for an allele, and says as little as 1 does
    carried[blank] = ALT_COUNT[calls[rows]].any(axis=1)
    return records.with_columns(
        ref=pl.when(pl.Series(nameless | carried)).then(pl.lit(UNNAMED_REF)).otherwise(ref),
        alt=pl.when(pl.Series(carried))
        .then(pl.lit(UNNAMED_ALT))
        .when(pl.Series(blank))
        .then(pl.lit(NO_ALT))
        .otherwise(alt),
    ), calls
