"""Where the accuracy test runs. It takes a small share of a large job, and enough of a small one."""

import numpy as np

from genofill.imputation.workspace import Workspace, typed_within

CHECKED_SHARE = 0.1  # of the typed sites, and so of the work
FEWEST_CHECKED_SITES = 100
_WANTED_CHECKED_CALLS, _MOST_CHECKED_SHARE = 2500, 0.25  # a tiny cohort needs more sites to hide enough calls
_WANTED_WHERE_FILLING = 100_000  # where the filled calls are much of the result, and their accuracy its main figure
_WANTED_WITH_PANEL = 400_000  # likewise, where a test learns no model and so costs less
_SPARSE, _FEWEST_CHECKED_CALLS = 0.7, 40  # a call rate, and the calls that such a sample needs in a checked stretch
_WANTED_ROUNDS, _MOST_ROUNDS = 16, 10  # of thinning: in all, and in one chunk


def place_checks(work: Workspace, call_rates: list[float]) -> None:
    """Each chunk earns a share of its typed sites for the check, and spends what is saved up once it is enough."""
    plan = work.plan
    typed = {
        chunk.index: typed_within(work.cohort.chromosomes[chunk.chromosome], chunk.rows)
        for chunk in plan.chunks
        if chunk.is_modelled
    }
    rates = np.array(call_rates)
    density = np.average(rates, weights=1.01 - rates)  # the call rate of the sample that a typical gap is in
    fewest = max(FEWEST_CHECKED_SITES, int(_FEWEST_CHECKED_CALLS / density))
    calls = max(1, sum(map(len, typed.values())) * len(work.cohort.samples))
    share = max(CHECKED_SHARE, min(_WANTED_CHECKED_CALLS / calls, _MOST_CHECKED_SHARE))
    if density < _SPARSE or not work.panel:
        share = max(share, min((_WANTED_WITH_PANEL if work.panel else _WANTED_WHERE_FILLING) / calls, 1))
    lengths, saved = {}, 0.0
    for index, sites in typed.items():
        saved += share * len(sites)
        length = min(int(saved), len(sites))
        if length >= fewest or length == len(sites) >= _FEWEST_CHECKED_CALLS:
            lengths[index] = length
            saved -= length
    richest = max(typed, key=lambda index: len(typed[index]))
    for index, length in (lengths or {richest: min(fewest, len(typed[richest]))}).items():
        start = typed[index].start + (len(typed[index]) - length) // 2
        plan.chunks[index].checked = start, start + length
    plan.thinning_rounds = min(-(-_WANTED_ROUNDS // max(1, len(lengths))), _MOST_ROUNDS)
