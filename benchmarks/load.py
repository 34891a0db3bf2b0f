"""The service under load, on throwaway servers on loopback: `python -m benchmarks.load jobs` and `... upload`."""

import hashlib
import json
import statistics
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import httpx
import psutil

from tests.service import backends
from tests.service.cases import API, PANEL, Case, make_case, records
from tests.service.servers import Server

DEPLOYMENTS = ("embedded", "shared")
MB = 10**6
FLAT_MB = 50  # the most that the API may grow during an upload

deployment_option = click.option(
    "--deployment", "deployments", type=click.Choice(DEPLOYMENTS), multiple=True, default=DEPLOYMENTS
)


@contextmanager
def deployed(deployment: str) -> Iterator[Server]:
    """Yield a started API with no worker."""
    with ExitStack() as stack:
        folder, settings = Path(stack.enter_context(TemporaryDirectory())), {}
        if deployment == "shared":
            if not backends.installed():
                raise click.ClickException("Install PostgreSQL and Redis, or pass --deployment embedded.")
            settings["database_url"] = stack.enter_context(closing(backends.Postgres())).new_database()
            settings["broker_url"] = stack.enter_context(closing(backends.Redis(folder))).new_database()
        yield stack.enter_context(closing(Server(folder, worker=False, **settings))).start()


@click.group(context_settings={"show_default": True})
def main() -> None:
    pass


@main.command()
@deployment_option
@click.option("--clients", default=50, help="Each is a user who submits, waits and downloads, job after job.")
@click.option("--jobs", "n_jobs", default=1000)
@click.option("--workers", default=2, help="Each has one thread.")
def jobs(deployments: tuple[str, ...], clients: int, n_jobs: int, workers: int) -> None:
    """Run many small jobs at once. Fails if one is lost or wrong, or any reply is a 5xx."""
    with TemporaryDirectory() as folder:
        case = make_case(Path(folder))
        for deployment in deployments:
            with deployed(deployment) as server:
                case.install(server)
                for _ in range(workers):
                    server.start_worker("--threads", "1")
                _load(server, case, "warm", clients=2 * workers, n_jobs=20 * workers)
                figures = _load(server, case, "user", clients, n_jobs)
            click.echo(json.dumps({"deployment": deployment, "clients": clients, "workers": workers} | figures))
            if figures["lost_or_wrong"] or figures["replies_5xx"]:
                raise SystemExit(1)


def _load(server: Server, case: Case, prefix: str, clients: int, n_jobs: int) -> dict[str, object]:
    upload, statuses, submits, wholes = case.small.read_bytes(), [], [], []

    def work(client: httpx.Client, count: int) -> None:
        client.event_hooks["response"] = [lambda reply: statuses.append(reply.status_code)]
        for _ in range(count):
            started = time.perf_counter()
            reply = client.post(f"{API}/jobs", files={"files": ("small.vcf.gz", upload)}, data={"panel": PANEL})
            submits.append(time.perf_counter() - started)
            if reply.is_success:
                client.get(reply.headers["location"], params={"wait": 300})
                result = client.get(f"{reply.headers['location']}/files/imputed.vcf.gz")
                if result.is_success and records(result.content) == case.expected[case.small]:
                    wholes.append(time.perf_counter() - started)

    users = [server.client(f"{prefix}{number}") for number in range(clients)]
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(work, users, Counter(job % clients for job in range(n_jobs)).values()))
    return {
        "jobs": n_jobs,
        "lost_or_wrong": n_jobs - len(wholes),
        "replies_5xx": sum(status >= 500 for status in statuses),
        "jobs_per_second": round(n_jobs / (time.perf_counter() - started), 1),
        "submit_ms": _percentiles(submits),
        "upload_to_download_ms": _percentiles(wholes),
    }


def _percentiles(seconds: list[float]) -> dict[str, int]:
    cuts = statistics.quantiles(seconds, n=100) if len(seconds) > 1 else []
    return {f"p{percent}": round(1000 * cuts[percent - 1]) for percent in (50, 95, 99) if cuts}


@main.command()
@deployment_option
@click.option("--gb", default=2.0)
def upload(deployments: tuple[str, ...], gb: float) -> None:
    """Send one large file in each of the two ways. Fails if the API's memory grows."""
    block = hashlib.shake_128(b"").digest(MB)
    blocks = [block] * round(gb * 1000)
    for deployment in deployments:
        with deployed(deployment) as server:
            for way, send in {"multipart": _send_form, "tus": _send_tus}.items():
                send(server.client(), [block])
                api = psutil.Process(server.api.pid)
                before, started = api.memory_info().rss, time.perf_counter()
                with _sampling(api) as samples:
                    job = send(server.client(), blocks)
                seconds = time.perf_counter() - started
                assert server.store.files.input_path(job["id"], 0).stat().st_size == len(blocks) * MB
                server.client().delete(f"{API}/jobs/{job['id']}")
                memory = {"rss_before_mb": round(before / MB), "rss_peak_mb": round(max(samples) / MB)}
                click.echo(
                    json.dumps({"deployment": deployment, "way": way, "gb": gb, "s": round(seconds, 1)} | memory)
                )
                if max(samples) - before > FLAT_MB * MB:
                    raise SystemExit(1)


@contextmanager
def _sampling(process: psutil.Process) -> Iterator[list[int]]:
    samples, done = [process.memory_info().rss], threading.Event()

    def sample() -> None:
        while not done.wait(0.02):
            samples.append(process.memory_info().rss)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join()


def _send_form(client: httpx.Client, blocks: list[bytes]) -> dict[str, str]:
    part = b"--boundary\r\nContent-Disposition: form-data; name="
    head = part + b'"panel"\r\n\r\nself\r\n' + part + b'"files"; filename="large"\r\n\r\n'
    body = iter([head, *blocks, b"\r\n--boundary--\r\n"])
    headers = {"Content-Type": "multipart/form-data; boundary=boundary"}
    return dict(client.post(f"{API}/jobs", content=body, headers=headers).raise_for_status().json())


def _send_tus(client: httpx.Client, blocks: list[bytes]) -> dict[str, str]:
    tus = {"Tus-Resumable": "1.0.0"}
    url = client.post(f"{API}/uploads", headers=tus | {"Upload-Length": str(len(blocks) * MB)}).headers["location"]
    headers = tus | {"Upload-Offset": "0", "Content-Type": "application/offset+octet-stream"}
    client.patch(url, content=iter(blocks), headers=headers).raise_for_status()
    form = {"panel": "self", "uploads": url.rpartition("/")[2]}
    return dict(client.post(f"{API}/jobs", data=form).raise_for_status().json())


if __name__ == "__main__":
    main()
