"""Everything that can happen to an uploaded site, in the words of the report."""

from enum import Enum

REPAIRED, EXCLUDED, PASSED = "repaired", "excluded", "passed through"


class Reason(Enum):
    SWAPPED = REPAIRED, "REF and ALT swapped"
    FLIPPED = REPAIRED, "strand flipped"
    FLIPPED_AND_SWAPPED = REPAIRED, "strand flipped, and REF and ALT swapped"
    ONE_ALLELE = REPAIRED, "no ALT: matched on the allele seen"
    INDEL_CODES = REPAIRED, "I and D codes matched to the panel's indel"
    BY_FREQUENCY = REPAIRED, "ambiguous alleles decided by frequency"
    BY_LINKAGE = REPAIRED, "ambiguous alleles decided by linkage"
    DUPLICATE = REPAIRED, "duplicate merged"
    CONFLICT = REPAIRED, "duplicate merged, and its conflicting calls cleared"
    HAPLOID_HET = REPAIRED, "heterozygous calls of haploid samples imputed afresh"
    HALF_PLOIDY = REPAIRED, "lone alleles of diploid samples completed"
    NO_COPY = REPAIRED, "calls on a Y of female samples removed"

    AMBIGUOUS = EXCLUDED, "ambiguous strand or alleles, which neither frequency nor linkage resolves"
    UNRESOLVED_INDEL = EXCLUDED, "I and D codes that fit no single indel of the panel"
    NO_ALLELES = EXCLUDED, "no alleles and no calls"
    FAILED_FILTER = EXCLUDED, "failed its FILTER, so imputed afresh"
    UNPLACED = EXCLUDED, "no chromosome or position"

    NOT_IN_PANEL = PASSED, "not in the panel"
    OTHER_ALLELES = PASSED, "the panel has other alleles here"
    OTHER_CHROMOSOME = PASSED, "chromosome not in the panel"
    FILTER_KEPT = PASSED, "failed its FILTER, and can't be imputed"
    NO_VARIATION = PASSED, "only one allele seen, which fills any gaps"

    def __init__(self, action: str, words: str) -> None:
        self.action, self.words = action, words
