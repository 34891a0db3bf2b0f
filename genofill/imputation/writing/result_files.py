"""The last stage: write the files of a result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain

from genofill.imputation.stage import Stage
from genofill.imputation.workspace import Workspace
from genofill.imputation.writing.chunk_files import SITES, chunk_files
from genofill.imputation.writing.formats import formats_of, header_notes, join_chunks
from genofill.imputation.writing.tsv_files import (
    EXCLUDED_FILE,
    SAMPLES_FILE,
    SITES_FILE,
    SITES_HEADER,
    checked_site_lines,
    samples_table,
)
from genofill.quality import QUALITY_FILE, REPORT_FILE, FileRecord, Quality
from genofill.report import judge, write_report
from genofill_core.writers import bgzf
from genofill_core.writers.format import Written, contents_of, write_file
from models_store.files import draft_folder


@dataclass
class Writing(Stage):
    """Joins the chunks' files, or writes QC's findings alone. No file gets its name until all are written."""

    source: Callable[[Workspace], Workspace] = lambda work: work  # the workspace that holds the chunks

    def merge(self, work: Workspace, quality: Quality) -> None:
        work, written = self.source(work), list[Written]()
        with draft_folder(work.job.out_dir) as draft:
            sites: Iterable[bytes] = checked_site_lines(work)
            if quality.outcome == "imputed":
                for kind, format_ in formats_of(work, header_notes(quality)).items():
                    written += join_chunks(work, format_, list(chunk_files(work, kind)), draft)
                sites = contents_of(work.path(chunk, SITES) for chunk in work.plan.chunks)
            written.append(write_file(draft / SITES_FILE, chain([SITES_HEADER], sites, [bgzf.EOF_BLOCK])))
            written.append(write_file(draft / SAMPLES_FILE, [samples_table(quality.samples)]))
            written.append(write_file(draft / EXCLUDED_FILE, contents_of([work.prepared / EXCLUDED_FILE])))
            quality.files = [FileRecord(**file._asdict()) for file in written]
            quality.verdict = judge(quality)
            write_report(quality, draft / REPORT_FILE)
            (draft / QUALITY_FILE).write_text(quality.model_dump_json(indent=1), "utf-8")
            for name in [*(file.name for file in written), REPORT_FILE, QUALITY_FILE]:
                (draft / name).replace(work.job.out_dir / name)
