"""Time every feature through every interface that offers it, on a small input and on ten times as much."""

import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import httpx
from genofill_client import Client, GenofillError
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import Page
from sqlalchemy import delete, insert, select

from app.cli.local_server import GENOFILL, local_server, run_job
from benchmarks import browser, tools
from benchmarks.feature_inputs import Inputs, write_inputs
from benchmarks.results import FeatureResult, Measured
from benchmarks.simulate import Size
from genofill.quality import QUALITY_FILE, REPORT_FILE, Quality
from genofill.report import write_report
from genofill_core.errors import InputError
from jobs_store.store import open_store
from jobs_store.tables import jobs

SIZE = Size(reference=1000, targets=2000, bases=2_000_000, seed=2)
_NEURAL_REGION = "20:1-200000"  # STICI and SCDA are trained briefly, and only here: this measures time, not accuracy
_TABLE = {"table_coding": "0,1,2", "table_missing": "NA"}
_USER = "bench"
_COMMAND_LINE, _HTTP, _CLIENT, _BROWSER = "command line", "HTTP", "client", "browser"

# Each feature's files, and its options beside the panel.
JOBS: dict[str, tuple[str, dict[str, str]]] = {
    "mosaic, vcf.gz to vcf.gz": ("array.vcf.gz", {"architecture": "mosaic"}),
    "QC alone": ("array.vcf.gz", {"mode": "qc"}),
    "Read VCF, QC": ("array.vcf", {"mode": "qc"}),
    "Read BCF, QC": ("array.bcf", {"mode": "qc"}),
    "Read PLINK 1, QC": ("plink1.*", {"mode": "qc"}),
    "Read PLINK 2, QC": ("plink2.*", {"mode": "qc"}),
    "Read a zip, QC": ("plink.zip", {"mode": "qc"}),
    "Read HapMap, QC": ("array.hmp.txt", {"mode": "qc"}),
    "Read 23andMe, QC": ("23andme.txt", {"mode": "qc"}),
    "Read AncestryDNA, QC": ("ancestry.txt", {"mode": "qc"}),
    "Read and write a table": ("table.tsv", _TABLE),
    "Write GP and HDS": ("array.vcf.gz", {"fields": "GT,DS,GP,HDS"}),
    "Write BCF": ("array.vcf.gz", {"output_format": "bcf"}),
    "Write PLINK 2": ("array.vcf.gz", {"output_format": "pgen"}),
    "Phasing": ("unphased.vcf.gz", {}),
    "panel=self": ("gaps.vcf.gz", {"panel": "self"}),
    "STICI, 200 kb": ("array.vcf.gz", {"panel": "neural", "architecture": "stici", "region": _NEURAL_REGION}),
    "SCDA, 200 kb": ("array.vcf.gz", {"panel": "neural", "architecture": "scda", "region": _NEURAL_REGION}),
}

Action = Callable[[], tools.Run | float]


