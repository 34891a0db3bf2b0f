"""Run genofill, Beagle and Minimac4 on a case. Each gets every core, and a panel that was prepared beforehand."""

import gzip
import hashlib
import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

import httpx

from app.cli.local_server import GENOFILL, download, run_job
from benchmarks.cases import Case
from benchmarks.vcf_text import read_lines
from genofill_core.compiled.threads import thread_count
from genofill_core.models.bins import DEFAULT_BINS

BEAGLE_JAR = Path(os.environ.get("BEAGLE_JAR", "/usr/share/beagle/beagle.jar"))
PEERS = ("beagle", "minimac4")


class ToolFailed(Exception):
    """Holds the end of what the tool printed."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float


def measure(command: Sequence[str | Path], env: dict[str, str] | None = None, out: IO[bytes] | None = None) -> Run:
    """GNU time gives the peak, because a child of this process would inherit ours."""
    with NamedTemporaryFile("r") as usage:
        started = time.perf_counter()
        done = subprocess.run(
            ["time", "-f", "%M", "-o", usage.name, *command],
            stdout=out or subprocess.PIPE,
            stderr=subprocess.PIPE if out else subprocess.STDOUT,
            text=True,
            env=os.environ | (env or {}),
        )
        seconds = time.perf_counter() - started
        if done.returncode:
            raise ToolFailed(f"exit status {done.returncode}: {(done.stderr if out else done.stdout).strip()[-400:]}")
        return Run(seconds, int(usage.read()) / 1024)


def installed_peers() -> list[str]:
    needs = {"beagle": ["java", "bref3"], "minimac4": ["minimac4", "bcftools"]}
    found = [peer for peer in PEERS if all(map(shutil.which, needs[peer]))]
    return [peer for peer in found if peer != "beagle" or BEAGLE_JAR.exists()]


def fingerprint(*paths: Path | None) -> str:
    """Names what was prepared from these files, so that it is reused only for the same bytes."""
    digest = hashlib.sha256()
    for path in filter(None, paths):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def peer_applies(peer: str, case: Case) -> bool:
    return peer == "beagle" or (case.reference is not None and case.phased)


def peer_command(peer: str, case: Case, cache: Path, out: Path) -> list[str | Path]:
    """Prepare what the peer needs, and return the command that is timed. It writes out/PEER.vcf.gz."""
    threads, plink_map = thread_count(), out / "plink.map"
    if case.genetic_map:
        points = map(str.split, gzip.decompress(case.genetic_map.read_bytes()).decode().splitlines()[1:])
        plink_map.write_text("".join(f"{chromosome}\t.\t{cm}\t{position}\n" for position, chromosome, cm in points))
    panel = peer_panel(peer, case.reference, cache) if case.reference else None
    if case.reference and panel and not panel.exists():
        build_peer_panel(peer, case.reference, panel)
    if peer == "beagle":
        settings = {"gt": case.target, "out": out / peer, "nthreads": threads, "ref": panel}
        settings["map"] = plink_map if case.genetic_map else None
        return ["java", "-Xmx16g", "-jar", BEAGLE_JAR, *(f"{key}={value}" for key, value in settings.items() if value)]
    assert panel
    target = Path(shutil.copyfile(case.target, out / "target.vcf.gz"))
    measure(["bcftools", "index", "-f", target])
    options = ["-f", "GT,DS", "-O", "vcf.gz", "-t", str(threads), "-o", out / f"{peer}.vcf.gz"]
    return ["minimac4", panel, target, *options, *(["--map", plink_map] if case.genetic_map else [])]


def peer_panel(peer: str, reference: Path, cache: Path) -> Path:
    return cache / f"{fingerprint(reference)}.{'bref3' if peer == 'beagle' else 'msav'}"


def build_peer_panel(peer: str, reference: Path, panel: Path) -> Run:
    panel.parent.mkdir(parents=True, exist_ok=True)
    draft = panel.with_stem("draft")
    if peer == "beagle":
        with draft.open("wb") as file:
            run = measure(["bref3", reference], out=file)
    else:
        run = measure(["minimac4", "--compress-reference", reference, "-o", draft])
    draft.replace(panel)
    return run


def disk_mb(path: Path) -> float:
    """Of a file or a folder, in millions of bytes. A file that has two names counts once."""
    files = [one.stat() for one in [path, *path.rglob("*")] if one.is_file()]
    return sum({one.st_ino: one.st_size for one in files}.values()) / 1e6


def train(case: Case, panel: str, data_dir: Path) -> Run:
    assert case.reference
    genetic_map = ["--map", case.genetic_map] if case.genetic_map else []
    options = ["--panel", panel, "--architecture", "mosaic", "--data-dir", data_dir]
    if case.has_own_reference:  # only time and memory are measured on it, so one bin will do
        rate = 1 - sum(1 for _ in read_lines(case.target)) / sum(1 for _ in read_lines(case.reference))
        options += ["--missing-rate", str(next(bin_ for bin_ in DEFAULT_BINS if bin_.holds(rate)))]
    return measure([*GENOFILL, "train", case.reference, *genetic_map, *options])


def impute_cold(files: Sequence[Path], options: dict[str, str], data_dir: Path, out: Path) -> Run:
    shutil.rmtree(out, ignore_errors=True)
    return measure([*GENOFILL, "impute", *files, *as_flags(options), "--out", out, "--data-dir", data_dir])


def impute_warm(client: httpx.Client, files: Sequence[Path], options: dict[str, str], out: Path) -> float:
    """Return the seconds from the start of the upload until the genotypes and their index have been downloaded."""
    shutil.rmtree(out, ignore_errors=True)
    started = time.perf_counter()
    job = run_job(client, files, options)
    download(client, job, out, prefix="imputed")
    seconds = time.perf_counter() - started
    client.delete(f"/api/v1/jobs/{job['id']}").raise_for_status()
    return seconds


def as_flags(options: dict[str, str]) -> list[str]:
    """Turn the fields of an HTTP request into the command line's options."""
    pairs = ((f"--{name.replace('_', '-')}", value) for name, value in options.items())
    return [word for flag, value in pairs for word in ([flag] if value == "true" else [flag, value])]
