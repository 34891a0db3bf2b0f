"""A call is an observation only if its file stands behind it. The others are hidden, and so imputed."""

from collections import Counter

from genofill_core.data.genotypes import Weakness
from genofill_core.errors import InputError

LEAST_QUALITY = 20  # phred-scaled, as GQ and PL are: odds of 100 to 1
LEAST_READS = 7  # each read of one allele halves the chance that another was missed, so these make that quality
LEAST_GC_SCORE = 0.15  # Illumina's own threshold for a call
LEAST_PROBABILITY = 0.9  # of the likeliest genotype, in a format that holds only probabilities

KEEP_THEM = "the option keep_weak_calls (--keep-weak-calls)"


def refuse_low_coverage(name: str, weak_calls: Counter[Weakness], n_trusted: int) -> None:
    """The few strong calls of such a file are mostly heterozygotes, so imputing from them alone would be wrong too."""
    if (n_weak := weak_calls[Weakness.LOW_QUALITY]) > n_trusted:
        raise InputError(
            f"{name} is low-coverage sequence: {n_weak / (n_weak + n_trusted):.0%} of its calls have "
            f"{Weakness.LOW_QUALITY.value}, and many of its heterozygotes will be called homozygous. Impute it from "
            "its genotype likelihoods, with a tool such as GLIMPSE2. If the samples are inbred lines or haploid, or "
            f"the calls were refined by imputation already, they can be trusted: give {KEEP_THEM}."
        )
