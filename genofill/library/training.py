"""genofill.train"""

from pathlib import Path

from genofill import training
from genofill.library.keywords import Common, keywords_of
from genofill.paths import existing_files
from genofill.spec import InputFile
from genofill.training.spec import Maps, TrainJob, TrainOptions, TrainResult
from models_store.panels import panels_dir_in


class _Keywords(Common, Maps, TrainOptions):
    pass


@keywords_of(_Keywords)
def train(files: list[Path], options: _Keywords) -> TrainResult:
    """Build a panel from reference files and train its models. With no files, add models to a panel that exists."""
    job = TrainJob(
        inputs=[InputFile(path=path, name=path.name) for path in files],
        genetic_maps=[InputFile(path=path, name=path.name) for path in existing_files(options.maps)],
        options=options.only(TrainOptions),
        panels_dir=panels_dir_in(options.data_folder),
        work_dir=options.data_folder / ".training",  # a large reference unpacks to more than /tmp can hold
    )
    return training.train(job, options.progress)
