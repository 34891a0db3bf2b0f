"""Fetch a large file over a link that may stall or break, going on from where the last try stopped."""

import shutil
import time
from http import HTTPStatus
from pathlib import Path

import httpx

from genofill.catalogue.plan import in_bytes
from genofill_core.errors import InputError
from genofill_core.progress import Progress, Report
from models_store.files import publish

STAGE = "Downloading"
STALL_SECONDS = 60.0
PAUSES = (1.0, 5.0, 20.0, 60.0)  # in seconds, after each try in a row that brought nothing new

_PASSING = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS}  # as are all from 500
_BY_HAND = "Or fetch the files yourself, and give their folder with --from."


class _Interrupted(Exception):
    """Another try may succeed."""


def download(url: str, path: Path, report: Report) -> None:
    """`path` appears only when it is whole."""
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    part, version = (path.with_name(f"{path.name}.{suffix}") for suffix in ("part", "version"))
    part.touch()
    pauses, most = iter(PAUSES), part.stat().st_size
    report(Progress(STAGE, message=f"Downloading {path.name}" + (f", from {in_bytes(most)} on." if most else ".")))
    with httpx.Client(follow_redirects=True, timeout=STALL_SECONDS, headers={"Accept-Encoding": "identity"}) as client:
        while True:
            try:
                _fetch_rest(client, url, part, version, report)
                break
            except (httpx.RequestError, _Interrupted) as error:
                cause = "it stalled" if isinstance(error, httpx.TimeoutException) else str(error).rstrip(".")
                if part.stat().st_size > most:
                    pauses, most = iter(PAUSES), part.stat().st_size
                if (pause := next(pauses, None)) is None:
                    raise InputError(
                        f"{url} could not be downloaded ({cause}). Start the installation again later, and it goes on "
                        f"from here. {_BY_HAND}"
                    ) from error
                report(Progress(STAGE, message=f"The download of {path.name} broke off ({cause}). Trying again."))
                time.sleep(pause)
    publish(part, path)
    version.unlink(missing_ok=True)


def _fetch_rest(client: httpx.Client, url: str, part: Path, version: Path, report: Report) -> None:
    """If-Range makes the server send it all again if the file has changed since the part was fetched."""
    done, known = part.stat().st_size, version.read_text() if version.exists() else ""
    headers = {"Range": f"bytes={done}-", "If-Range": known} if done and known else {}
    with client.stream("GET", url, headers=headers) as response:
        status, sent = response.status_code, response.headers.get("Content-Range", "")
        if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and sent == f"bytes */{done}":
            return
        is_rest = status == HTTPStatus.PARTIAL_CONTENT and sent.startswith(f"bytes {done}-")
        if status in (HTTPStatus.PARTIAL_CONTENT, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE) and not is_rest:
            version.unlink(missing_ok=True)
            raise _Interrupted("the server sent another part than was asked for")
        if status in _PASSING or response.is_server_error:
            raise _Interrupted(f"the server answered {status}")
        if not response.is_success:
            raise InputError(
                f"{url} answered {status} {response.reason_phrase}. If the file has moved, correct the address in a "
                f"catalogue entry of your own. {_BY_HAND}"
            )
        if not is_rest:
            done, tag = 0, response.headers.get("ETag", "W/")  # a weak tag doesn't vouch for the bytes
            part.write_bytes(b"")
            version.write_text(response.headers.get("Last-Modified", "") if tag.startswith("W/") else tag)
        rest = int(response.headers.get("Content-Length", 0))
        if rest > (free := shutil.disk_usage(part.parent).free):
            raise InputError(
                f"{url} needs {in_bytes(rest)}, but only {in_bytes(free)} of the disk is free. Free some room, and "
                "start the installation again."
            )
        whole = sent.rpartition("/")[2] if is_rest else ""
        total, shown = int(whole) if whole.isdecimal() else rest and done + rest, -1
        with part.open("ab") as file:
            for block in response.iter_raw():
                done += file.write(block)
                if done >> 20 != shown:
                    shown = done >> 20
                    report(Progress(STAGE, shown, total >> 20, "MiB"))
        if done < total:
            raise _Interrupted("the server sent only a part")
