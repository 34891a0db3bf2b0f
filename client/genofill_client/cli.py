"""The `genofill-client` command. Results go to stdout, and everything else to stderr."""

import json
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn, get_args

import click

from genofill_client.client import Client, describe, prepare_folder
from genofill_client.errors import GenofillError, JobFailed, ServerUnavailable, UsageError
from genofill_client.records import Job, Options, State
from genofill_client.settings import save_login

Command = Callable[..., Any]
Output = tuple[object, str]  # as JSON and as text

INTERRUPTED = 130
OPTION_HELP = {
    "name": "A name for the job.",
    "architecture": "By default, the model with the best held-out score in each region.",
    "mode": "qc stops after the quality checks.",
    "min_r2": "Leave out imputed sites whose R2 is lower.",
    "region": "Only this part, such as 20 or 20:1000000-2000000.",
    "fields": "FORMAT fields, such as GT,DS,GP,HDS. By default GT,DS.",
    "output_format": "By default a table comes back as a table, and anything else as VCF.",
    "split_chromosomes": "Write one file for each chromosome.",
    "models": "Use only these models: pins from an earlier result, with commas.",
    "training_minutes": "With panel 'self' and stici or scda: the most time to spend on training.",
    "species": "Such as human or pig. By default, the panel's.",
    "build": "The genome build, such as GRCh38. By default, the panel's.",
    "keep_weak_calls": "Trust calls that failed a filter, have no reads or have a low quality.",
    "table_coding": "A genotype table's codes, such as 0,1,2 or 1,2 (haploid).",
    "table_missing": "A genotype table's code for a missing call.",
    "table_samples": "Where a table has its samples.",
}


@click.group(context_settings={"max_content_width": 110})
@click.version_option(package_name="genofill-client")
def main() -> None:
    """Impute genotypes on a genofill server.

    The address and token come from GENOFILL_URL and GENOFILL_TOKEN, or from `genofill-client login`.

    \b
    Exit codes: 0 done             1 the job failed     2 wrong usage
                3 token refused    4 request refused    5 server unavailable
                6 wrong checksum   7 job cancelled      130 interrupted
    """


def server_command(function: Callable[..., Output]) -> Command:
    """Gives a command its client, prints what it returns, and gives each error its exit code."""

    @click.option("--url", help="The server's address.")
    @click.option("--json", "as_json", is_flag=True, help="Print the result, or the error, as JSON.")
    @click.option("--patience", default=600.0, show_default=True, help="Seconds to keep trying a server that stops.")
    @wraps(function)
    def run(url: str | None, as_json: bool, patience: float, **arguments: Any) -> None:
        try:
            with Client(url, patience=patience) as client:
                data, text = function(client, **arguments)
        except GenofillError as error:
            _fail(error, as_json)
        except OSError as error:
            _fail(UsageError(str(error)), as_json)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        if as_json or text:
            click.echo(json.dumps(data, default=str) if as_json else text)

    return run


def job_options(function: Command) -> Command:
    for name, kind in reversed(Options.__annotations__.items()):
        option_type = click.Choice(get_args(kind)) if get_args(kind) else kind
        flags = f"{_flag(name)}/{_flag('no_' + name)}" if kind is bool else _flag(name)
        function = click.option(flags, type=option_type, default=None, help=OPTION_HELP[name])(function)
    return function


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def job_arguments(function: Command) -> Command:
    function = job_options(function)
    function = click.option("--panel", required=True, help="A panel, or 'self' to learn from the files.")(function)
    return click.argument("files", nargs=-1, required=True, type=Path)(function)


out_option = click.option("--out", required=True, type=Path, metavar="FOLDER", help="Where the result goes.")
force_option = click.option("--force", is_flag=True, help="Replace an earlier result in that folder.")
job_argument = click.argument("job_id", metavar="JOB")


@main.command()
@job_arguments
@out_option
@force_option
@server_command
def impute(client: Client, files: Sequence[Path], out: Path, force: bool, **options: Any) -> Output:
    """Upload, wait, download and verify."""
    prepare_folder(out, force)
    job = client.submit(files, **options)
    click.echo(f"Job {job.id}: {client.url}/jobs/{job.id}", err=True)
    return _collect(client, job.id, out, force, files)


@main.command()
@job_arguments
@server_command
def submit(client: Client, files: Sequence[Path], **options: Any) -> Output:
    """Upload, and print the new job's id without waiting."""
    job = client.submit(files, **options)
    return asdict(job), job.id


@main.command()
@job_argument
@click.option("--panel", help="Another panel.")
@job_options
@server_command
def rerun(client: Client, job_id: str, **options: Any) -> Output:
    """Run a job's files again with other options, without a new upload, and print the new job's id."""
    job = client.rerun(job_id, **options)
    return asdict(job), job.id


