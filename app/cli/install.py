"""genofill panels install"""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from pydantic import ValidationError

from app.cli.options import flag_of, flags_of
from app.cli.progress import progress_bar
from app.cli.tables import echo_table
from genofill.catalogue.entries import is_url, list_entries
from genofill.catalogue.plan import in_bytes, plan_of
from genofill.catalogue.spec import InstallJob, InstallOptions
from genofill.training.meter import in_words
from genofill.training.spec import TrainResult
from genofill_core.progress import Progress, ignore
from models_store.panels import panels_dir_in


@click.command("install")
@click.argument("entry", required=False)
@click.option("--from", "source", metavar="DIR", help="A folder, or a mirror's URL, that has the files already.")
@click.option("--dry-run", is_flag=True, help="Only say what it would do, and list the files.")
@click.option("--yes", is_flag=True, help="Don't ask.")
@flags_of(InstallOptions, without=["catalogue"])
def command(
    entry: str | None, source: str | None, dry_run: bool, yes: bool, as_json: bool, data_dir: Path, **given: Any
) -> None:
    """Download, build and train a public panel. With no ENTRY, list the catalogue.

    It goes a chromosome at a time. Repeat an interrupted command, and it goes on from where it stopped.
    """
    panels_dir = panels_dir_in(data_dir)
    if entry is None:
        _list_catalogue(panels_dir, as_json)
        return
    if source and not is_url(source) and not Path(source).is_dir():
        raise click.BadParameter(f"there is no folder {source}", param_hint="--from")
    try:
        options = InstallOptions(catalogue=entry, **given)
    except ValidationError as error:
        first = error.errors()[0]
        hint = "ENTRY" if first["loc"] == ("catalogue",) else flag_of(str(first["loc"][0]))
        raise click.BadParameter(first["msg"].removeprefix("Value error, "), param_hint=hint) from None

    plan = plan_of(options, panels_dir, source)
    if dry_run and as_json:
        click.echo(plan.model_dump_json(indent=2))
        return
    click.echo("\n".join(plan.sentences()), err=as_json)
    if dry_run:
        click.echo("".join(f"{file.address}\n" for file in plan.files), nl=False)
        return
    if plan.to_build and not yes and sys.stdin.isatty():
        click.confirm("Go on", default=True, abort=True, err=True)
    started = time.monotonic()
    result = _install(options, source, data_dir)
    if as_json:
        click.echo(result.model_dump_json(indent=2))
    elif result.n_trained:
        click.echo(f"Installed panel {result.panel} in {in_words(time.monotonic() - started)}.")
    else:
        click.echo(f"Panel {result.panel} was installed already.")


def _list_catalogue(panels_dir: Path, as_json: bool) -> None:
    entries = list_entries(panels_dir)
    if as_json:
        click.echo(json.dumps([entry.model_dump() for entry in entries], indent=2))
        return
    rows = [[one.name, one.title, one.build, one.n_samples, in_bytes(1e9 * one.download_gb)] for one in entries]
    echo_table(["ENTRY", "TITLE", "BUILD", "SAMPLES", "DOWNLOAD"], rows, right_from=3)


def _install(options: InstallOptions, source: str | None, data_dir: Path) -> TrainResult:
    from genofill.catalogue import steps
    from jobs_store import audit
    from jobs_store.public_panels import share_if_public
    from jobs_store.store import open_store

    store, panels_dir = open_store(data_dir), panels_dir_in(data_dir)
    with TemporaryDirectory() as work_dir, progress_bar() as report:
        job = InstallJob(options=options, panels_dir=panels_dir, work_dir=Path(work_dir), source=source)
        todo = steps.prepare(job, ignore)
        done, total = 0.0, sum(step.weight for step in todo)
        for step in todo:

            def report_step(progress: Progress, before: float = done, weight: float = step.weight) -> None:
                report(replace(progress, done=(100 * before + weight * progress.done) / total))

            steps.run_step(job, step, report_step)
            with store.write() as db:
                share_if_public(store, db, audit.SERVER, options.panel)
            done += step.weight
        return steps.finish(job, report)
