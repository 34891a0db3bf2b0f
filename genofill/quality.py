"""The schema of quality.json. The API imports this, so it loads nothing heavy.

A figure that the data can't define, such as an r2 without variation, is None and never NaN.
"""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

FORMAT_VERSION = 1
QUALITY_FILE = "quality.json"
REPORT_FILE = "report.html"

MAX_GENOME_POINTS = 1000  # plus at most one for each chromosome
FREQUENCY_CELLS = 50
R2_HISTOGRAM_BARS = 20
COMMON_MAF = 0.05
FEW_SAMPLES = 20  # in a smaller cohort, most sites have no R2 only because nobody carries their rare allele


def figure_of(value: float) -> float | None:
    return None if value != value else round(float(value), 5)


def mean_of(total: float, count: float) -> float | None:
    return figure_of(total / count) if count else None


class Finding(BaseModel):
    """Something that the user should know, in plain words."""

    level: Literal["info", "warning", "error"]
    code: str
    message: str


class SiteAction(BaseModel):
    """How many of the upload's sites were treated in one way. excluded.tsv lists them."""

    action: str = Field(description="'repaired', 'excluded' or 'passed through'")
    reason: str
    count: int


class Summary(BaseModel):
    """A site with several ALT alleles counts once for each."""

    samples: int = 0
    chromosomes: list[str] = []
    uploaded_sites: int = 0
    typed_sites: int = Field(0, description="In both the upload and the panel")
    imputed_sites: int = Field(0, description="In the panel alone, before any R2 filter")
    passed_through_sites: int = Field(0, description="In the upload alone, and written unchanged")
    repaired_sites: int = 0
    excluded_sites: int = 0
    filtered_sites: int = Field(0, description="Imputed, but left out by min_r2")
    filtered_typed_sites: int = Field(0, description="Those of them that were typed, in at most half of the samples")
    written_sites: int = 0
    overlap: float | None = Field(None, description="The share of the upload's sites that the panel has")
    call_rate: float | None = Field(None, description="At typed sites")
    filled_genotypes: int = Field(0, description="Missing calls at typed sites that were imputed")
    unfilled_genotypes: int = Field(0, description="Calls that are still missing, at sites that passed through")
    weak_calls: int = Field(0, description="Uploaded calls that the file doesn't stand behind, taken as missing")
    pure_lines: int = Field(0, description="Samples that are filled with homozygotes, outside heterozygous stretches")
    phased_by_us: bool = False
    mean_r2: float | None = Field(None, description="Estimated R2, over the imputed sites that define one")
    sites_r2_03: int = Field(0, description="Imputed sites in the file with an R2 of at least 0.3")
    sites_r2_08: int = Field(0, description="Imputed sites in the file with an R2 of at least 0.8")
    local_r2: float | None = Field(
        None, description="With few samples: the share of variance that the model explains in them, at common new sites"
    )

    @property
    def written_typed_sites(self) -> int:
        return self.typed_sites - self.filtered_typed_sites

    @property
    def written_imputed_sites(self) -> int:
        return self.imputed_sites - self.filtered_sites + self.filtered_typed_sites


class Accuracy(BaseModel):
    """Observed genotypes against what the model gives without them."""

    genotypes: int = 0
    concordance: float | None = None
    r2: float | None = Field(None, description="Squared correlation of minor allele dosage, pooled")
    baseline_concordance: float | None = Field(None, description="Of always guessing the major allele")


class MeasuredAccuracy(Accuracy):
    """Only typed sites can be tested, so this says nothing of the sites that a panel adds."""

    covers: Literal["filled_calls", "typed_sites"] = Field(
        "typed_sites", description="What it estimates: the missing calls that were filled, or any call at a typed site"
    )
    method: str = "Observed genotypes were hidden at random and imputed again."