@main.command()
@job_argument
@out_option
@force_option
@server_command
def attach(client: Client, job_id: str, out: Path, force: bool) -> Output:
    """Wait for a job, then download and verify its files."""
    return _collect(client, job_id, out, force, ())


@main.command()
@job_argument
@server_command
def status(client: Client, job_id: str) -> Output:
    """Show a job's state and log."""
    job, log = client.job(job_id), client.log(job_id)
    return asdict(job) | {"log": log}, "\n".join([*log, _state(job) + (f": {job.error}" if job.error else "")])


@main.command()
@click.option("--state", type=click.Choice(get_args(State)))
@click.option("--search", default="", help="Words from a job's name, panel or id.")
@click.option("--limit", default=50, show_default=True, type=click.IntRange(1))
@server_command
def jobs(client: Client, state: State | None, search: str, limit: int) -> Output:
    """List your jobs, newest first."""
    found = list(islice(client.jobs(state, search), limit))
    rows = [(job.id, job.created_at[:16].replace("T", " "), _state(job), job.name) for job in found]
    return [asdict(job) for job in found], _columns(("ID", "SENT (UTC)", "STATE", "NAME"), rows)


@main.command()
@server_command
def panels(client: Client) -> Output:
    """List the panels that you can use."""
    found = client.panels()
    rows = [(p.name, p.species or "", p.build or "", f"{p.samples:,}", f"{p.sites:,}") for p in found]
    return [asdict(panel) for panel in found], _columns(("NAME", "SPECIES", "BUILD", "SAMPLES", "SITES"), rows)


@main.command()
@job_argument
@server_command
def cancel(client: Client, job_id: str) -> Output:
    """Stop a job."""
    return asdict(client.cancel(job_id)), ""


@main.command()
@job_argument
@server_command
def delete(client: Client, job_id: str) -> Output:
    """Remove a job and its files from the server."""
    client.delete(job_id)
    return {"id": job_id}, ""


@main.command()
@server_command
def uploads(client: Client) -> Output:
    """List your unfinished uploads, which count against your storage."""
    found = client.uploads()
    rows = [(upload.id, f"{upload.arrived:,} of {upload.size:,}", upload.name) for upload in found]
    return [asdict(upload) for upload in found], _columns(("ID", "BYTES", "NAME"), rows)


@main.command()
@click.argument("upload_id", metavar="UPLOAD")
@server_command
def discard(client: Client, upload_id: str) -> Output:
    """Remove an unfinished upload from the server."""
    client.discard(upload_id)
    return {"id": upload_id}, ""


@main.command()
@click.argument("url")
def login(url: str) -> None:
    """Ask for a token, check it, and save it in a private file."""
    token = (click.prompt("Token", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.read()).strip()
    try:
        if not token:
            raise UsageError("No token was given.")
        with Client(url, token) as client:
            click.echo(f"Signed in as {client.user_name()}. The token is in {save_login(client.url, token)}.", err=True)
    except GenofillError as error:
        _fail(error, as_json=False)


def _collect(client: Client, job_id: str, out: Path, force: bool, uploaded: Sequence[Path]) -> Output:
    try:
        result = client.attach(job_id, out=out, force=force, uploaded=uploaded)
    except (KeyboardInterrupt, ServerUnavailable):
        again = shlex.join(["genofill-client", "attach", job_id, "--out", str(out)])
        click.echo(f"The job stays on the server. To get its result: {again}", err=True)
        raise
    highlights = {name: result.quality.get(name) for name in ("verdict", "summary", "accuracy")}
    lines = []
    if verdict := highlights["verdict"]:
        lines = [f"{verdict['headline']}. {verdict['explanation']}", *(f"- {point}" for point in verdict["look_at"])]
    lines += map(str, result.files.values())
    return asdict(result.job) | highlights | {"paths": result.files}, "\n".join(lines)


def _fail(error: GenofillError, as_json: bool) -> NoReturn:
    if as_json:
        job = asdict(error.job) if isinstance(error, JobFailed) else {}
        click.echo(json.dumps(job | {"error": str(error), "exit_code": error.exit_code}))
    click.echo(f"Error: {error}", err=True)
    if isinstance(error, JobFailed) and error.job.question:
        click.echo(error.job.question.text, err=True)
        for answer in error.job.question.choices:
            flags = [f"{_flag(name)}={value}" for name, value in answer.options.items()]
            click.echo(f"  {answer.label}: {shlex.join(['genofill-client', 'rerun', error.job.id, *flags])}", err=True)
    sys.exit(error.exit_code)


def _state(job: Job) -> str:
    return job.state if job.ended else describe(job).text.lower()


def _columns(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in [headings, *rows])
