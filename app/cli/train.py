"""genofill train"""

import time
from pathlib import Path
from typing import Any

import click

import genofill
from app.cli.advice import advise_sharing, next_command
from app.cli.options import FILE, call, flags_of
from genofill.training.meter import in_words
from genofill.training.spec import Maps, TrainOptions
from genofill_core.models.registry import DEFAULT_ARCHITECTURE


@click.command("train")
@click.argument("references", metavar="[REFERENCE]...", nargs=-1, type=FILE)
@flags_of(TrainOptions, Maps)
def command(references: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Build a reference panel and train its models, or add models to one.

    REFERENCE is one file or one for each chromosome, in any format that `genofill impute` reads. Leave it out to add
    models to a panel that exists. Repeat an interrupted command, and it goes on from where it stopped.
    """
    started = time.monotonic()
    result = call(genofill.train, references, **options)
    if as_json:
        click.echo(result.model_dump_json(indent=2))
        return
    if result.n_trained:
        took = time.monotonic() - started
        click.echo(f"Trained panel {result.panel} in {in_words(took)}. New models: {result.n_trained}.")
        if options["minutes"] and took > 60 * options["minutes"]:
            click.echo("That is over the budget, which was too small to build and score every model even briefly.")
    else:
        click.echo(f"Panel {result.panel} already has these models. Change --seed or --minutes to train others.")
    if result.is_new:
        advise_sharing(result.panel)
    if result.suggestions:
        click.echo(
            f"There is no GPU, so only {DEFAULT_ARCHITECTURE} was trained. To add others (--minutes is a budget):"
        )
    for suggestion in result.suggestions:
        words = ["train", "--panel", result.panel, "--architecture", suggestion.architecture]
        line = next_command(words, "region", "missing_rate", "data_dir")
        click.echo(f"  {line}  # up to about {in_words(60 * suggestion.minutes)} on two cores")
