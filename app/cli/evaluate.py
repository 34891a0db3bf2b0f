"""genofill evaluate"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import genofill
from app.cli.options import FILE, call, flags_of
from genofill.evaluation.spec import Trial, TrialOptions
from genofill_core.models.registry import WANT_GPU
from genofill_core.options import ReadOptions

_genotypes = click.argument("genotypes", metavar="GENOTYPES...", nargs=-1, required=True, type=FILE)


@click.group("evaluate")
def command() -> None:
    """Measure accuracy against known genotypes. Only hidden genotypes are scored."""


@command.command()
@click.argument("result", type=FILE)
@click.option("--truth", "genotypes", type=FILE, multiple=True, required=True, help="The true genotypes; repeatable.")
@click.option("--upload", type=FILE, multiple=True, required=True, help="What was imputed. Its calls are not scored.")
@flags_of(ReadOptions)
def score(**options: Any) -> None:
    """Score a RESULT, from genofill or any other tool, against the truth."""
    _evaluate(**options)


@command.command()
@_genotypes
@click.option("--panel", required=True, help="An installed panel that holds none of these samples.")
@flags_of(Trial, ReadOptions)
def hide(**options: Any) -> None:
    """Hide some of the GENOTYPES, and impute them with a panel."""
    _evaluate(**options)


@command.command("cross-validate")
@_genotypes
@flags_of(TrialOptions, without=["mask_rates"])
def cross_validate(**options: Any) -> None:
    """Impute hidden GENOTYPES in each fold of the samples, with models trained on the other folds."""
    _evaluate(**options)


@command.command("mask-rates")
@_genotypes
@click.option("--architecture", type=click.Choice(WANT_GPU), default=WANT_GPU[0])
@click.option("--mask-rate", "mask_rates", type=float, multiple=True, default=[0.1, 0.3, 0.5, 0.7], help="Repeatable.")
@flags_of(TrialOptions, without=["methods", "mask_rates"])
def mask_rates(architecture: str, **options: Any) -> None:
    """Cross-validate a model for each training mask rate, and print its accuracy at each missing rate."""
    _evaluate(methods=[architecture], **options)


def _evaluate(genotypes: Sequence[Path], as_json: bool, **options: Any) -> None:
    from app.cli.scores import echo_mask_rates, echo_scores

    evaluation = call(genofill.evaluate, genotypes, **options)
    if as_json:
        click.echo(evaluation.model_dump_json(indent=2))
    else:
        (echo_mask_rates if "mask_rates" in options else echo_scores)(evaluation)
