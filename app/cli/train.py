"""genofill train"""

import shlex
import time
from pathlib import Path
from typing import Any

import click

from app.cli.options import FILE, data_dir_option, json_option, settings_option, table_options


@click.command("train")
@click.argument("references", metavar="[REFERENCE]...", nargs=-1, type=FILE)
@click.option("--panel", required=True, help="The panel to build, or to add models to.")
@click.option(
    "--architecture", type=click.Choice(["mosaic", "stici", "scda"]), help="By default mosaic, and all three on a GPU."
)
@click.option("--map", "maps", type=FILE, multiple=True, help="A genetic map; repeat it for more. Else 1 cM per Mb.")
@click.option("--species", help="Such as human.")
@click.option("--build", help="The genome build, such as GRCh38.")
@click.option("--region", help="Train only for this part, such as 20 or 20:1000000-2000000.")
@click.option("--missing-rate", metavar="LO-HI", help="Train only this bin, or several with commas. By default, six.")
@click.option("--minutes", type=float, help="A time budget for the whole command.")
@click.option("--seed", default=0, help="Seeds the training, and a new panel's split of its samples.")
@click.option("--preset", type=click.Choice(["compact", "paper"]), help="STICI's or SCDA's size; compact on a CPU.")
@click.option("--unphased", is_flag=True, help="Train STICI or SCDA to take genotypes whose phase is unknown.")
@settings_option
@table_options
@data_dir_option
@json_option
def command(references: tuple[Path, ...], maps: tuple[Path, ...], data_dir: Path, as_json: bool, **given: Any) -> None:
    """Build a reference panel and train its models, or add models to one.

    REFERENCE is one file or one for each chromosome, in any format that `genofill impute` reads. Leave it out to add
    models to a panel that exists. Repeat an interrupted command, and it goes on from where it stopped.
    """
    started = time.monotonic()
    from pydantic import ValidationError

    from app.cli.progress import progress_bar
    from genofill.spec import InputFile
    from genofill.training import train
    from genofill.training.meter import in_words
    from genofill.training.spec import TrainJob, TrainOptions
    from models_store.panels import panels_dir_in

    try:
        options = TrainOptions(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        hint = f"--{problem['loc'][0]}".replace("_", "-")
        raise click.BadParameter(problem["msg"].removeprefix("Value error, "), param_hint=hint) from None

    with progress_bar() as report:
        job = TrainJob(
            inputs=[InputFile(path=path, name=path.name) for path in references],
            genetic_maps=[InputFile(path=path, name=path.name) for path in maps],
            options=options,
            panels_dir=panels_dir_in(data_dir),
            work_dir=data_dir / ".training",  # a large reference unpacks to more than /tmp can hold
            seconds_spent=time.monotonic() - started,
        )
        result = train(job, report)

    if as_json:
        click.echo(result.model_dump_json(indent=2))
        return
    if result.n_trained:
        took = time.monotonic() - started
        click.echo(f"Trained panel {result.panel} in {in_words(took)}. New models: {result.n_trained}.")
        if options.minutes and took > 60 * options.minutes:
            click.echo("That is over the budget, which was too small to build and score every model even briefly.")
    else:
        click.echo(f"Panel {result.panel} already has these models. Change --seed or --minutes to train others.")
    if result.suggestions:
        click.echo("There is no GPU, so only mosaic was trained. To add the others (--minutes sets a budget):")
    for suggestion in result.suggestions:
        words = ["genofill", "train", "--panel", result.panel, "--architecture", suggestion.architecture]
        for flag, value in {"--region": options.region, "--missing-rate": options.missing_rate}.items():
            words += [flag, value] if value else []
        if click.get_current_context().get_parameter_source("data_dir") is click.core.ParameterSource.COMMANDLINE:
            words += ["--data-dir", str(data_dir)]
        click.echo(f"  {shlex.join(words)}  # up to about {in_words(60 * suggestion.minutes)} on two cores")
