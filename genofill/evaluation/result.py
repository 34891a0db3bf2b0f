"""Scoring a finished result, from genofill or any other tool."""

from collections.abc import Sequence
from pathlib import Path

from genofill.evaluation.files import read, read_estimates
from genofill.evaluation.runs import Evaluation, Run
from genofill_core.errors import InputError
from genofill_core.evaluation.matching import columns_of, observed_in
from genofill_core.evaluation.scores import scores_of
from genofill_core.evaluation.sums import ScoreSums
from genofill_core.evaluation.truth import Truth
from genofill_core.options import ReadOptions


def score_result(
    result: Path, truth_files: Sequence[Path], upload_files: Sequence[Path], options: ReadOptions, scratch: Path
) -> Evaluation:
    known, upload = read(truth_files, scratch, options), read(upload_files, scratch, options)
    uploaded = set(upload.samples)
    if not (samples := [sample for sample in known.samples if sample in uploaded]):
        raise InputError(
            f"The truth and the upload share no sample: they begin with {known.samples[0]!r} and "
            f"{upload.samples[0]!r}. Use the same names in both."
        )
    truths = [Truth(one.name, one.variants, one.calls(0, len(one.variants))) for one in known.chromosomes]
    in_truth, in_upload = columns_of(samples, known, "The truth"), columns_of(samples, upload, "The upload")
    sums, any_observed = ScoreSums(), False
    for truth, estimate in zip(truths, read_estimates(result, truths, samples, scratch, options), strict=True):
        observed = observed_in(upload, truth, in_upload)
        any_observed |= bool(observed.any())
        sums.add(truth, ~observed, estimate, in_truth)
    if not any_observed:
        raise InputError("The truth has none of the upload's sites. Check that both are on the same genome build.")
    if not (scores := scores_of(sums)):
        raise InputError(
            "The upload hides none of the truth's genotypes, so there is nothing to score. "
            "Name as the upload the file that was imputed, with its gaps."
        )
    return Evaluation(samples=len(samples), runs=[Run(method=result.name, scores=scores)])
