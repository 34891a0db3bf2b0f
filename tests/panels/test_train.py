import json
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from app.cli import main
from genofill.training import planning, steps, train
from genofill_core.data.calls import encode
from genofill_core.errors import InputError
from models_store.bundles import list_bundles
from models_store.panels import open_panel
from tests.panels.helpers import build_panel, job_for
from tests.simulate import Population, simulate, write_vcf

ONE_BIN = {"architecture": "mosaic", "missing_rate": "0.8-0.9"}

POPULATION = simulate(30, 100)


@pytest.fixture
def panel(tmp_path):
    return build_panel(tmp_path, POPULATION)


def genofill(folder, *words, fails=False):
    result = CliRunner().invoke(
        main, list(map(str, words)), env={"GENOFILL_DATA_DIR": str(folder)}, catch_exceptions=False
    )
    assert bool(result.exit_code) == fails, result.output
    return result.stderr if fails else result.stdout


def test_train_list_export_import_and_retire(tmp_path):
    reference = write_vcf(tmp_path / "reference.vcf.gz", POPULATION)
    printed = genofill(tmp_path, "train", reference, "--panel", "p", "--build", "b1")
    assert "genofill train --panel p --architecture stici  # up to about" in printed
    assert "admins only" in printed and "  genofill panels share p --with everyone\n" in printed
    assert "already has" in genofill(tmp_path, "train", reference, "--panel", "p")

    models = json.loads(genofill(tmp_path, "models", "--json"))
    assert [list(model["scores"]) for model in models] == [
        ["0-0.5"],
        ["0.5-0.8"],
        ["0.8-0.9"],
        ["0.9-0.97"],
        ["0.97-0.99"],
        ["0.99-1"],
    ]
    gaps = models[0]["scores"]["0-0.5"]
    assert gaps["mse"] < gaps["baseline_mse"] / 2
    assert genofill(tmp_path, "panels").splitlines()[1].split() == "p - b1 30 100 1 no haplotypes 6 mosaic".split()  # noqa: SIM905

    genofill(tmp_path, "models", "retire", models[0]["id"], "--panel", "p")
    assert models[0]["id"] not in genofill(tmp_path, "models", "--by-maf")
    assert models[0]["id"] in genofill(tmp_path, "models", "--retired")
    genofill(tmp_path, "models", "export", "--panel", "p", "--out", tmp_path / "p.zip")
    place = ["--data-dir", tmp_path / "other"]
    assert "after `import`" in genofill(tmp_path, "models", *place, "import", tmp_path / "p.zip", fails=True)
    first, again = (genofill(tmp_path, "models", "import", tmp_path / "p.zip", *place) for _ in range(2))
    assert "5 models" in first and "panels share p" in first and "panels share" not in again
    assert json.loads(genofill(tmp_path / "other", "panels", "--json"))[0]["models"] == {"mosaic": 5}


def test_only_a_panels_first_models_come_with_the_advice_to_share_it(panel, tmp_path):
    words = ["train", "--panel", "p", "--data-dir", tmp_path, "--missing-rate"]
    assert f"share p --with everyone --data-dir {tmp_path}" in genofill(tmp_path, *words, "0.8-0.9")
    assert "panels share" not in genofill(tmp_path, *words, "0.5-0.8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--panel", "../p"], "--panel"),
        (["--panel", "self"], "--panel"),
        (["--panel", "q"], "no panel named"),
        (["--panel", "p", "--missing-rate", "0.9-0.5"], "LOW-HIGH"),
        (["--panel", "p", "--minutes", "0"], "--minutes"),
        (["--panel", "p", "--region", "1:x"], "not a region"),
        (["--panel", "p", "--region", "2"], "no chromosome 2"),
        (["--panel", "p", "--region", "1:1-5"], "no site in that region"),
        (["--panel", "p", "--architecture", "mosaic", "--unphased"], "STICI and SCDA"),
        (["--panel", "p", "--architecture", "stici", "--set", "wdth=8"], "wdth"),
    ],
)
def test_a_wrong_option_is_named(panel, tmp_path, words, message):
    assert message in genofill(tmp_path, "train", *words, fails=True)


