"""`genofill serve` as a child process, for the demo and the benchmarks."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import httpx

from genofill_core.compiled.threads import thread_count
from genofill_core.errors import InputError

GENOFILL = [sys.executable, "-P", "-m", "app.cli"]  # -P: a folder named app where the user stands is not ours
_START_SECONDS = 300
_ENDED = ("succeeded", "failed", "cancelled")


@contextmanager
def local_server(data_dir: Path, user: str, token_options: Sequence[str] = ()) -> Iterator[httpx.Client]:
    """Yield a client that is signed in as `user`. The server listens on a free loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # A lab's settings could point this server at its shared database. And no one would see a first admin's secrets.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GENOFILL_")}
    env |= {
        "GENOFILL_DATA_DIR": str(data_dir),
        "GENOFILL_THREADS": str(thread_count()),
        "GENOFILL_FIRST_ADMIN": "false",
    }
    issued = subprocess.run(
        [*GENOFILL, "token", "create", user, *token_options], env=env, capture_output=True, text=True
    )
    if issued.returncode:
        raise InputError(f"No token could be made in {data_dir}:\n{issued.stderr}")
    headers = {"Authorization": f"Bearer {issued.stdout.strip()}"}
    with (
        TemporaryFile("w+") as log,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=600, trust_env=False) as client,
        subprocess.Popen([*GENOFILL, "serve", "--port", str(port)], env=env, stdout=log, stderr=log) as server,
    ):
        try:
            if not _becomes_ready(server, client):
                log.seek(0)
                raise InputError(f"The server did not start:\n{log.read()[-2000:]}")
            yield client
        finally:
            server.terminate()


def _becomes_ready(server: subprocess.Popen[bytes], client: httpx.Client) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if client.get("/healthz").is_success:
                return True
        time.sleep(0.05)
    return False


def run_job(
    client: httpx.Client, files: Sequence[Path], options: Mapping[str, str], route: str = "/api/v1/jobs"
) -> dict[str, Any]:
    """Upload, wait, and return the job that succeeded."""
    with ExitStack() as stack:
        parts = [("files", (path.name, stack.enter_context(path.open("rb")))) for path in files]
        job = _json(client.post(route, params={"wait": 300}, data=options, files=parts))
    while job["state"] not in _ENDED:
        job = _json(client.get(f"/api/v1/jobs/{job['id']}", params={"wait": 300}))
    if job["state"] != "succeeded":
        raise InputError(f"Job {job['id']} {job['state']}: {job['error']}")
    return job


def download(client: httpx.Client, job: Mapping[str, Any], folder: Path, prefix: str = "") -> None:
    """Fetch the job's files whose names start with `prefix`."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in (file["name"] for file in job["files"] if file["name"].startswith(prefix)):
        with (
            client.stream("GET", f"/api/v1/jobs/{job['id']}/files/{name}") as reply,
            (folder / name).open("wb") as file,
        ):
            file.writelines(reply.raise_for_status().iter_bytes())


def _json(reply: httpx.Response) -> dict[str, Any]:
    if reply.is_error:
        raise InputError(f"The server answered {reply.status_code}: {reply.text}")
    return dict(reply.json())
