"""Resumable downloads. No file takes its name until all have matched their checksums."""

import hashlib
import json
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

import httpx

from genofill_client.connection import Connection
from genofill_client.errors import ChecksumError, UsageError
from genofill_client.records import Job, Progress, ResultFile

QUALITY_FILE = "quality.json"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def holds_genotypes(folder: Path) -> bool:
    return any(folder.glob("imputed.*"))


def earlier_files(folder: Path, force: bool) -> list[Path]:
    """The files of an earlier job, which a new one replaces. Imputed genotypes go only by force."""
    if holds_genotypes(folder) and not force:
        raise UsageError(f"{folder} holds another job's result. Choose another folder, or replace it with --force.")
    try:
        names = {file["name"] for file in json.loads((folder / QUALITY_FILE).read_bytes())["files"]}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return []
    return [path for path in folder.iterdir() if path.name in names | {QUALITY_FILE, "report.html"}]


def download_files(connection: Connection, job: Job, folder: Path, force: bool) -> dict[str, Path]:
    if unsafe := [file.name for file in job.files if Path(file.name).name != file.name]:
        raise ChecksumError(f"The server lists {unsafe[0]!r}, which is not a plain file name.")
    paths = {file.name: folder / file.name for file in job.files}
    wanted = [file for file in job.files if not _matches(paths[file.name], file)]
    is_new_here = (folder / QUALITY_FILE).exists() and any(file.name == QUALITY_FILE for file in wanted)
    earlier = earlier_files(folder, force) if is_new_here else []
    for path in (paths[file.name] for file in wanted):
        if path.exists() and path not in earlier and not force:
            raise UsageError(f"{path} exists and differs. Choose another folder, or replace it with --force.")

    folder.mkdir(parents=True, exist_ok=True)
    drafts = {file.name: _fetch(connection, job, file, folder) for file in wanted}
    for path in earlier:
        if path.name not in paths:
            path.unlink()
    for name in sorted(drafts, key=lambda name: name.endswith((".tbi", ".csi"))):
        drafts[name].replace(paths[name]).touch()  # htslib warns of an index that is older than its file
    return paths


def _matches(path: Path, file: ResultFile) -> bool:
    return path.is_file() and path.stat().st_size == file.size and sha256_of(path) == file.sha256


def _fetch(connection: Connection, job: Job, file: ResultFile, folder: Path) -> Path:
    draft = folder / f".{file.name}.{quote(file.sha256[:16], safe='')}.part"
    address = f"/jobs/{job.id}/files/{quote(file.name)}"

    def receive(output: BinaryIO) -> None:
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={output.tell()}-"} if output.tell() else {})
        with connection.http.stream("GET", address, headers=headers) as response:
            if response.status_code != 206:
                output.seek(0)
                output.truncate()
            for block in response.iter_bytes():
                output.write(block)
                connection.watcher(Progress(f"Downloading {file.name}", output.tell() / file.size))

    def reach_the_end() -> bool:
        """A break that comes after progress costs no patience, however long the download has run."""
        with draft.open("ab") as output:
            start = output.tell()
            try:
                if start < file.size:
                    receive(output)
            except httpx.TransportError:
                if output.tell() <= start:
                    raise
                return False
        return True

    for _ in range(2):  # what an earlier run left may be damaged
        while not connection.retrying(reach_the_end):
            pass
        if _matches(draft, file):
            return draft
        draft.unlink()
    raise ChecksumError(f"{file.name} of job {job.id} failed its checksum twice. Tell the server's admin.")
