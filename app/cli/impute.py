"""genofill impute"""

import gc
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from app.cli.options import data_dir_option, json_option
from app.cli.progress import progress_bar
from genofill.quality import QUALITY_FILE, REPORT_FILE, Quality
from genofill.spec import ImputeJob, ImputeOptions, InputFile
from genofill_core.errors import InputError

_CHECKS_FOLDER = "qc"


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _option(name: str, field: FieldInfo) -> Callable[..., Any]:
    kinds = [field.annotation, *get_args(field.annotation)]
    settings: dict[str, Any] = {"required": True} if field.is_required() else {"default": field.default}
    if choices := [value for kind in kinds if get_origin(kind) is Literal for value in get_args(kind)]:
        settings["type"] = click.Choice(choices)
    elif float in kinds:
        settings["type"] = float
    elif bool in kinds:
        settings["is_flag"] = True
    return click.option(_flag(name), help=field.description, **settings)


def _impute_options(function: Callable[..., None]) -> Callable[..., None]:
    for name, field in reversed(ImputeOptions.model_fields.items()):
        function = _option(name, field)(function)
    return function


@click.command("impute")
@click.argument("inputs", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the result. A result that is already there is replaced.",
)
@_impute_options
@data_dir_option
@json_option
def command(inputs: tuple[Path, ...], out: Path, data_dir: Path, as_json: bool, **chosen: Any) -> None:
    """Impute files here and now, without a server.

    INPUTS are VCF, BCF, PLINK, 23andMe, AncestryDNA, HapMap or table files, plain, gzipped or in a zip.
    """
    from genofill.imputation.steps import run
    from models_store.panels import panels_dir_in

    gc.freeze()  # or the collector walks every imported object again, during the job and at exit
    try:
        options = ImputeOptions(**chosen)
    except ValidationError as error:
        first = error.errors()[0]
        raise click.BadParameter(first["msg"], param_hint=_flag(str(first["loc"][0]))) from None
    try:
        out.mkdir(parents=True, exist_ok=True)
        # The work goes beside the result, because it can be more than /tmp holds.
        with TemporaryDirectory(prefix=".genofill-", dir=out) as scratch, progress_bar() as report:
            job = ImputeJob(
                inputs=[InputFile(path=path.resolve(), name=str(path)) for path in inputs],
                options=options,
                panels_dir=panels_dir_in(data_dir),
                work_dir=Path(scratch, "work").resolve(),
                out_dir=Path(scratch, "out").resolve(),
            )
            try:
                quality = run(job, report)
            except InputError as error:
                if not (job.out_dir / QUALITY_FILE).exists():
                    raise
                raise InputError(f"{error}\nThe findings are in {_deliver(job, out) / REPORT_FILE}.") from None
            folder = _deliver(job, out)
    except OSError as error:
        raise InputError(f"{error.filename or out}: {error.strerror or error}.") from None
    click.echo(quality.model_dump_json(indent=1) if as_json else _describe(quality, folder))


def _deliver(job: ImputeJob, out: Path) -> Path:
    """Move the result into place. Findings alone never replace imputed genotypes."""
    new, old = _result_in(job.out_dir), _result_in(out)
    if new and old and old.outcome == "imputed" and new.outcome != "imputed":
        (out / _CHECKS_FOLDER).mkdir(exist_ok=True)
        return _deliver(job, out / _CHECKS_FOLDER)
    inputs = {file.path for file in job.inputs}
    if overwritten := [path.name for path in job.out_dir.iterdir() if (out / path.name).resolve() in inputs]:
        raise InputError(f"The result would overwrite the input {out / overwritten[0]}. Choose another --out.")
    for path in (out / Path(file.name).name for file in (old.files if old else [])):
        if path.resolve() not in inputs:
            path.unlink(missing_ok=True)
    for path in job.out_dir.iterdir():
        path.replace(out / path.name)
    return out


def _result_in(folder: Path) -> Quality | None:
    try:
        return Quality.model_validate_json((folder / QUALITY_FILE).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _describe(quality: Quality, folder: Path) -> str:
    assert quality.verdict is not None
    lines = [f"{quality.verdict.headline}. {quality.verdict.explanation}"]
    lines += [f"  - {point}" for point in quality.verdict.look_at]
    names = [*(file.name for file in quality.files), QUALITY_FILE, REPORT_FILE]
    return "\n".join([*lines, f"In {folder}: {', '.join(names)}"])
