import pytest

from genofill.imputation.filling import from_cohort, from_panel
from genofill.spec import InputFile
from genofill.training import train
from genofill.training.spec import TrainJob, TrainOptions
from tests.imputation.jobs import ARRAY, REFERENCE, X_REFERENCE, Lab
from tests.simulate import write_vcf


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """Has the panel "sim", with mosaic for every missing rate on chromosomes 1 and X."""
    folder = tmp_path_factory.mktemp("lab")
    reference = write_vcf(folder / "reference.vcf", REFERENCE, X_REFERENCE)
    options = TrainOptions(panel="sim", architecture="mosaic", build="GRCh37", missing_rate="0-1")
    inputs = [InputFile(path=reference, name=reference.name)]
    (folder / "training").mkdir()
    train(TrainJob(inputs=inputs, options=options, panels_dir=folder / "panels", work_dir=folder / "training"))
    return Lab(folder)


@pytest.fixture(scope="session")
def plain(lab):
    return lab.run(ARRAY)


@pytest.fixture
def small_chunks(monkeypatch):
    """Chromosome 1 becomes six chunks of 200 rows."""
    monkeypatch.setattr(from_panel, "CHUNK_ROWS", 200)
    monkeypatch.setattr(from_panel, "MOST_GROWTH", 1)
    monkeypatch.setattr(from_cohort, "CHUNK_ROWS", 200)