class MafBin(BaseModel):
    """The sites whose minor allele frequency in the panel is in (low, high]. The first bin holds 0 too."""

    low: float
    high: float
    imputed_sites: int = 0
    mean_r2: float | None = None
    share_r2_08: float | None = Field(None, description="Of the imputed sites that define an R2")
    held_out_sites: int = Field(0, description="Imputed sites with a held-out r2, and with an R2 if any site has one")
    held_out_r2: float | None = Field(None, description="The models' mean r2 there, on held-out reference samples")
    r2_at_held_out_sites: float | None = Field(None, description="The mean R2 there: the figure to compare it with")
    typed_sites: int = 0
    mean_er2: float | None = None
    measured: Accuracy = Accuracy()


class ModelUse(BaseModel):
    id: str
    pin: str = Field("", description="Joined with commas, these make the `models` option that repeats the choice")
    architecture: str
    region: str = Field(description="What it imputed, such as 20:1000000-2000000")
    missing_rate_bin: str = Field(description="Such as 0.9-0.97")
    missing_rate: float = Field(description="The cohort's median share of the region's panel sites that a sample lacks")
    why: str
    held_out_mse: float | None = None


class GenomePoint(BaseModel):
    """The sites are counted before any R2 filter."""

    chromosome: str
    start: int
    end: int
    typed_sites: int
    imputed_sites: int
    mean_r2: float | None = None
    mean_r2_common: float | None = Field(
        None, description="At mostly imputed sites with a panel MAF above 5%. With few samples, as `summary.local_r2`"
    )


class RegionQuality(GenomePoint):
    """A weak stretch, which has flags, or what lies between two."""

    filtered_sites: int = Field(0, description="Of its imputed sites")
    filtered_typed_sites: int = 0
    concordance: float | None = None
    flags: list[str] = []


class SampleQuality(BaseModel):
    name: str
    call_rate: float | None = None
    heterozygosity: float | None = None
    sex: str = "unknown"
    hidden_genotypes: int = 0
    concordance: float | None = None
    r2: float | None = None
    left_out_concordance: float | None = Field(
        None,
        description="Over all its typed sites, each imputed without its own call. Only mosaic with a panel gives it",
    )
    flags: list[str] = Field([], description="Why it is an outlier, in a few words each; empty if it is not")


class Plots(BaseModel):
    """Bounded in size, however large the job."""

    genome: list[GenomePoint] = []
    r2_histogram: list[int] = Field([], description="Imputed sites in equal bars of R2 from 0 to 1")
    frequency_cells: list[tuple[int, int, int]] = Field(
        [], description=f"(panel, upload, typed sites): ALT frequencies from 0 to 1 in {FREQUENCY_CELLS} equal cells"
    )
    frequency_correlation: float | None = None


class FileRecord(BaseModel):
    name: str
    size: int
    sha256: str


class PanelRecord(BaseModel):
    name: str
    species: str | None = None
    build: str | None = None
    samples: int | None = None
    has_map: bool = False
    credit: str | None = None  # whose data it is, if it was installed from the catalogue
    sha256: str | None = None


class Provenance(BaseModel):
    created: datetime
    versions: dict[str, str]
    options: dict[str, Any]
    panel: PanelRecord
    inputs: list[FileRecord]
    model_sha256: dict[str, str] = Field({}, description="By model id")


class Verdict(BaseModel):
    level: Literal["good", "check", "poor"]
    headline: str
    explanation: str
    look_at: list[str]


class Quality(BaseModel):
    format_version: int = FORMAT_VERSION
    outcome: Literal["imputed", "checked", "refused"] = Field(
        description="'checked' is a job that was asked to stop after QC, and 'refused' one that failed QC"
    )
    verdict: Verdict | None = None
    summary: Summary
    findings: list[Finding] = []
    site_actions: list[SiteAction] = []
    accuracy: MeasuredAccuracy | None = None
    typed_accuracy: Accuracy | None = Field(None, description="Of the calls that were hidden at random, unweighted")
    maf_bins: list[MafBin] = []
    models: list[ModelUse] = []
    regions: list[RegionQuality] = []
    samples: list[SampleQuality] = []
    plots: Plots = Plots()
    provenance: Provenance
    files: list[FileRecord] = Field([], description="Every file of the result but quality.json and report.html")
