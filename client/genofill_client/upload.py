"""Resumable uploads, by the tus protocol."""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from genofill_client.connection import Connection, PassingFault
from genofill_client.errors import RequestRefused, UsageError
from genofill_client.records import Progress
from genofill_client.settings import settings_folder, write_private

REQUEST_BYTES = 16 * 2**20
BLOCK_BYTES = 2**18
TUS = {"Tus-Resumable": "1.0.0"}


class Upload:
    """One file. A note on disk keeps its id, so that the same command, run again, goes on where it stopped."""

    def __init__(self, connection: Connection, path: Path, purpose: str) -> None:
        if not path.is_file():
            raise UsageError(f"{path} is not a file.")
        self._connection, self._path = connection, path
        self._version = self._read_version()
        self._size = self._version[0]
        identity = repr((connection.url, connection.token, purpose, path.resolve(), self._version))
        self._note = settings_folder() / "uploads" / hashlib.sha256(identity.encode()).hexdigest()
        self._id = self._note.read_text() if self._note.exists() else ""
        self._offset: int | None = None  # None until the server has said

    def send(self) -> str:
        """Returns the id of the finished upload."""
        while self._offset != self._size:
            self._connection.retrying(self._advance)
        self._require_unchanged()
        return self._id

    def forget(self) -> None:
        self._note.unlink(missing_ok=True)

    def _advance(self) -> None:
        offset, self._offset = self._offset, None  # after a fault, only the server knows what arrived
        try:
            self._offset = self._patch(self._find_offset() if offset is None else offset)
        except RequestRefused as refusal:
            if refusal.status == 409:
                raise PassingFault(str(refusal)) from refusal
            raise

    def _find_offset(self) -> int:
        http = self._connection.http
        if self._id:
            try:
                return int(http.head(f"/uploads/{self._id}", headers=TUS).headers["Upload-Offset"])
            except RequestRefused as refusal:
                if refusal.status not in (404, 410):  # expired, or used up by a job
                    raise
        name = base64.b64encode(self._path.name.encode(errors="replace")).decode()
        headers = TUS | {"Upload-Length": str(self._size), "Upload-Metadata": f"filename {name}"}
        self._id = http.post("/uploads", headers=headers).headers["Location"].rpartition("/")[2]
        with suppress(OSError):  # a cluster's node may have no home to write in
            write_private(self._note, self._id)
        return 0

    def _patch(self, offset: int) -> int:
        stop = min(offset + REQUEST_BYTES, self._size)
        if offset == stop:
            return offset
        headers = TUS | {
            "Upload-Offset": str(offset),
            "Content-Length": str(stop - offset),
            "Content-Type": "application/offset+octet-stream",
        }
        reply = self._connection.http.patch(f"/uploads/{self._id}", headers=headers, content=self._read(offset, stop))
        return int(reply.headers["Upload-Offset"])

    def _read(self, start: int, stop: int) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            file.seek(start)
            for offset in range(start, stop, BLOCK_BYTES):
                self._connection.watcher(Progress(f"Uploading {self._path.name}", offset / self._size))
                block = file.read(min(BLOCK_BYTES, stop - offset))
                self._require_unchanged()
                yield block

    def _read_version(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns

    def _require_unchanged(self) -> None:
        if self._read_version() != self._version:
            self.forget()
            raise UsageError(f"{self._path} changed during the upload. Send it again once it is complete.")
