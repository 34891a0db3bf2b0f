"""genofill evaluate"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from app.cli.options import FILE, data_dir_option, json_option, settings_option, table_options

if TYPE_CHECKING:
    from genofill.evaluation.spec import Evaluation, Trial

Command = Callable[..., None]

METHODS = ("auto", "mosaic", "stici", "scda", "mode", "knn", "svd", "nearest", "nearest-order")
_RATE = click.FloatRange(0, 1, min_open=True, max_open=True)
_TABLE_OPTIONS = ("table_coding", "table_missing", "table_samples")


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(function: Command) -> Command:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _method_option(*default: str) -> Callable[[Command], Command]:
    return click.option(
        "--method", "methods", type=click.Choice(METHODS), multiple=True, default=default, help="Repeat it for more."
    )


_common_options = _options(table_options, data_dir_option, json_option)
_hiding_options = _options(
    click.argument("inputs", metavar="GENOTYPES...", nargs=-1, required=True, type=FILE),
    click.option("--rate", "rates", type=_RATE, multiple=True, default=[0.2], help="The share to hide; repeatable."),
    click.option(
        "--by",
        "scheme",
        type=click.Choice(["random", "maf", "ld", "array"]),
        default="random",
        help="Hide single genotypes (at random, or evenly over MAF or LD bins), or whole sites as an array does.",
    ),
    click.option("--array", type=FILE, help="Keep only the sites that this genotype file has, in place of --rate."),
    click.option("--chromosome", "chromosomes", multiple=True, help="Use only this one; repeat it for more."),
    click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="Seeds the gaps, folds and training."),
)
_training_options = _options(
    click.option("--folds", type=click.IntRange(2), default=3),
    click.option("--minutes", type=click.FloatRange(0, 1e6, min_open=True), help="The budget of each training run."),
    click.option("--map", "genetic_maps", type=FILE, multiple=True, help="A genetic map; repeat it for more."),
    settings_option,
)


@click.group("evaluate")
def command() -> None:
    """Measure accuracy against known genotypes. Only hidden genotypes are scored."""


@command.command()
@click.argument("result", type=FILE)
@click.option("--truth", type=FILE, multiple=True, required=True, help="The true genotypes; repeat it for more files.")
@click.option("--upload", type=FILE, multiple=True, required=True, help="What was imputed. Its calls are not scored.")
@_common_options
def score(result: Path, truth: tuple[Path, ...], upload: tuple[Path, ...], as_json: bool, **given: Any) -> None:
    """Score a RESULT, from genofill or any other tool, against the truth."""
    from genofill.evaluation.result import score_result
    from genofill_core.options import ReadOptions

    options = ReadOptions(**{name: given[name] for name in _TABLE_OPTIONS})
    with _scratch(given["data_dir"]) as scratch:
        _show(score_result(result, truth, upload, options, Path(scratch)), as_json)


@command.command()
@click.option("--panel", required=True, help="An installed panel that holds none of these samples.")
@_method_option("auto", "mode")
@_hiding_options
@_common_options
def hide(panel: str, data_dir: Path, as_json: bool, **given: Any) -> None:
    """Hide some of the GENOTYPES, and impute them with a panel."""
    from app.cli.progress import progress_bar
    from genofill.evaluation.trials import with_panel
    from models_store.panels import open_panel, panels_dir_in

    installed = open_panel(panels_dir_in(data_dir), panel)
    with _scratch(data_dir) as scratch, progress_bar() as report:
        evaluation = with_panel(_trial(given), installed, Path(scratch), report)
    _show(evaluation, as_json)


@command.command("cross-validate")
@_method_option("mosaic", "mode")
@_hiding_options
@_training_options
@_common_options
def cross_validate(as_json: bool, **given: Any) -> None:
    """Impute hidden GENOTYPES in each fold of the samples, with models trained on the other folds."""
    _show(_cross_validate(given), as_json)


@command.command("mask-rates")
@click.option("--architecture", type=click.Choice(["stici", "scda"]), default="stici")
@click.option(
    "--mask-rate", "mask_rates", type=_RATE, multiple=True, default=[0.1, 0.3, 0.5, 0.7], help="Repeat it for more."
)
@_hiding_options
@_training_options
@_common_options
def mask_rates(architecture: str, as_json: bool, **given: Any) -> None:
    """Cross-validate a model for each training mask rate, and print its accuracy at each missing rate."""
    from genofill.evaluation.tables import mask_rate_table

    like_the_gaps = {"array_masks": given["scheme"] == "array" or given["array"] is not None}
    evaluation = _cross_validate(given | {"methods": [architecture], "settings": like_the_gaps | given["settings"]})
    click.echo(evaluation.model_dump_json(indent=2) if as_json else mask_rate_table(evaluation))


def _cross_validate(given: dict[str, Any]) -> "Evaluation":
    from app.cli.progress import progress_bar
    from genofill.evaluation import trials
    from genofill.evaluation.spec import Training

    with _scratch(given["data_dir"]) as scratch, progress_bar() as report:
        return trials.cross_validate(_trial(given), Training.model_validate(given), Path(scratch), report)


def _trial(given: dict[str, Any]) -> "Trial":
    from genofill.evaluation.spec import Trial

    once_each = {name: list(dict.fromkeys(given[name])) for name in ("methods", "rates")}
    return Trial.model_validate(given | once_each | {"read_options": {name: given[name] for name in _TABLE_OPTIONS}})


def _scratch(data_dir: Path) -> TemporaryDirectory[str]:
    """In the data directory if there is one, because the work can be more than /tmp holds."""
    return TemporaryDirectory(prefix=".evaluating-", dir=data_dir if data_dir.is_dir() else None)


def _show(evaluation: "Evaluation", as_json: bool) -> None:
    from genofill.evaluation.tables import score_tables

    click.echo(evaluation.model_dump_json(indent=2) if as_json else score_tables(evaluation))
