"""The first stage: read, harmonise and check the upload."""

from genofill.imputation.checking import check_upload
from genofill.imputation.stage import Stage
from genofill.imputation.workspace import Workspace
from genofill.spec import SELF_PANEL, Step
from genofill_core.errors import InputError
from genofill_core.progress import Progress, Report


class Reading(Stage):
    """Every later plan depends on the cohort, so this stage does its work as it plans."""

    def plan(self, work: Workspace, report: Report) -> list[Step]:
        if work.job.options.models and work.job.options.panel == SELF_PANEL:
            raise InputError("Panel 'self' has no stored models to pin. Leave out `models`, or name their panel.")
        work.checked, refusal = check_upload(work, work.region, report)
        if refusal:
            raise InputError(refusal)
        summary = work.checked.summary
        found = f"{summary.samples:,} samples and {summary.uploaded_sites:,} sites"
        report(Progress("check", message=f"Read {found}, of which {summary.typed_sites:,} are used."))
        return []
