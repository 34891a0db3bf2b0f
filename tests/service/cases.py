"""A small simulated lab, and ways to look into its server."""

import gzip
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from sqlalchemy import select

from genofill.imputation import steps
from genofill.spec import ImputeJob, ImputeOptions, InputFile
from genofill.training import train
from genofill.training.spec import TrainJob, TrainOptions
from jobs_store import audit, panel_access
from jobs_store.tables import tasks
from tests.service.servers import until
from tests.simulate import simulate, write_vcf

PANEL = "sim"
CHROMOSOMES = 6  # each is a step of its own
API = "/api/v1"


def records(vcf):
    return [line for line in gzip.decompress(vcf).splitlines() if not line.startswith(b"##")]


@dataclass(frozen=True)
class Case:
    reference: Path
    panels_dir: Path
    small: Path  # one chromosome
    large: Path  # all of them
    expected: dict  # for each upload, the records that the library gives without a server

    def install(self, server):
        shutil.copytree(self.panels_dir / PANEL, server.store.files.panels / PANEL)
        with server.store.write() as db:
            panel_access.share(server.store, db, audit.SERVER, PANEL, None)
        return server

    def check(self, server, job_id, upload):
        """The job ends once, with the right result."""
        job = server.wait(job_id)
        assert records(server.download(job_id)) == self.expected[upload]
        assert [line for line in server.job_log(job_id) if line.startswith("The job ")] == ["The job succeeded."]
        return job

    def run(self, server, upload=None, **fields):
        upload = upload or self.small
        return self.check(server, server.submit(upload, panel=PANEL, **fields), upload)


def make_case(folder):
    pairs = [simulate(70, 250, seed=number, chromosome=str(number + 1)).split(10) for number in range(CHROMOSOMES)]
    reference = write_vcf(folder / "reference.vcf.gz", *(whole for whole, _ in pairs))
    arrays = [targets.array() for _, targets in pairs]
    small, large = write_vcf(folder / "small.vcf.gz", arrays[0]), write_vcf(folder / "large.vcf.gz", *arrays)
    panels_dir = folder / "panels"
    options = TrainOptions(panel=PANEL, architecture="mosaic", missing_rate="0.5-0.8")
    inputs = [InputFile(path=reference, name=reference.name)]
    train(TrainJob(inputs=inputs, options=options, panels_dir=panels_dir, work_dir=_new(folder / "training")))
    expected = {}
    for upload in (small, large):
        job = ImputeJob(
            inputs=[InputFile(path=upload, name=upload.name)],
            options=ImputeOptions(panel=PANEL),
            panels_dir=panels_dir,
            work_dir=_new(folder / f"work-{upload.name}"),
            out_dir=_new(folder / f"out-{upload.name}"),
        )
        steps.run(job)
        expected[upload] = records((job.out_dir / "imputed.vcf.gz").read_bytes())
    return Case(reference, panels_dir, small, large, expected)


def _new(folder):
    folder.mkdir()
    return folder


def child_of(process):
    """The process in which a worker, or a server's embedded worker, runs its tasks."""

    def find():
        try:
            return next((one for one in process.descendants() if "worker.child_main" in one.cmdline()), None)
        except psutil.NoSuchProcess:
            return None

    return until(find)


def hold_midway(server, case, worker, **fields):
    """Start the large job and freeze its child, with some steps done and one leased. Return the job and the child."""
    child = child_of(worker)
    child.suspend()
    job_id = server.submit(case.large, panel=PANEL, **fields)

    def advance():
        with server.tasks_held() as db:  # while we hold this, the worker can't get past one task
            states = db.scalars(select(tasks.c.state).filter_by(job_id=job_id, kind="step")).all()
            if "done" in states and "leased" in states:
                return True
            child.resume()
            time.sleep(0.05)
            child.suspend()
        return False

    until(advance, pause=0.12)
    return job_id, child


def starts(server, job_id):
    """Return (task, worker) for each time that a task was started."""
    lines = [line.split() for line in server.job_log(job_id) if line.startswith("Started ")]
    return [(words[1], words[3]) for words in lines]


def files_of(server, job_id):
    folder = server.data_dir / "jobs" / job_id
    return sorted(path.name for path in folder.iterdir()) if folder.exists() else None
