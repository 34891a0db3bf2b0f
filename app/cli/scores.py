"""An evaluation as tables."""

import click

from app.cli.tables import echo_table
from genofill.evaluation.runs import Evaluation
from genofill_core.evaluation.scores import Scores

_GROUPINGS = {"all": "", "maf": "MAF ", "ld": "LD ", "type": "type ", "alleles": ""}
_COLUMNS = {
    "hidden": ("hidden", ","),
    "unanswered": ("unanswered", ","),
    "accuracy": ("accuracy", ".5f"),
    "phased_accuracy": ("phased", ".5f"),
    "f1": ("F1", ".5f"),
    "iqs": ("IQS", ".4f"),
    "mse": ("mse", ".6f"),
    "r2": ("r2", ".4f"),
    "site_r2": ("site r2", ".4f"),
    "info": ("INFO", ".4f"),
    "mach_rsq": ("MaCH-Rsq", ".4f"),
}


def echo_scores(evaluation: Evaluation) -> None:
    """A table for each missing rate, with the methods side by side in each group of sites."""
    for index, rate in enumerate(dict.fromkeys(run.missing_rate for run in evaluation.runs)):
        runs, rows = [run for run in evaluation.runs if run.missing_rate == rate], []
        for group in zip(*(run.scores for run in runs), strict=True):
            if group[0].grouping == "all" or group[0].hidden < runs[0].scores[0].hidden:  # else it repeats "all"
                name = _GROUPINGS[group[0].grouping] + group[0].group
                rows += [[name, run.method, *_figures(scores)] for run, scores in zip(runs, group, strict=True)]
        click.echo(
            "\n" * (index > 0) + f"{evaluation.samples:,} samples" + (f", {100 * rate:g}% hidden" if rate else "")
        )
        echo_table(["sites", "method", *(heading for heading, _ in _COLUMNS.values())], rows, right_from=2)


def echo_mask_rates(evaluation: Evaluation) -> None:
    accuracy = {(run.mask_rate, run.missing_rate): run.scores[0].accuracy for run in evaluation.runs}
    mask_rates, missing_rates = (list(dict.fromkeys(rates)) for rates in zip(*accuracy, strict=True))
    rows = [[f"{mask:g}", *(f"{accuracy[mask, rate]:.5f}" for rate in missing_rates)] for mask in mask_rates]
    click.echo(f"Accuracy of {evaluation.runs[0].method}")
    echo_table(["mask rate", *(f"missing {rate:g}" if rate else "array" for rate in missing_rates)], rows, right_from=1)


def _figures(scores: Scores) -> list[str]:
    values = scores.model_dump()
    return ["-" if values[name] is None else format(values[name], form) for name, (_, form) in _COLUMNS.items()]
