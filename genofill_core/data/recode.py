"""Tables that turn one call into another. Index them by call."""

import numpy as np

from genofill_core.data.calls import ABSENT, ALT, MISSING, N_CODES, REF, UNPHASED, encode, first_allele, second_allele

_CODES = np.arange(N_CODES, dtype=np.uint8)
_FIRST, _SECOND, _ORDERED = first_allele(_CODES), second_allele(_CODES), _CODES < UNPHASED

# With REF and ALT exchanged.
REF_ALT_SWAPPED = encode(_FIRST ^ (_FIRST < MISSING), _SECOND ^ (_SECOND < MISSING), _ORDERED)

WITHOUT_ALT = encode(np.where(_FIRST == ALT, REF, _FIRST), np.where(_SECOND == ALT, REF, _SECOND), _ORDERED)
WITHOUT_GAPS = encode(np.where(_FIRST == MISSING, REF, _FIRST), np.where(_SECOND == MISSING, REF, _SECOND), _ORDERED)

# With 1/0 written as 0/1, so that the way in which a file spells an unphased call can't change a result.
SORTED = np.where(_ORDERED, _CODES, encode(np.minimum(_FIRST, _SECOND), np.maximum(_FIRST, _SECOND), False))

_KNOWN = np.minimum(_FIRST, MISSING)
_IS_HETEROZYGOUS = _FIRST + _SECOND == 1
# Indexed by the sample's ploidy too. A haploid sample's 0/0 or 0/. is 0, and its 0/1 can't be right, so is missing.
# A diploid sample's lone allele is half of a call.
WITH_PLOIDY = np.stack(
    [
        np.full(N_CODES, encode(ABSENT, ABSENT)),
        encode(np.where(_IS_HETEROZYGOUS, MISSING, np.minimum(_KNOWN, _SECOND)), ABSENT),
        SORTED[np.where(_SECOND == ABSENT, encode(_KNOWN, MISSING, False), _CODES)],
    ]
)
