"""`genofill worker`."""

from pathlib import Path

import click

from app.cli.options import data_dir_option
from genofill_core.compiled.threads import thread_count
from genofill_core.errors import InputError
from jobs_store.vocabulary import Queue


@click.command()
@data_dir_option
@click.option(
    "--queue",
    "queues",
    type=click.Choice([queue.value for queue in Queue]),
    multiple=True,
    help="A queue to serve; repeatable.  [default: cpu, and gpu too if there is one]",
)
@click.option(
    "--threads",
    type=click.IntRange(min=1),
    envvar="GENOFILL_THREADS",
    show_envvar=True,
    help="How many threads a task may use.  [default: one for each core]",
)
@click.option("--gpu", type=click.IntRange(min=0), help="Use this card, counting from 0. Start one worker for each.")
@click.option("--cpu", is_flag=True, help="Use no card, even for the gpu queue.")
@click.option("--idle-seconds", type=click.IntRange(min=1), help="Exit after this long with no task.  [default: never]")
@click.option("--check", is_flag=True, help="Start nothing, and fail unless a worker on this machine is alive.")
@click.option("--embedded", is_flag=True, hidden=True, help="Stop when stdin closes.")
def command(
    data_dir: Path,
    queues: tuple[str, ...],
    threads: int | None,
    gpu: int | None,
    cpu: bool,
    idle_seconds: int | None,
    check: bool,
    embedded: bool,
) -> None:
    """Start one more worker."""
    from genofill_core.neural.hardware import device, use_card
    from jobs_store.store import open_store
    from worker.main import require_live_worker, run_worker

    if check:
        return require_live_worker(open_store(data_dir))
    if cpu and gpu is not None:
        raise click.UsageError("Give --gpu or --cpu, not both.")
    if cpu or gpu is not None:
        use_card(gpu)
    if not cpu and (gpu is not None or Queue.GPU in queues) and not device().is_gpu:
        raise InputError(
            f"This worker has no usable GPU: {device().why_no_gpu}. Add --cpu to run networks without one."
        )
    run_worker(open_store(data_dir), list(map(Queue, queues)), threads or thread_count(), idle_seconds, embedded)