def test_a_region_gets_models_for_just_its_sites(panel, tmp_path):
    positions = panel.reference("1").variants["position"]
    train(job_for(tmp_path, region=f"chr1:{positions[20]}-{positions[79]:,}", **ONE_BIN))
    assert [bundle.manifest.core for bundle in list_bundles(panel)] == [range(20, 80)]


def test_an_interrupted_run_goes_on_where_it_stopped(panel, tmp_path):
    def interrupt(progress):
        if progress.message.startswith("mosaic-"):
            raise KeyboardInterrupt

    job = job_for(tmp_path, architecture="mosaic", missing_rate="0.5-0.8,0.8-0.9")
    with pytest.raises(KeyboardInterrupt):
        train(job, interrupt)
    (first,) = list_bundles(panel)
    shares = []
    result = train(job, lambda progress: progress.total and shares.append(progress.done / progress.total))
    assert (result.n_trained, result.model_ids[0], len(list_bundles(panel))) == (1, first.id, 2)
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_model_depends_on_the_seed_but_not_on_the_scoring_samples(panel, tmp_path):
    def weights(name, **options):
        (id_,) = train(job_for(tmp_path, panel=name, **ONE_BIN, **options)).model_ids
        bundles = list_bundles(open_panel(tmp_path / "panels", name))
        return next(bundle.manifest for bundle in bundles if bundle.id == id_)

    population, scoring = POPULATION, panel.split("1").scoring
    calls = population.calls.copy()
    calls[:, scoring] = encode(*np.random.default_rng(0).integers(2, size=(2, 100, len(scoring))))
    noise = write_vcf(tmp_path / "noise.vcf", Population("1", population.variants, population.samples, calls))
    plain, reseeded, noisy = weights("p"), weights("p", seed=1), weights("q", references=[noise])
    name = "weights.safetensors"
    assert plain.files[name] == noisy.files[name] != reseeded.files[name]
    assert plain.scores["0.8-0.9"].hidden == reseeded.scores["0.8-0.9"].hidden
    assert noisy.scores["0.8-0.9"].mse > 0.4  # it would be near 0 if they could copy themselves


@pytest.mark.parametrize(("n_samples", "n_sites"), [(2, 30), (12, 1)])
def test_a_tiny_reference_trains(tmp_path, n_samples, n_sites):
    reference = write_vcf(tmp_path / "reference.vcf", simulate(n_samples, n_sites))
    assert train(job_for(tmp_path, [reference], architecture="mosaic", missing_rate="0-0.5,0.99-1")).n_trained == 2


def test_one_sample_is_no_reference(tmp_path):
    with pytest.raises(InputError, match="one sample"):
        train(job_for(tmp_path, [write_vcf(tmp_path / "reference.vcf", simulate(1, 30))]))


def test_a_budget_is_shared_out_by_the_work_that_is_left(tmp_path, monkeypatch):
    build_panel(tmp_path, simulate(12, 25), simulate(12, 75, chromosome="2"))
    budgets = []
    monkeypatch.setitem(steps._RUNNERS, "train", lambda run, work, report: budgets.append(work.seconds))
    monkeypatch.setattr(planning, "architecture", lambda name: SimpleNamespace(cores=lambda _, rows, options: [rows]))
    job = job_for(tmp_path, minutes=1000, architecture="scda")
    train(job)
    assert budgets == pytest.approx([15_000, 60_000], rel=0.01)  # the first used none of its share
    budgets.clear()
    for step in steps.prepare(job):
        steps.run_step(job, step)
    assert budgets == pytest.approx([15_000, 45_000], rel=0.01)  # workers don't wait to learn what another has used
