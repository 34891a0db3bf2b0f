"""An installation as steps, of one chromosome each. All are safe to repeat."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from genofill.catalogue.companions import gives_sex, maps_in, read_families
from genofill.catalogue.download import download
from genofill.catalogue.entries import Entry, file_name, find_entry, is_url
from genofill.catalogue.plan import built_chromosomes, located, plan_of
from genofill.catalogue.spec import InstallJob
from genofill.spec import InputFile, Step
from genofill.training import train
from genofill.training.build import ensure_panel, own_folder
from genofill.training.genetic_map import read_maps
from genofill.training.spec import TrainJob, TrainOptions, TrainResult
from genofill_core.errors import InputError
from genofill_core.genome.chromosomes import key
from genofill_core.models.registry import DEFAULT_ARCHITECTURE
from genofill_core.progress import Progress, Report
from models_store.files import replace_file, sha256_of
from models_store.manifests import Origin
from models_store.panels import open_panel

STAGE = "install"


def prepare(job: InstallJob, report: Report) -> list[Step]:
    """Each chromosome is a wave of its own, so that the disk holds only one download at a time."""
    plan = plan_of(job.options, job.panels_dir, job.source)
    if absent := [file.address for file in plan.files if not is_url(file.address) and not Path(file.address).is_file()]:
        raise InputError(
            f"There is no file {absent[0]}{f', and {len(absent) - 1} more are absent' if absent[1:] else ''}. "
            "`genofill panels install --dry-run` lists the files and their addresses. Fetch them, or choose fewer "
            "chromosomes."
        )
    for sentence in plan.sentences():
        report(Progress(STAGE, message=sentence))
    return [
        Step(
            name=name, stage=STAGE, wave=wave, weight=plan.entry.share_of(name) * (1 if name in plan.to_build else 0.01)
        )
        for wave, name in enumerate(plan.chromosomes, 1)
    ]


def run_step(job: InstallJob, step: Step, report: Report) -> None:
    entry, name = find_entry(job.panels_dir, job.options.catalogue), job.options.panel
    options = TrainOptions(
        panel=name,
        species=entry.species,
        build=entry.build,
        architecture=DEFAULT_ARCHITECTURE,
        missing_rate=job.options.missing_rate,
    )
    with _lock(job), own_folder(_downloads(job) / ".scratch") as scratch:
        training = TrainJob(options=options, panels_dir=job.panels_dir, work_dir=scratch)
        if key(step.name) not in built_chromosomes(entry, job.panels_dir, name):
            _build(job, entry, step.name, training, report)
        _forget(job, [entry.reference_of(step.name)])
        stored = next(one for one in open_panel(job.panels_dir, name).chromosomes if key(one) == key(step.name))
        training.options = options.model_copy(update={"region": stored})
        trained = train(training, _between(50, 100, report))
    replace_file(job.work_dir / f"installed-{step.name}.json", trained.model_dump_json().encode())


def finish(job: InstallJob, report: Report) -> TrainResult:
    with _lock(job), suppress(FileNotFoundError):
        entry = find_entry(job.panels_dir, job.options.catalogue)
        _forget(job, [address for one in entry.chromosomes for address in entry.addresses_of(one)[:-1]])
        if not any(_downloads(job).iterdir()):  # another installation may have left a part
            _downloads(job).rmdir()
    results = [TrainResult.model_validate_json(one.read_bytes()) for one in sorted(job.work_dir.glob("installed-*"))]
    return TrainResult(
        panel=job.options.panel,
        model_ids=[one for result in results for one in result.model_ids],
        n_trained=sum(result.n_trained for result in results),
        is_new=any(result.is_new for result in results),
    )


def _build(job: InstallJob, entry: Entry, chromosome: str, training: TrainJob, report: Report) -> None:
    checksums = {}

    def fetched(address: str) -> Path:
        where = located(address, job.source)
        path = _downloads(job) / file_name(address) if is_url(where) else Path(where)
        if is_url(where):
            download(where, path, _between(0, 25, report))
        found = checksums[path.name] = sha256_of(path)
        if entry.sha256.get(path.name, found) != found:
            _forget(job, [address])
            raise InputError(f"{where} has the SHA-256 {found}, which is not the one in the entry. Check both.")
        return path

    @contextmanager
    def reading(address: str) -> Iterator[Path]:
        """A download that proves unsound goes, or every later try would meet it again."""
        path = fetched(address)
        try:
            yield path
        except InputError:
            _forget(job, [address])
            raise

    sheets, families, maps = [], {}, []
    if entry.samples:
        with reading(entry.samples) as path:
            families = read_families(path)
            if not key(chromosome).isdecimal() and gives_sex(path):
                sheets = [InputFile(path=path, name=path.name)]
    if address := entry.maps_of(chromosome):
        with reading(address) as path:
            maps = maps_in(path, chromosome, training.work_dir)
            read_maps(maps)
    with reading(entry.reference_of(chromosome)) as path:
        given = {
            "inputs": [InputFile(path=path, name=path.name), *sheets],
            "genetic_maps": maps,
            "families": families,
            "origin": Origin(entry=entry.name, credit=entry.credit, public=entry.public, files=checksums),
        }
        _, names = ensure_panel(training.model_copy(update=given), _between(25, 50, report))
        if key(chromosome) not in map(key, names):
            raise InputError(f"{path.name} holds chromosome {names[0]}, and not {chromosome}. Check the entry.")


def _between(first: float, last: float, report: Report) -> Report:
    """Put a stage's own progress between these percents of the step's."""

    def scaled(progress: Progress) -> None:
        share = progress.done / progress.total if progress.total else 0
        report(Progress(progress.stage, first + (last - first) * share, 100, "%", progress.message))

    return scaled


def _downloads(job: InstallJob) -> Path:
    """They outlast the job, so that one that was stopped loses nothing."""
    return job.panels_dir / ".downloads" / f"{job.options.panel}@{job.options.catalogue}"


def _lock(job: InstallJob) -> FileLock:
    return FileLock(job.panels_dir / ".locks" / f".installing-{job.options.panel}")


def _forget(job: InstallJob, addresses: list[str]) -> None:
    """Delete our own copies. Files that the user gave are never touched."""
    for address in addresses:
        (_downloads(job) / file_name(address)).unlink(missing_ok=True)
