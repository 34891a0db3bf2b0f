"""The Python API."""

import hashlib
import os
import secrets
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, Self, Unpack, cast
from urllib.parse import quote

from genofill_client.connection import Connection
from genofill_client.download import QUALITY_FILE, download_files, earlier_files, holds_genotypes, sha256_of
from genofill_client.errors import ChecksumError, JobCancelled, JobFailed, UsageError
from genofill_client.progress_bar import ProgressBar
from genofill_client.records import Job, OpenUpload, Options, Panel, Progress, Result, State, Watcher
from genofill_client.settings import find_login
from genofill_client.upload import TUS, Upload

AnyPath = str | os.PathLike[str]
Files = AnyPath | Iterable[AnyPath]


class Client:
    """Talks to one server as one user.

    `url` and `token` default to GENOFILL_URL and GENOFILL_TOKEN, then to what `genofill-client login` saved.
    `progress` is True for a bar where stderr is a terminal, False for none, or a function of your own.
    `patience` is how many seconds to keep trying a server that has stopped answering.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        progress: bool | Watcher = True,
        patience: float = 600,
    ) -> None:
        self._bar = ProgressBar(enabled=progress is True)
        self._watcher = progress if callable(progress) else self._bar.show
        self._connection = Connection(*find_login(url, token), patience, self._watcher)
        self.url = self._connection.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.http.close()

    def impute(
        self, files: Files, *, panel: str, out: AnyPath, force: bool = False, **options: Unpack[Options]
    ) -> Result:
        """Upload, wait, and download into `out`, verifying checksums both ways. Raises JobFailed if the job fails."""
        paths = _as_paths(files)
        prepare_folder(out, force)
        job = self.submit(paths, panel=panel, **options)
        return self.attach(job.id, out=out, force=force, uploaded=paths)

    def submit(self, files: Files, *, panel: str, **options: Unpack[Options]) -> Job:
        """Upload and queue a job, without waiting for it."""
        form = {"panel": panel} | _given(options)
        uploads = [Upload(self._connection, path, repr((form, i))) for i, path in enumerate(_as_paths(files))]
        self._request("POST", "/jobs/check", data=form)  # hear of a mistake before a long upload
        with self._bar:
            form["uploads"] = [upload.send() for upload in uploads]
        key = hashlib.sha256(repr(form).encode()).hexdigest()  # a repeated request then makes no second job
        job = Job.from_json(self._request("POST", "/jobs", data=form, headers={"Idempotency-Key": key}))
        for upload in uploads:
            upload.forget()
        return job

    def rerun(self, job_id: str, *, panel: str | None = None, **options: Unpack[Options]) -> Job:
        """Queue a job with an earlier one's files, which stay on the server. Only the options that you give change."""
        body = {"options": _given(options) | ({"panel": panel} if panel else {})}
        key = {"Idempotency-Key": secrets.token_hex()}
        return Job.from_json(self._request("POST", _job_path(job_id) + "/rerun", json=body, headers=key))

    def attach(self, job_id: str, *, out: AnyPath, force: bool = False, uploaded: Iterable[AnyPath] = ()) -> Result:
        """Wait for a job and download its files, which for a job that failed QC are its findings.

        The files in `uploaded` are checked against those that the job read.
        """
        job = self.wait(job_id)
        if job.state == "cancelled":
            raise JobCancelled(f"Job {job.id} was cancelled.", job)
        quality = self.quality(job.id) if any(file.name == QUALITY_FILE for file in job.files) else {}
        if job.state == "succeeded":
            _verify_inputs(_as_paths(uploaded), job, quality)
        folder = Path(out)
        if quality.get("outcome") != "imputed" and holds_genotypes(folder):
            folder /= "qc"  # findings alone never replace imputed genotypes
        with self._bar:
            paths = download_files(self._connection, job, folder, force)
        if job.state == "failed":
            findings = f" The findings are in {paths['report.html']}." if "report.html" in paths else ""
            raise JobFailed(f"{job.error}{findings}", job)
        return Result(job, paths, quality)

    def wait(self, job_id: str) -> Job:
        """Return the job once it has ended, in whatever state."""
        with self._bar:
            while True:
                job = Job.from_json(self._connection.json("GET", _job_path(job_id), params={"wait": 1}))
                if job.ended:
                    return job
                self._watcher(describe(job))

    def job(self, job_id: str) -> Job:
        return Job.from_json(self._request("GET", _job_path(job_id)))

    def jobs(self, state: State | None = None, search: str = "") -> Iterator[Job]:
        """Your jobs, newest first. Each word of `search` must be a part of a job's name, panel or id."""
        seen: set[str] = set()  # a job that arrives meanwhile shifts the pages
        for number in count(1):
            query = {"page": number, "per_page": 200, "search": search} | ({"state": state} if state else {})
            page = self._request("GET", "/jobs", params=query)
            yield from (Job.from_json(item) for item in page["items"] if item["id"] not in seen)
            seen.update(item["id"] for item in page["items"])
            if number * page["per_page"] >= page["total"]:
                return

    def quality(self, job_id: str) -> dict[str, Any]:
        return cast(dict[str, Any], self._request("GET", _job_path(job_id) + "/quality"))

    def log(self, job_id: str) -> list[str]:
        messages, last = [], 0
        while lines := self._request("GET", _job_path(job_id) + "/log", params={"after": last}):
            messages += [line["message"] for line in lines]
            last = lines[-1]["id"]
        return messages

    def cancel(self, job_id: str) -> Job:
        return Job.from_json(self._request("POST", _job_path(job_id) + "/cancel"))

    def delete(self, job_id: str) -> None:
        """Remove a job and every file of it from the server."""
        self._request("DELETE", _job_path(job_id))

    def panels(self) -> list[Panel]:
        return [Panel.from_json(item) for item in self._request("GET", "/panels")]

    def uploads(self) -> list[OpenUpload]:
        """Your uploads that no job has used. What has arrived of them counts against your quota."""
        return [OpenUpload.from_json(item) for item in self._request("GET", "/uploads")]

    def discard(self, upload_id: str) -> None:
        self._request("DELETE", f"/uploads/{quote(upload_id, safe='')}", headers=TUS)

    def user_name(self) -> str:
        return str(self._request("GET", "/me")["name"])

    def _request(self, method: str, path: str, **arguments: Any) -> Any:
        with self._bar:
            return self._connection.json(method, path, **arguments)