def _timed(action: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - started


def _measured(action: Action) -> Measured:
    try:
        run = action()
    except (tools.ToolFailed, InputError, GenofillError, BrowserError) as error:
        return Measured(failure=str(error))
    return Measured(seconds=[run]) if isinstance(run, float) else Measured(seconds=[run.seconds], peak_mb=run.peak_mb)


def time_features(work: Path, wanted: Callable[[str], bool], size: Size = SIZE) -> Iterator[FeatureResult]:
    """Each figure is one run, after one untimed job has warmed the server for that feature."""
    folder = work / "features" / "-".join(map(str, size))
    folder.mkdir(parents=True, exist_ok=True)
    sizes, data_dir = write_inputs(folder, size), folder / "data"
    _train(sizes[1], data_dir, neural=any(wanted(name) for name, (_, options) in JOBS.items() if "region" in options))

    started = time.perf_counter()
    with local_server(data_dir, _USER, ["--admin"]) as http:
        if wanted("Start-up"):
            yield FeatureResult(
                feature="Start-up", interface=_HTTP, small=Measured(seconds=[time.perf_counter() - started])
            )
        url, token = str(http.base_url).rstrip("/"), http.headers["Authorization"].split()[1]
        link = [*GENOFILL, "token", "link", _USER, "--url", url, "--data-dir", data_dir]
        with (
            Client(url, token, progress=False) as client,
            browser.signed_in_page(url, subprocess.check_output(link, text=True).strip()) as page,
        ):
            bench = _Bench(data_dir, folder / "out", sizes, http, client, page)
            for feature, interface, actions in bench.plan():
                if wanted(feature):
                    small, *large = map(_measured, actions)
                    yield FeatureResult(
                        feature=feature, interface=interface, small=small, large=next(iter(large), None)
                    )


def _train(inputs: Inputs, data_dir: Path, neural: bool) -> None:
    """A repeated command finds its models, and ends at once."""
    train = [
        *GENOFILL,
        "train",
        *inputs.files("reference.vcf.gz"),
        "--data-dir",
        data_dir,
        "--missing-rate",
        "0.9-0.97",
    ]
    tools.measure([*train, "--panel", "features", "--architecture", "mosaic"])
    for architecture in ("stici", "scda") if neural else ():
        brief = ["--region", _NEURAL_REGION, "--minutes", "0.3"]
        tools.measure([*train, "--panel", "neural", "--architecture", architecture, *brief])


@dataclass
class _Bench:
    data_dir: Path
    out: Path
    sizes: Sequence[Inputs]
    http: httpx.Client
    client: Client
    page: Page
    warmed: Mapping[str, str] | None = None

    def plan(self) -> Iterator[tuple[str, str, list[Action]]]:
        ways = {
            _COMMAND_LINE: self._by_command,
            _HTTP: self._by_http,
            _CLIENT: self._by_client,
            _BROWSER: self._by_page,
        }
        for feature, (pattern, options) in JOBS.items():
            fields = {"panel": "features", **options}
            for interface, way in ways.items():
                yield feature, interface, [partial(way, inputs.files(pattern), fields) for inputs in self.sizes]
        for interface in (_COMMAND_LINE, _HTTP, _BROWSER):
            yield (
                "Training mosaic, one bin",
                interface,
                [partial(self._train, inputs, interface) for inputs in self.sizes],
            )
        yield "Evaluation", _COMMAND_LINE, [partial(self._evaluate, inputs) for inputs in self.sizes]
        for feature, interface in [("Making the report", _COMMAND_LINE), ("Opening the report", _BROWSER)]:
            yield feature, interface, [partial(self._report, inputs, interface) for inputs in self.sizes]
        for interface in (_HTTP, _CLIENT, _BROWSER):
            yield (
                "Job list, 1,000 and 10,000 jobs",
                interface,
                [partial(self._list, n, interface) for n in (1000, 10_000)],
            )
        client_command = Path(sys.executable).with_name("genofill-client")
        for interface, command in {_COMMAND_LINE: GENOFILL, _CLIENT: [client_command]}.items():
            yield "--help", interface, [partial(tools.measure, [*command, "--help"])]

    def _by_command(self, files: list[Path], options: dict[str, str]) -> tools.Run:
        if self.warmed is not options:  # this compiles the kernels for the command line too
            self._by_http(files, options)
            self.warmed = options
        return tools.impute_cold(files, options, self.data_dir, self.out)

    def _by_http(self, files: list[Path], options: dict[str, str]) -> float:
        return tools.impute_warm(self.http, files, options, self.out)

    def _by_client(self, files: list[Path], options: dict[str, str]) -> float:
        shutil.rmtree(self.out, ignore_errors=True)
        seconds = _timed(self.client.impute, files, out=self.out, **options)
        self._delete_jobs()
        return seconds

    def _by_page(self, files: list[Path], options: dict[str, str]) -> float:
        browser.fill_job_form(self.page, files, options)
        seconds = _timed(browser.submit, self.page, downloads=options.get("mode") != "qc")
        self._delete_jobs()
        return seconds

    def _delete_jobs(self) -> None:
        self.page.goto("about:blank")  # an open page would go on asking for its job
        for job in list(self.client.jobs()):
            self.client.delete(job.id)

    def _train(self, inputs: Inputs, interface: str) -> tools.Run | float:
        (reference,) = inputs.files("reference.vcf.gz")
        options = {"panel": "trained", "architecture": "mosaic", "missing_rate": "0.9-0.97"}
        shutil.rmtree(self.data_dir / "panels" / "trained", ignore_errors=True)
        if interface == _COMMAND_LINE:
            return tools.measure([*GENOFILL, "train", reference, *tools.as_flags(options), "--data-dir", self.data_dir])
        if interface == _HTTP:
            return _timed(run_job, self.http, [reference], options, "/api/v1/admin/training")
        browser.fill_training_form(self.page, reference, options)
        return _timed(browser.submit, self.page, downloads=False)

    def _result(self, inputs: Inputs) -> Path:
        folder = inputs.folder.with_name(f"{inputs.folder.name}-result")
        if not (folder / QUALITY_FILE).exists():
            tools.impute_cold(inputs.files("array.vcf.gz"), {"panel": "features"}, self.data_dir, folder)
        return folder

    def _evaluate(self, inputs: Inputs) -> tools.Run:
        files = ["--truth", *inputs.files("truth.vcf.gz"), "--upload", *inputs.files("array.vcf.gz")]
        result = self._result(inputs) / "imputed.vcf.gz"
        return tools.measure([*GENOFILL, "evaluate", "score", result, *files, "--data-dir", self.data_dir])

    def _report(self, inputs: Inputs, interface: str) -> float:
        """Every job makes the report, so its share is timed in this process."""
        folder = self._result(inputs).resolve()
        if interface == _BROWSER:
            return _timed(self.page.goto, (folder / REPORT_FILE).as_uri())
        return _timed(
            write_report, Quality.model_validate_json((folder / QUALITY_FILE).read_bytes()), folder / REPORT_FILE
        )

    def _list(self, count: int, interface: str) -> float:
        """Show the first page. The jobs are copies of one that really ran."""
        real = run_job(self.http, self.sizes[0].files("array.vcf.gz"), {"panel": "features", "mode": "qc"})
        store = open_store(self.data_dir)
        with store.write() as db:
            row = db.execute(select(jobs).where(jobs.c.id == real["id"])).one()._asdict()
            db.execute(insert(jobs), [row | {"id": uuid.uuid4().hex[:16], "name": "copy"} for _ in range(count - 1)])
        try:
            if interface == _HTTP:
                return _timed(lambda: self.http.get("/api/v1/jobs").raise_for_status())
            if interface == _CLIENT:
                return _timed(lambda: list(islice(self.client.jobs(), 50)))
            return _timed(browser.open_job_list, self.page)
        finally:
            with store.write() as db:
                db.execute(delete(jobs).where(jobs.c.name == "copy"))
