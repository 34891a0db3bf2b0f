"""Write the files of a result."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from genofill.imputation.outputs import formats_of, header_notes, join_parts
from genofill.imputation.parts import SITES, Done
from genofill.imputation.tables import (
    EXCLUDED_FILE,
    SAMPLES_FILE,
    SITES_FILE,
    SITES_HEADER,
    checked_site_lines,
    samples_table,
)
from genofill.imputation.workspace import Workspace
from genofill.quality import QUALITY_FILE, REPORT_FILE, FileRecord, Quality
from genofill.report import judge, write_report
from genofill_core.writers import bgzf
from genofill_core.writers.format import Written, chunks_of, write_file
from models_store.files import draft_folder


def write_result(work: Workspace, quality: Quality, done: Sequence[Done] = ()) -> None:
    """With no regions, write QC's findings alone. No file gets its name until all are written."""
    out_dir = work.job.out_dir
    with draft_folder(out_dir) as draft:
        written = _write_regions(work, quality, done, draft) if done else [_write_checked_sites(work, draft)]
        written.append(write_file(draft / SAMPLES_FILE, [samples_table(quality.samples)]))
        written.append(write_file(draft / EXCLUDED_FILE, chunks_of([work.prepared / EXCLUDED_FILE])))
        quality.files = [FileRecord(**file._asdict()) for file in written]
        quality.verdict = judge(quality)
        write_report(quality, draft / REPORT_FILE)
        (draft / QUALITY_FILE).write_text(quality.model_dump_json(indent=1), "utf-8")
        for name in [*(file.name for file in written), REPORT_FILE, QUALITY_FILE]:
            (draft / name).replace(out_dir / name)


def _write_regions(work: Workspace, quality: Quality, done: Sequence[Done], folder: Path) -> list[Written]:
    written = []
    for kind, format_ in formats_of(work, header_notes(quality)).items():
        written += join_parts(work, format_, [one.part(kind) for one in done], folder)
    sites = chain([SITES_HEADER], chunks_of(one.part(SITES).path for one in done), [bgzf.EOF_BLOCK])
    return [*written, write_file(folder / SITES_FILE, sites)]


def _write_checked_sites(work: Workspace, folder: Path) -> Written:
    return write_file(folder / SITES_FILE, chain([SITES_HEADER], checked_site_lines(work), [bgzf.EOF_BLOCK]))
