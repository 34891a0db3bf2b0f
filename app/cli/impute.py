"""genofill impute"""

import gc
from pathlib import Path
from typing import Any

import click

import genofill
from app.cli.options import FILE, call, flags_of
from genofill.spec import ImputeOptions


@click.command("impute")
@click.argument("inputs", nargs=-1, required=True, type=FILE)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the result. A result that is already there is replaced.",
)
@flags_of(ImputeOptions)
def command(inputs: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Impute files here and now, without a server.

    INPUTS are VCF, BCF, PLINK, 23andMe, AncestryDNA, HapMap or table files, plain, gzipped or in a zip.
    """
    impute = genofill.impute
    gc.freeze()  # now that all is imported, or the collector walks it again, during the job and at exit
    result = call(impute, inputs, **options)
    click.echo(result.quality.model_dump_json(indent=1) if as_json else _describe(result))


def _describe(result: "genofill.ImputeResult") -> str:
    verdict = result.quality.verdict
    assert verdict is not None
    lines = [f"{verdict.headline}. {verdict.explanation}", *(f"  - {point}" for point in verdict.look_at)]
    return "\n".join([*lines, f"In {result.folder}: {', '.join(path.name for path in result.files)}"])
