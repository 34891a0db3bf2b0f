"""With no panel, each sample copies from the others."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from genofill.imputation.filling.imputer import Imputer, Layers, median_missing_rate, place_of
from genofill.imputation.workspace import Samples, Workspace
from genofill.quality import ModelUse
from genofill.spec import SELF_PANEL
from genofill_core.data.calls import UNPHASED, Calls, Dosages, first_allele, second_allele
from genofill_core.data.cohort import CohortChromosome
from genofill_core.data.reference import Reference
from genofill_core.errors import InputError
from genofill_core.models.bins import DEFAULT_BINS
from genofill_core.models.registry import DEFAULT_ARCHITECTURE
from genofill_core.phasing.ordering import HAPLOTYPES_EXCHANGED
from genofill_core.phasing.self_panel import complete

CHUNK_ROWS = 4000
_WHY = "There is no panel, so each sample copies from the others, by a model that was learned from the upload."


class CohortImputer(Imputer):
    """All the work is in the first pass, whose other layers are the two haplotypes' dosages."""

    @staticmethod
    def cut(
        work: Workspace, chromosome: CohortChromosome, reference: Reference, rows: range
    ) -> Iterator[tuple[range, dict[str, Any]]]:
        rate, place = median_missing_rate(chromosome, rows), place_of(chromosome, reference, rows)
        use = {"missing_rate": rate, "missing_rate_bin": str(next(bin_ for bin_ in DEFAULT_BINS if bin_.holds(rate)))}
        work.plan.models.append(
            ModelUse(id=SELF_PANEL, architecture=DEFAULT_ARCHITECTURE, region=place, why=_WHY, **use)
        )
        return ((own, {"has_first_pass": True}) for own in reference.cut(rows, CHUNK_ROWS))

    @staticmethod
    def refusal(work: Workspace) -> InputError:
        return InputError("The upload has no site that can be imputed. excluded.tsv says why for each.")

    def first_pass(self, typed: range, calls: Calls, samples: Samples) -> Layers:
        reference, rows = self.view.reference, self.view.rows_of(typed)
        dosages = complete(calls, reference.cm[rows], reference.site[rows], self.view.work.is_pure[samples])
        return np.stack([_ordered_by(dosages, calls), dosages[:, 0::2], dosages[:, 1::2]])

    def exchange(self, layers: Layers) -> Layers:
        return np.stack([HAPLOTYPES_EXCHANGED[layers[0]], layers[2], layers[1]])

    def impute(self, core: range, typed: range, layers: Layers) -> Dosages:
        own = layers[1:, core.start - typed.start : core.stop - typed.start]
        return np.stack(list(own), axis=2).reshape(len(core), -1)


def _ordered_by(dosages: Dosages, calls: Calls) -> Calls:
    """Put the alleles of unphased calls in the order that the dosages favour."""
    first, second = first_allele(calls), second_allele(calls)
    # Exchanging the two bits of an allele ranks REF below MISSING below ALT.
    rank_first, rank_second = first >> 1 | (first & 1) << 1, second >> 1 | (second & 1) << 1
    wrong = (calls >= UNPHASED) & ((rank_first > rank_second) != (dosages[:, 0::2] > dosages[:, 1::2]))
    return np.where(wrong, second | first << 2, first | second << 2)
