"""How much faster two single-threaded workers finish a large job than one: `python -m benchmarks.workers`."""

import hashlib
import json
import shutil
import statistics
import time
from pathlib import Path

import click
from isal import igzip

from benchmarks.load import DEPLOYMENTS, deployed
from tests.service.cases import starts
from tests.service.servers import Server

FLOOR = 1.7

_EXISTING = click.Path(exists=True, resolve_path=True, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.argument("panel", type=_EXISTING)
@click.argument("upload", type=_EXISTING)
@click.option("--deployment", type=click.Choice(DEPLOYMENTS), default="shared")
@click.option("--repeats", default=3)
def main(panel: Path, upload: Path, deployment: str, repeats: int) -> None:
    """Impute UPLOAD with the panel in the folder PANEL, timed from the start of the upload to the job's end."""
    seconds, digests = {}, set()
    with deployed(deployment) as server:
        shutil.copytree(panel, server.store.files.panels / panel.name)
        for n_workers in (1, 2):
            server.start_worker("--threads", "1")
            _, *runs = (_run(server, panel.name, upload) for _ in range(1 + repeats))  # the first warms the workers
            seconds[n_workers] = [round(run[0], 2) for run in runs]
            digests |= {run[1] for run in runs}
            click.echo(f"{n_workers} worker(s): {seconds[n_workers]} s, of which {runs[-1][2]} took part")
    speed_up = statistics.median(seconds[1]) / statistics.median(seconds[2])
    click.echo(json.dumps({"deployment": deployment, "speed_up": round(speed_up, 2), "same_result": len(digests) == 1}))
    if speed_up < FLOOR or len(digests) > 1:
        raise SystemExit(1)


def _run(server: Server, panel: str, upload: Path) -> tuple[float, str, int]:
    """Return the time, a digest of the result's records, and how many workers took part."""
    started = time.perf_counter()
    job_id = server.submit(upload, user="admin", panel=panel)
    server.wait(job_id)
    seconds = time.perf_counter() - started
    digest, workers = hashlib.sha256(), {worker for *_, worker in starts(server, job_id)}
    [result] = (server.data_dir / "jobs" / job_id).glob("result-*/imputed.vcf.gz")
    with igzip.open(result) as lines:
        for line in lines:
            if not line.startswith(b"##"):  # the header holds the date
                digest.update(line)
    server.client("admin").delete(f"/api/v1/jobs/{job_id}")
    return seconds, digest.hexdigest(), len(workers)


if __name__ == "__main__":
    main()
