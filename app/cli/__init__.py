"""The `genofill` command. Each subcommand is a module here, imported only when it is used."""

import importlib
from typing import Any, cast

import click

from genofill_core.errors import InputError

# A command's module keeps heavy imports inside its functions, because --help imports them all.
COMMANDS = (
    "demo",
    "serve",
    "worker",
    "impute",
    "train",
    "evaluate",
    "panels",
    "models",
    "token",
)


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return cast(click.Command, importlib.import_module(f"app.cli.{cmd_name}").command)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=LazyGroup, context_settings={"max_content_width": 110, "show_default": True})
@click.version_option(package_name="genofill")
def main() -> None:
    """Impute genotypes, on your own or as a server for a lab."""
