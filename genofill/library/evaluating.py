"""genofill.evaluate"""

from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import Field

from genofill.evaluation import trials
from genofill.evaluation.result import score_result
from genofill.evaluation.runs import Evaluation
from genofill.evaluation.spec import Training, Trial, TrialOptions
from genofill.library.keywords import Common, OptionError, keywords_of
from genofill.paths import Files, Location, existing_files
from genofill_core.errors import InputError
from models_store.panels import open_panel, panels_dir_in


class _Keywords(Common, TrialOptions):
    result: Location | None = Field(default=None, description="Score this result, from genofill or any other tool.")
    upload: Files = Field(default=(), description="With `result`: what was imputed. Its calls are not scored.")
    panel: str | None = Field(default=None, description="Hide genotypes, and impute them with this installed panel.")

    def refuse(self, *names: str, mode: str) -> None:
        if given := sorted(self.model_fields_set.intersection(names)):
            raise OptionError(given[0], f"it has no meaning {mode}. Leave it out.")


@keywords_of(_Keywords)
def evaluate(files: list[Path], options: _Keywords) -> Evaluation:
    """Measure accuracy against the known genotypes in these files: of a `result`, of a `panel`, or else by
    cross-validation. Only hidden genotypes are scored."""
    if not files:
        raise InputError("Name at least one file of known genotypes.")
    data = options.data_folder
    # In the data directory if there is one, because the work can be more than /tmp holds.
    with TemporaryDirectory(prefix=".evaluating-", dir=data if data.is_dir() else None) as name:
        scratch = Path(name)
        if options.result is not None:
            options.refuse("panel", *Trial.model_fields, *Training.model_fields, mode="with `result`")
            if not options.upload:
                raise OptionError("upload", "name the file that was imputed, so that its calls are not scored.")
            (result,) = existing_files(options.result)
            return score_result(result, files, existing_files(options.upload), options, scratch)
        options.refuse("upload", mode="without `result`")
        if options.panel is None:
            return trials.cross_validate(files, options, scratch, options.progress)
        options.refuse(*Training.model_fields, mode="with `panel`")
        panel = open_panel(panels_dir_in(data), options.panel)
        return trials.with_panel(files, options, panel, scratch, options.progress)
