"""Fills the template. Every list and every name in it is cut short, so the page stays under 2 MB."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from genofill.quality import Quality
from genofill.report import genome_plot, plots, sample_plot, verdict, words
from genofill.report.methods import describe_methods

TEMPLATES = Path(__file__).with_name("templates")
THEME_FILE = TEMPLATES / "theme.css"  # the web pages use it too

_environment = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters.update(
    clip=words.clip,
    counted=words.count,
    decimal=words.decimal,
    maf=words.maf_label,
    number="{:,}".format,
    percent=words.percent,
    some_of=words.some_of,
)
for _name in _environment.list_templates():  # compiled on import, so that no job on a warm worker pays for it
    _environment.get_template(_name)


def write_report(quality: Quality, path: Path) -> None:
    page = _environment.get_template("report.html").render(
        quality=quality,
        summary=quality.summary,
        provenance=quality.provenance,
        verdict=quality.verdict or verdict.judge(quality),
        good_r2=verdict.GOOD_R2,
        poor_r2=verdict.POOR_R2,
        methods=describe_methods(quality) if quality.outcome == "imputed" else None,
        r2_by_maf=plots.r2_by_maf(quality),
        against_held_out=plots.against_held_out(quality),
        flagged_regions=verdict.weak_stretches(quality),
        good_concordance=verdict.GOOD_CONCORDANCE,
        r2_histogram=plots.r2_histogram(quality),
        along_genome=genome_plot.along_genome(quality),
        measured_by_maf=plots.measured_by_maf(quality),
        frequencies=plots.frequencies(quality),
        sample_plot=sample_plot.by_sample(quality),
        concordance_field=sample_plot.concordance_field(quality),
        checksums=_checksums(quality),
    )
    path.write_text(page, encoding="utf-8")


def _checksums(quality: Quality) -> dict[str, list[tuple[str, str]]]:
    panel = quality.provenance.panel
    return {
        "Inputs": [(file.name, file.sha256) for file in quality.provenance.inputs],
        "Results": [(file.name, file.sha256) for file in quality.files],
        "Panel": [(panel.name, panel.sha256)] if panel.sha256 else [],
        "Models": list(quality.provenance.model_sha256.items()),
    }
