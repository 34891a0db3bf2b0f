"""Commands that a user may want to run next."""

import shlex

import click
from click.core import ParameterSource

from app.cli.options import flag_of


def next_command(words: list[str], *kept: str) -> str:
    """With those of the `kept` options that this command was given."""
    context = click.get_current_context()
    given = [name for name in kept if context.get_parameter_source(name) is ParameterSource.COMMANDLINE]
    flags = [word for name in given for word in (flag_of(name), str(context.params[name]))]
    return shlex.join(["genofill", *words, *flags])


def advise_sharing(panel: str) -> None:
    click.echo("On a server it is open to admins only, until you share it. Using a panel amounts to reading it:")
    click.echo(f"  {next_command(['panels', 'share', panel, '--with', 'everyone'], 'data_dir')}")