def prepare_folder(out: AnyPath, force: bool) -> None:
    """Fail before the upload, and not after the job, if the result could not go there."""
    Path(out).mkdir(parents=True, exist_ok=True)
    earlier_files(Path(out), force)


def describe(job: Job) -> Progress:
    if job.held_by_quota:
        return Progress("Queued, and held by your limit on jobs at once")
    if job.state == "queued":
        return Progress("Queued" + (f", at place {job.queue_position}" if job.queue_position else ""))
    seconds = job.seconds_left
    left = "" if seconds is None else f", {seconds:.0f} s left" if seconds < 90 else f", {seconds / 60:.0f} min left"
    return Progress(f"Running: {job.stage}{left}", job.progress)


def _given(options: Options) -> dict[str, Any]:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise UsageError(f"There is no option {unknown.pop()!r}. They are: {', '.join(Options.__annotations__)}.")
    return {name: value for name, value in sorted(options.items()) if value is not None}


def _as_paths(files: Files) -> list[Path]:
    return [Path(files)] if isinstance(files, str | os.PathLike) else [Path(file) for file in files]


def _job_path(job_id: str) -> str:
    if not job_id.replace("-", "").isalnum():
        raise UsageError(f"{job_id!r} is not a job's id.")
    return f"/jobs/{job_id}"


def _verify_inputs(paths: list[Path], job: Job, quality: dict[str, Any]) -> None:
    for path in paths:
        if sha256_of(path) not in {record["sha256"] for record in quality["provenance"]["inputs"]}:
            raise ChecksumError(f"{path} is not the file that job {job.id} read. If it has changed, send it again.")
