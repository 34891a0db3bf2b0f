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

# Each iteration's number of states, and the number of its draws that are kept.
_ITERATIONS = ((96, 0), (64, 0), (64, 0), (64, 1), (96, 2))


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
        for n_states, n_draws in _ITERATIONS
        for draw in phaser.improve(n_states, n_draws, fill=phaser.iteration < 2)
    ]
    return np.stack([phaser.best(), *draws])
