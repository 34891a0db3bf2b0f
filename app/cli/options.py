"""Options that several commands share."""

from pathlib import Path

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
