"""Jobs that need Keras. The networks are barely trained: these tests are about the way through the pipeline."""

import numpy as np
import pytest

from genofill.imputation import steps
from genofill.spec import InputFile
from genofill.training import train
from genofill.training.spec import TrainJob, TrainOptions
from genofill_core.data.calls import NO_CALL
from genofill_core.errors import InputError
from models_store.archive import export_panel, import_panel
from models_store.panels import open_panel
from tests.imputation.jobs import REFERENCE, TRUTH, Result
from tests.simulate import write_vcf

SITES, COVERED = slice(0, 200), slice(20, 140)
UPLOAD = TRUTH.take(SITES).with_gaps(0.2)
GAPS = UPLOAD.calls == NO_CALL


@pytest.fixture(scope="module")
def weights_only(lab, tmp_path_factory):
    """A panel without haplotypes, whose one unphased model covers only some of its sites."""
    folder = tmp_path_factory.mktemp("weights")
    reference = write_vcf(folder / "reference.vcf", REFERENCE.take(SITES))
    covered = REFERENCE.variants["position"][COVERED]
    options = TrainOptions(
        panel="whole",
        architecture="scda",
        region=f"1:{covered[0]}-{covered[-1]}",
        missing_rate="0-0.5",
        unphased=True,
        settings={"epochs": 5},
    )
    inputs = [InputFile(path=reference, name=reference.name)]
    train(TrainJob(inputs=inputs, options=options, panels_dir=folder / "panels", work_dir=folder))
    export_panel(open_panel(folder / "panels", "whole"), folder / "panel.zip", weights_only=True)
    return import_panel(lab.folder / "panels", folder / "panel.zip", "weights").name


def test_an_unphased_model_imputes_unphased_calls_and_uncovered_sites_pass_through(lab, weights_only):
    job = lab.job(UPLOAD.unphased(), panel=weights_only, architecture="scda")
    assert [(step.stage, step.needs_keras) for step in steps.prepare(job)][-1] == ("impute", True)
    result = Result(job.out_dir, steps.run(job))
    covered = np.isin(np.arange(200), np.arange(200)[COVERED])
    assert [bool(record.INFO.get("IMPUTED")) for record in result.records] == covered.tolist()
    assert np.array_equal(result.dosages[~GAPS], UPLOAD.alt_counts[~GAPS])
    assert np.array_equal(np.isnan(result.dosages), GAPS & ~covered[:, None])
    assert not any(record.gt_phases.any() for record in result.records[COVERED])
    assert {"no_model", "unphased_output"} <= set(result.codes())
    truth = TRUTH.alt_counts[SITES]
    hidden = GAPS & covered[:, None]
    assert ((result.dosages - truth)[hidden] ** 2).mean() < 0.5 * truth[COVERED].var(axis=1).mean()


def test_an_unphased_model_keeps_the_phase_that_was_observed(lab, weights_only):
    result = lab.run(UPLOAD, panel=weights_only, architecture="scda")
    heterozygous = UPLOAD.alt_counts == 1
    assert np.array_equal(result.alleles[heterozygous], UPLOAD.alleles.reshape(200, -1, 2)[heterozygous])
    assert np.array([record.gt_phases for record in result.records])[heterozygous].all()


def test_with_no_panel_a_network_is_trained_on_the_upload_and_left_with_the_job(lab):
    job = lab.job(UPLOAD, panel="self", architecture="scda", training_minutes=0.1)
    result = Result(job.out_dir, steps.run(job))
    assert np.array_equal(result.dosages[~GAPS], UPLOAD.alt_counts[~GAPS]) and not np.isnan(result.dosages).any()
    assert {model.architecture for model in result.quality.models} == {"scda"}
    assert result.quality.provenance.panel.name == "self" and "trained_on_upload" in result.codes()
    with pytest.raises(InputError):
        open_panel(job.panels_dir, "own")
