"""Options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from app.cli.progress import progress_bar
from genofill.library.keywords import OptionError
from genofill.paths import DATA_DIR_VARIABLE, DEFAULT_DATA_DIR
from genofill_core.options import ReadOptions

Command = Callable[..., None]
Result = TypeVar("Result")

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    envvar=DATA_DIR_VARIABLE,
    show_envvar=True,
    default=DEFAULT_DATA_DIR,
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


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def _kinds(annotation: Any) -> list[Any]:
    """The annotation, and all that it is made of."""
    parts = get_args(annotation)
    return [annotation, get_origin(annotation), *(kind for part in parts for kind in _kinds(part))]


def _option(name: str, field: FieldInfo) -> Callable[[Command], Command]:
    kinds, flag = _kinds(field.annotation), flag_of(name)
    if dict in kinds:
        return settings_option
    traits: dict[str, Any] = {"required": True} if field.is_required() else {"default": field.default}
    if choices := [value for kind in kinds if get_origin(kind) is Literal for value in get_args(kind)]:
        traits["type"] = click.Choice(choices)
    elif bool in kinds:
        traits["is_flag"] = True
    else:
        traits["type"] = FILE if Path in kinds else next((kind for kind in (float, int) if kind in kinds), str)
    if Sequence in kinds:  # `rates` is --rate, repeated
        return click.option(
            flag.removesuffix("s"), name, multiple=True, help=f"{field.description} Repeatable.", **traits
        )
    return click.option(flag, help=field.description, **traits)


def flags_of(*models: type[BaseModel], without: Sequence[str] = ()) -> Callable[[Command], Command]:
    """A flag for each field. Those that only say how to read a file come last, before --data-dir and --json."""
    fields = {name: field for model in models for name, field in model.model_fields.items() if name not in without}

    def decorate(command: Command) -> Command:
        command = data_dir_option(json_option(command))
        for name in sorted(fields, key=lambda name: name in ReadOptions.model_fields)[::-1]:
            command = _option(name, fields[name])(command)
        return command

    return decorate


def call(function: Callable[..., Result], files: Sequence[Path], **options: Any) -> Result:
    """Call one of the library's functions under a progress bar. A bad option is named by its flag."""
    try:
        with progress_bar() as report:
            return function(files, progress=report, **options)
    except OptionError as error:
        flags = {parameter.name: parameter for parameter in click.get_current_context().command.params}
        raise click.BadParameter(error.problem, param=flags[error.option]) from None
