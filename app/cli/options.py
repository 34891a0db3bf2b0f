"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    envvar="GENOFILL_DATA_DIR",
    show_envvar=True,
    default="genofill-data",
    help="Holds the database, the panels and the jobs' files.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _parse_settings(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise click.BadParameter(f"{wrong[0]!r} is not NAME=VALUE")
    settings = (pair.partition("=") for pair in pairs)
    return {name.replace("-", "_"): int(value) if value.isdecimal() else value for name, _, value in settings}


settings_option = click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_parse_settings,
    help="One setting of the architecture, such as published=true; repeat it for more.",
)


def table_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--table-samples", type=click.Choice(["rows", "columns"]), help="Where a table has its samples."),
        click.option("--table-missing", help="A genotype table's code for a missing call."),
        click.option("--table-coding", help="A genotype table's codes, such as 0,1,2 or 1,2 (haploid)."),
    ):
        function = option(function)
    return function
