"""An evaluation as text."""

from collections.abc import Sequence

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


def score_tables(evaluation: Evaluation) -> str:
    """A table for each missing rate, with the methods side by side in each group of sites."""
    tables = []
    for rate in dict.fromkeys(run.missing_rate for run in evaluation.runs):
        runs = [run for run in evaluation.runs if run.missing_rate == rate]
        lines = [["sites", "method", *(heading for heading, _ in _COLUMNS.values())]]
        for group in zip(*(run.scores for run in runs), strict=True):
            if group[0].grouping == "all" or group[0].hidden < runs[0].scores[0].hidden:  # else it repeats "all"
                name = _GROUPINGS[group[0].grouping] + group[0].group
                lines += [[name, run.method, *_cells(scores)] for run, scores in zip(runs, group, strict=True)]
        title = f"{evaluation.samples:,} samples" + (f", {100 * rate:g}% hidden" if rate else "")
        tables.append(f"{title}\n{_aligned(lines, 2)}")
    return "\n\n".join(tables)


def mask_rate_table(evaluation: Evaluation) -> str:
    accuracy = {(run.mask_rate, run.missing_rate): run.scores[0].accuracy for run in evaluation.runs}
    mask_rates, missing_rates = (list(dict.fromkeys(rates)) for rates in zip(*accuracy, strict=True))
    lines = [["mask rate", *(f"missing {rate:g}" if rate else "array" for rate in missing_rates)]]
    lines += [[f"{mask:g}", *(f"{accuracy[mask, rate]:.5f}" for rate in missing_rates)] for mask in mask_rates]
    return f"Accuracy of {evaluation.runs[0].method}\n{_aligned(lines, 1)}"


def _cells(scores: Scores) -> list[str]:
    values = scores.model_dump()
    return ["-" if values[name] is None else format(values[name], form) for name, (_, form) in _COLUMNS.items()]


def _aligned(lines: Sequence[Sequence[str]], n_text_columns: int) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ["<" if column < n_text_columns else ">" for column in range(len(widths))]
    return "\n".join("  ".join(map("{:{}{}}".format, line, sides, widths)) for line in lines)
