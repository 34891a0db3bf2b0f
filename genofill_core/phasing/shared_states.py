"""Give a sample's two haplotypes one set of conditioning states.

Where the phase is wrong, a donor that matches one haplotype on the left matches the other on the right. Only if it
keeps one state across that place can a sweep see that it runs on.
"""

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.mosaic.selection import NEW_DONOR
from genofill_core.mosaic.words import Words


@kernel
def share_states(
    chosen: NDArray[np.int32], words: Words, state_of: NDArray[np.uint16], out: NDArray[np.uint32]
) -> None:
    """Fill `out` as `Conditioning.state_words`, from the donors (2, words, count) that each haplotype has chosen.

    It has a state for each of those that differ. A donor that neither wants any more stays until its state is needed.
    `words` is (words, donors), and `state_of` working space for each donor.
    """
    n_states = out.shape[1]
    holder, wanted_by = np.full(n_states, -1, np.int32), np.zeros(n_states, np.int32)
    # Until it is needed, a state repeats a chosen donor.
    shown = chosen[0, 0][np.arange(n_states) % chosen.shape[2]].astype(np.uint32)
    # A ring of the states that were given up, the oldest first. Some have been wanted again since.
    ring, is_in_ring, oldest, size = np.arange(n_states), np.ones(n_states, np.bool_), 0, n_states
    arriving, taken = np.empty(2 * chosen.shape[2], np.int32), np.empty(n_states, np.int32)
    for word in range(len(out)):
        n_arriving = n_taken = 0
        for side in range(2):
            for k in range(chosen.shape[2]):
                if word == 0 or chosen[side, word, k] != chosen[side, word - 1, k]:
                    donor = chosen[side, word, k]
                    if holder[state_of[donor]] == donor:
                        wanted_by[state_of[donor]] += 1
                    else:
                        arriving[n_arriving] = donor
                        n_arriving += 1
                    if word:
                        state = state_of[chosen[side, word - 1, k]]
                        wanted_by[state] -= 1
                        if not wanted_by[state] and not is_in_ring[state]:
                            ring[(oldest + size) % n_states], is_in_ring[state] = state, True
                            size += 1
        for donor in arriving[:n_arriving]:
            while holder[state_of[donor]] != donor:
                state, oldest, size = ring[oldest], (oldest + 1) % n_states, size - 1
                is_in_ring[state] = False
                if not wanted_by[state]:
                    holder[state], shown[state], state_of[donor], taken[n_taken] = donor, donor, state, state
                    n_taken += 1
            wanted_by[state_of[donor]] += 1
        for state in range(n_states):
            out[word, state] = words[word, shown[state]]
        for state in taken[:n_taken]:
            out[word, state] |= NEW_DONOR
