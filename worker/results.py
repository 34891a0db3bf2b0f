"""Describes a finished folder in the rows that the database keeps of it."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from genofill.quality import QUALITY_FILE, Quality
from jobs_store.jobs import NO_RESULT, Result
from jobs_store.storage import flush
from models_store.files import sha256_of


def collect(folder: Path, quality: Quality | None = None) -> Result:
    """Make the files durable and describe them. A folder without quality.json is no result."""
    if not (folder / QUALITY_FILE).exists():
        return NO_RESULT
    quality = quality or Quality.model_validate_json((folder / QUALITY_FILE).read_bytes())
    paths = sorted(path for path in folder.iterdir() if path.is_file())
    flush([*paths, folder, folder.parent])
    known = {file.name: file.sha256 for file in quality.files}
    files = [
        {"name": path.name, "size": path.stat().st_size, "sha256": known.get(path.name) or sha256_of(path)}
        for path in paths
    ]
    return Result(folder=folder.name, files=files, metrics=_metrics(quality))


def _metrics(quality: Quality) -> list[dict[str, Any]]:
    headlines = {"summary": quality.summary, "accuracy": quality.accuracy, "verdict": quality.verdict}
    groups: dict[str, list[tuple[str, BaseModel]]] = {
        "summary": [(label, part) for label, part in headlines.items() if part],
        "samples": [(sample.name, sample) for sample in quality.samples],
        "regions": [(f"{region.chromosome}:{region.start}-{region.end}", region) for region in quality.regions],
        "maf_bins": [(f"{bin_.low:g}-{bin_.high:g}", bin_) for bin_ in quality.maf_bins],
    }
    return [
        {"kind": kind, "position": position, "label": label, "figures": figures.model_dump()}
        for kind, group in groups.items()
        for position, (label, figures) in enumerate(group)
    ]
