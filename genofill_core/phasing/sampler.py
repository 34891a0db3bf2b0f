"""Draw phasings for one sample after another."""

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import ALT_COUNT, KNOWN_COUNT, PLOIDY
from genofill_core.mosaic.arrays import aligned
from genofill_core.mosaic.model import mean_gap, switch_chances
from genofill_core.mosaic.selection import Donors, Selector
from genofill_core.mosaic.words import WORD, Targets
from genofill_core.phasing.paths import MOST_PATTERNS, N_TERMS, PairHmm, Trellis, draw_paths, forward

_PATHS, _HAPLOID_PATHS = 9, 5
_MISMATCH = 1e-3
_HORIZON = 30
_SWITCHES_PER_STEP = 0.06  # sites are taken several at a step while a switch among them stays this unlikely


def _likelihoods() -> NDArray[np.float32]:
    """Return (call, copied ALT count). A haploid call is taken as homozygous."""
    copied, copies = np.arange(3), np.where(PLOIDY == 1, 2, 1)[:, None]
    alts, refs = ALT_COUNT[:, None] * copies, (KNOWN_COUNT - ALT_COUNT)[:, None] * copies
    return np.asarray(_MISMATCH ** (np.maximum(alts - copied, 0) + np.maximum(refs - (2 - copied), 0)), np.float32)


LIKELIHOOD = _likelihoods()


class Sampler:
    """One thread's working space."""

    def __init__(
        self,
        donors: Donors,
        targets: Targets,
        cm: NDArray[np.float64],
        n_states: int,
        rate: float,
        ordered: bool = True,
        haploid: bool = False,
    ) -> None:
        """Each of a sample's haplotypes fills half of the states, unless both would choose the same donors: if it is
        `haploid`, or has only its homozygous calls to go by because it isn't `ordered` yet."""
        sides, n_states = 2 if ordered and not haploid else 1, n_states // 2 if haploid else n_states
        horizon = _HORIZON * (1 if ordered else 2)
        self.selector, self.sides = Selector(donors, targets, n_states // sides, horizon), sides
        n_words, n_states = donors.n_words, sides * self.selector.conditioning.donors.shape[1]
        self.trellis = Trellis(
            pairs=aligned((n_words + 1, n_states, n_states), np.float32),
            terms=aligned((len(cm), N_TERMS, n_states), np.float32),
            totals=np.empty(len(cm), np.float32),
            scratch=aligned((max(MOST_PATTERNS, WORD), n_states), np.float32),
        )
        self.paths = np.empty((_HAPLOID_PATHS if haploid else _PATHS, len(cm)), np.uint8)
        per_site = rate * mean_gap(cm)  # `rate` is in switches per cM
        stride = next((sites for sites in (4, 2) if sites * per_site <= _SWITCHES_PER_STEP), 1)
        switch = switch_chances(cm.reshape(-1, stride).mean(axis=1), [rate]).ravel()
        self.hmm = PairHmm(aligned((n_words, n_states), np.uint32), LIKELIHOOD, switch, stride)

    def select(self, sample: int, excluded: range) -> None:
        for side, half in enumerate(np.hsplit(self.hmm.state_words, self.sides)):
            half[:] = self.selector.select(2 * sample + side, excluded).state_words

    def draw(self, calls: NDArray[np.uint8], seed: int) -> int:
        """Fill `paths`, and return the number of switches in them."""
        forward(self.hmm, calls, self.trellis)
        return draw_paths(self.hmm, calls, self.trellis, seed, self.paths)
