"""Phase unphased calls against a reference, and impute from the result."""

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import UNPHASED, Calls
from genofill_core.data.reference import Reference
from genofill_core.mosaic.words import typed_words
from genofill_core.phasing.averaging import impute_phasings
from genofill_core.phasing.ordering import exchange, switches
from genofill_core.phasing.phaser import Phaser, TypedSites

__all__ = ["exchange", "impute_phasings", "phase", "switches"]

_DRAWS = (0, 0, 1, 2)  # that are kept of each iteration


def phase(reference: Reference, rows: NDArray[np.int32], calls: Calls) -> NDArray[np.uint8]:
    """Return (phasings, rows, samples): the calls with no UNPHASED bit. The first phasing is the best guess."""
    panel = reference.haplotypes
    if panel is None or len(rows) != len(calls):
        raise ValueError("phasing needs reference haplotypes, and a row of calls for each typed row")
    if not (calls >= UNPHASED).any():
        return calls[None]
    haplotypes = panel.of(panel.samples)
    sites = TypedSites(reference.cm[rows], reference.frequency[rows], reference.site[rows])
    phaser = Phaser(sites, calls, typed_words(panel.alt, haplotypes, np.array(rows, np.int32)), len(haplotypes))
    draws = [
        draw
        for iteration, n_draws in enumerate(_DRAWS)
        for draw in phaser.improve(n_draws, fill=iteration < 2, refit=iteration < 2)
    ]
    return np.stack([phaser.best(), *draws])
