"""Phase one sample after another."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.compiled.simd import LANES
from genofill_core.data.calls import IS_COMPLETE, NO_CALL, PLOIDY
from genofill_core.mosaic.arrays import aligned, round_up
from genofill_core.mosaic.messages import Floats
from genofill_core.mosaic.model import switch_chances
from genofill_core.mosaic.selection import Donors, Selector
from genofill_core.mosaic.words import Targets, Words
from genofill_core.phasing.ordering import IS_HETEROZYGOUS, add_votes
from genofill_core.phasing.shared_states import share_states
from genofill_core.phasing.sweeps import CHOOSE, DRAW, FOLLOW, Messages, Sample, SampleHmm, sweep

IS_OPEN = IS_HETEROZYGOUS | (~IS_COMPLETE & (PLOIDY > 0))

_CHOSEN, _STATES = 64, 256  # the donors that each haplotype chooses, and the states that the two then share
_HORIZON = 30


class Rates(NamedTuple):
    switch: float  # per cM
    mismatch: float


class Conditions(NamedTuple):
    """What one iteration's samples have in common."""

    words: Words  # (words, donors)
    donors: Donors
    targets: Targets
    is_ordered: bool  # False while only the homozygous calls are known, so that both haplotypes would choose alike
    cm: NDArray[np.float64]
    most_open: int  # sites, in any one sample


class Sampler:
    """One thread's working space, for diploid samples or for haploid ones."""

    def __init__(self, conditions: Conditions, is_haploid: bool) -> None:
        self.words, donors, targets, is_ordered, self.cm, most_open = conditions
        self.shares = is_ordered and not is_haploid
        n_chosen = _CHOSEN if is_ordered or is_haploid else _STATES
        self.selector = Selector(donors, targets, n_chosen, _HORIZON * (1 if is_ordered else 2))
        n_words, n_states = self.selector.conditioning.donors.shape
        if self.shares:
            self.chosen, self.state_of = np.empty((2, n_words, n_states), np.int32), np.zeros(donors.count, np.uint16)
            n_states = min(_STATES, round_up(donors.count, LANES))
        self.state_words = (
            aligned((n_words, n_states), np.uint32) if self.shares else self.selector.conditioning.state_words
        )
        self.messages = Messages(aligned((2, n_states), np.float32), aligned((most_open, 2, n_states), np.float32))
        self.chances, self.slot = np.ones(len(self.cm), np.float32), np.empty(len(self.cm), np.int32)

    def hmm(self, rates: Rates) -> SampleHmm:
        return SampleHmm(
            self.state_words, 1 - switch_chances(self.cm, [rates.switch]).ravel(), np.float32(rates.mismatch)
        )

    def select(self, sample: int, excluded: range) -> None:
        if not self.shares:
            self.selector.select(2 * sample, excluded)
            return
        for side in range(2):
            self.chosen[side] = self.selector.select(2 * sample + side, excluded).donors
        share_states(self.chosen, self.words, self.state_of, self.state_words)

    def phase(
        self,
        hmm: SampleHmm,
        calls: NDArray[np.uint8],
        estimate: NDArray[np.uint8],
        votes: Floats,
        backward: bool,
        seed: int,
    ) -> float:
        """Set `estimate` and `chances` afresh, add to `votes`, and return the log likelihood."""
        return _phase(hmm, Sample(calls, self.slot, estimate, self.chances), self.messages, votes, backward, seed)

    def draw(self, hmm: SampleHmm, calls: NDArray[np.uint8], out: NDArray[np.uint8], backward: bool, seed: int) -> None:
        """After `phase`, draw another estimate into `out`, which holds a copy of the best."""
        sweep(hmm, Sample(calls, self.slot, out, np.empty_like(self.chances)), self.messages, DRAW, not backward, seed)


@kernel
def _phase(hmm: SampleHmm, sample: Sample, messages: Messages, votes: Floats, backward: bool, seed: int) -> float:
    """The first sweep sees no heterozygous call, so that an earlier phase can't hold the next ones in its errors."""
    calls, slot, estimate, chances = sample
    homozygous, n_open, is_heterozygous = calls.copy(), 0, False
    for site in range(len(calls)):
        slot[site] = n_open if IS_OPEN[calls[site]] else -1
        n_open += IS_OPEN[calls[site]]
        if IS_HETEROZYGOUS[calls[site]]:
            homozygous[site], is_heterozygous = NO_CALL, True
    log_likelihood = 0.0
    for number in range(0 if is_heterozygous else 1, 3):
        is_first, direction = number == (0 if is_heterozygous else 1), backward != (number == 1)
        own = Sample(homozygous if is_first else calls, slot, estimate, chances)
        log_likelihood = sweep(hmm, own, messages, FOLLOW if is_first else CHOOSE, direction, seed)
        if not is_first:
            add_votes(calls, estimate, chances, direction, votes)
    return log_likelihood
