"""genofill.impute"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from pydantic import Field, ValidationError

from genofill.imputation.steps import run
from genofill.library.dosages import DosageMatrix, read_dosages
from genofill.library.keywords import Common, keywords_of
from genofill.paths import Location
from genofill.quality import QUALITY_FILE, REPORT_FILE, Quality
from genofill.spec import ImputeJob, ImputeOptions, InputFile
from genofill_core.errors import InputError
from models_store.panels import panels_dir_in

_CHECKS_FOLDER = "qc"
_GENOTYPE_SUFFIXES = (".vcf.gz", ".bcf", ".pgen")


@dataclass(frozen=True)
class ImputeResult:
    folder: Path
    quality: Quality = field(repr=False)

    @classmethod
    def open(cls, folder: Location) -> Self:
        """Open an earlier result, or one that was downloaded from a server."""
        if (quality := _quality_in(Path(folder))) is None:
            raise InputError(f"{folder} holds no result: its {QUALITY_FILE} is missing or damaged.")
        return cls(Path(folder).resolve(), quality)

    @property
    def files(self) -> list[Path]:
        return [self.folder / name for name in [*(file.name for file in self.quality.files), QUALITY_FILE, REPORT_FILE]]

    @property
    def genotypes(self) -> list[Path]:
        """The VCF, BCF or pgen file, or one for each chromosome."""
        return [path for path in self.files if path.name.endswith(_GENOTYPE_SUFFIXES)]

    @property
    def report(self) -> Path:
        return self.folder / REPORT_FILE

    def dosages(self, region: str | None = None) -> DosageMatrix:
        """Read a region, such as "20" or "20:1000000-2000000", or else everything, into memory."""
        if self.quality.outcome != "imputed":
            raise InputError(f"{self.folder} holds the findings of the quality checks, and no genotypes.")
        if self.open(self.folder).quality.files != self.quality.files:
            raise InputError(f"A later result has replaced this one in {self.folder}. Give each its own `out`.")
        return read_dosages(self.genotypes, self.quality, region)


class _Keywords(Common, ImputeOptions):
    out: Location = Field(description="The folder for the result. A result that is already there is replaced.")


@keywords_of(_Keywords)
def impute(files: list[Path], options: _Keywords) -> ImputeResult:
    """Impute one file or several in this process, without a server."""
    if not files:
        raise InputError("Name at least one file to impute.")
    out = Path(options.out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        # The work goes beside the result, because it can be more than /tmp holds.
        with TemporaryDirectory(prefix=".genofill-", dir=out) as scratch:
            job = ImputeJob(
                inputs=[InputFile(path=path.resolve(), name=str(path)) for path in files],
                options=options.only(ImputeOptions),
                panels_dir=panels_dir_in(options.data_folder),
                work_dir=Path(scratch, "work").resolve(),
                out_dir=Path(scratch, "out").resolve(),
            )
            try:
                quality = run(job, options.progress)
            except InputError as error:
                if not (job.out_dir / QUALITY_FILE).exists():
                    raise
                raise InputError(f"{error}\nThe findings are in {_deliver(job, out) / REPORT_FILE}.") from None
            return ImputeResult(_deliver(job, out).resolve(), quality)
    except OSError as error:
        raise InputError(f"{error.filename or out}: {error.strerror or error}.") from None


def _deliver(job: ImputeJob, out: Path) -> Path:
    """Move the result into place. Findings alone never replace imputed genotypes."""
    new, old = _quality_in(job.out_dir), _quality_in(out)
    if new and old and old.outcome == "imputed" and new.outcome != "imputed":
        (out / _CHECKS_FOLDER).mkdir(exist_ok=True)
        return _deliver(job, out / _CHECKS_FOLDER)
    inputs = {file.path for file in job.inputs}
    if overwritten := [path.name for path in job.out_dir.iterdir() if (out / path.name).resolve() in inputs]:
        raise InputError(f"The result would overwrite the input {out / overwritten[0]}. Choose another folder for it.")
    for path in (out / Path(file.name).name for file in (old.files if old else [])):
        if path.resolve() not in inputs:
            path.unlink(missing_ok=True)
    for path in job.out_dir.iterdir():
        path.replace(out / path.name)
    return out


def _quality_in(folder: Path) -> Quality | None:
    with suppress(FileNotFoundError, ValidationError):
        return Quality.model_validate_json((folder / QUALITY_FILE).read_bytes())
    return None
