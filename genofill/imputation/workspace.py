"""A job's work folder, through which its steps hand on their results.

prepared/            the cohort, the plan and QC's findings
CHUNK.first         the first pass: a matrix of phasings, or with no panel of dosages
CHUNK.edges         what the neighbours need to keep the phase continuous
CHUNK.KIND          its share of one of the result's files
CHUNK.sums          those files' indexes, and the sums behind quality.json
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill.imputation.plan import Chunk, Plan
from genofill.quality import Quality
from genofill.spec import SELF_PANEL, ImputeJob
from genofill_core.data.cohort import Cohort, CohortChromosome
from genofill_core.data.reference import Reference
from genofill_core.genome.regions import Region, parse_region
from models_store.panels import Panel, open_panel

Samples = slice | NDArray[np.intp]

BATCH_SAMPLES, BATCH_PAIRS = 1024, 1 << 25
_MOST_OPEN = 8  # jobs whose steps a worker can interleave
GROUP_CALLS, FEWEST_IN_GROUP, MOST_IN_GROUP = 1 << 23, 512, 4096
PLAN_FILE, CHECKED_FILE, SITE_CHECKS_FILE = "plan.json", "checked.json", "site-checks.arrow"


@dataclass(eq=False)
class Workspace:
    job: ImputeJob
    exchanged: dict[int, NDArray[np.bool_]] = field(default_factory=dict)  # by chunk: see first_pass.py
    written: list[Path] = field(default_factory=list)  # by the present step
    checked: Quality | None = None  # QC's findings, while the job is planned

    @property
    def prepared(self) -> Path:
        return self.job.work_dir / "prepared"

    def save(self) -> None:
        assert self.checked is not None
        (self.prepared / CHECKED_FILE).write_bytes(self.checked.model_dump_json().encode())
        (self.prepared / PLAN_FILE).write_bytes(self.plan.model_dump_json().encode())

    def read_checked(self) -> Quality:
        return Quality.model_validate_json((self.prepared / CHECKED_FILE).read_bytes())

    @property
    def region(self) -> Region | None:
        return parse_region(self.job.options.region) if self.job.options.region else None

    @cached_property
    def plan(self) -> Plan:
        return Plan.model_validate_json((self.prepared / PLAN_FILE).read_bytes())

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort.open(self.prepared)

    @cached_property
    def panel(self) -> Panel | None:
        name = self.job.options.panel
        return None if name == SELF_PANEL else open_panel(self.job.panels_dir, name)

    @cached_property
    def site_checks(self) -> pl.DataFrame:
        """QC's figures for the typed sites of every chromosome, in the cohort's order."""
        return pl.read_ipc((self.prepared / SITE_CHECKS_FILE).read_bytes())

    @cached_property
    def failed_filters(self) -> list[str]:
        """The names in the FILTER column of the sites that pass through."""
        columns = (one.passed.variants["filter"] for one in self.cohort.chromosomes if len(one.passed.variants))
        texts = {text for column in columns for text in column.drop_nulls().unique()}
        return sorted({name for text in texts for name in text.split(";")} - {"PASS"})

    @cached_property
    def is_pure(self) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.cohort.samples)), self.plan.pure_lines)

    def call_rates(self, chromosome: int) -> NDArray[np.float64]:
        """Of its typed sites."""
        own = self.cohort.chromosomes[chromosome]
        return self.site_checks["call_rate"].slice(own.first_stored_row, len(own.typed)).fill_null(0).to_numpy()

    def reference(self, chromosome: CohortChromosome) -> Reference | None:
        if chromosome.panel_name is None:
            return None
        return self.panel.reference(chromosome.panel_name) if self.panel else chromosome.own_reference()

    def batches(self, n_rows: int) -> list[slice]:
        """The samples that are imputed together. No result depends on them."""
        n_samples = len(self.cohort.samples)
        edges = (
            np.linspace(0, n_samples, -(-n_samples // min(BATCH_SAMPLES, BATCH_PAIRS // n_rows)) + 1)
            .astype(int)
            .tolist()
        )
        return [slice(*pair) for pair in pairwise(edges)]

    def groups(self, n_sites: int) -> list[NDArray[np.intp]]:
        """The samples that are phased together, and so learn from each other. Their names decide, not their order."""
        names = self.cohort.samples
        most = int(np.clip(GROUP_CALLS // max(1, n_sites), FEWEST_IN_GROUP, MOST_IN_GROUP))
        by_name = np.array(sorted(range(len(names)), key=names.__getitem__))
        return [np.sort(group) for group in np.array_split(by_name, -(-len(names) // most))]

    def path(self, chunk: Chunk, kind: str) -> Path:
        return self.job.work_dir / f"{chunk.index}.{kind}"

    def publish(self, draft: Path, chunk: Chunk, kind: str) -> None:
        self.written.append(draft.replace(self.path(chunk, kind)))

    @contextmanager
    def publishing(self, chunk: Chunk, kind: str) -> Iterator[BinaryIO]:
        """Write under a name of our own and then rename, because two workers may run one step at once."""
        draft = self.job.work_dir / f".draft-{uuid.uuid4().hex}"
        try:
            with draft.open("wb") as file:
                yield file
            self.publish(draft, chunk, kind)
        finally:
            draft.unlink(missing_ok=True)


_open: dict[Path, Workspace] = {}  # the most recently used is last


def open_workspace(job: ImputeJob, afresh: bool = False) -> Workspace:
    """What a job's steps all read is kept for the next one, or each step's time would grow with the job."""
    kept = _open.pop(job.work_dir, None)
    work = _open[job.work_dir] = kept if kept and not afresh else Workspace(job)
    work.job, work.written = job, []  # each attempt has an `out_dir` of its own
    for age, folder in enumerate(list(_open)[-2::-1], 1):
        vars(_open[folder]).pop("panel", None)  # it holds a chromosome's sites, and is quick to open again
        if age >= _MOST_OPEN or not folder.exists():
            del _open[folder]
    return work


def typed_within(chromosome: CohortChromosome, rows: range) -> range:
    """Return which of the chromosome's typed sites lie in these panel rows."""
    return range(*np.searchsorted(chromosome.rows, [rows.start, rows.stop]).tolist())
