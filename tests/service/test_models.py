"""STICI, SCDA and mosaic jobs on the shipped example, and the workers that run them."""

import json
from contextlib import closing

import pytest

from genofill import example
from tests.service.cases import API, PANEL, child_of, starts
from tests.service.servers import Server


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    # Workers sweep only as they start, so every job here must come through the broker.
    with closing(Server(tmp_path_factory.mktemp("site"), sweep_seconds=600)) as server:
        example.install_example(server.store.files.panels)
        yield server.start()


def models_of(server, job_id):
    server.wait(job_id)
    return json.loads(server.download(job_id, "quality.json"))["models"]


def run(server, upload=example.EXAMPLE_UPLOAD, **fields):
    return server.submit(upload, panel=example.EXAMPLE_PANEL, **fields)


@pytest.mark.parametrize("architecture", ["mosaic", "stici", "scda"])
def test_each_architecture_serves_over_http_even_with_no_gpu_worker(site, architecture):
    job_id = run(site, architecture=architecture)
    assert {model["architecture"] for model in models_of(site, job_id)} == {architecture}
    accuracy = json.loads(site.download(job_id, "quality.json"))["accuracy"]
    assert accuracy["concordance"] > accuracy["baseline_concordance"]


def test_regions_and_missing_rates_get_different_models(site):
    array = models_of(site, site.client().post(f"{API}/jobs/example").json()["id"])
    gaps = models_of(site, run(site, example.EXAMPLE_SPORADIC))
    for models in (array, gaps):
        assert len({model["id"] for model in models}) == len({model["region"] for model in models}) >= 2
    assert {model["missing_rate_bin"] for model in gaps} == {"0-0.5"}
    for key in ("missing_rate_bin", "id"):
        assert {model[key] for model in array}.isdisjoint(model[key] for model in gaps)


def test_keras_work_goes_through_the_gpu_queue(site):
    [cpu_worker] = [worker["name"] for worker in site.workers()]
    process = site.start_worker("--queue", "gpu", "--cpu")
    [gpu_worker] = [worker["name"] for worker in site.workers() if worker["queues"] == ["gpu"]]
    keras, mosaic = run(site, architecture="scda"), run(site, architecture="mosaic")
    site.wait(keras), site.wait(mosaic)
    ran = {(name.partition("-")[0], worker) for name, worker in starts(site, keras)}
    assert ran == {("prepare", cpu_worker), ("impute", gpu_worker), ("finish", cpu_worker)}
    assert {worker for _, worker in starts(site, mosaic)} == {cpu_worker}
    assert process.stop() == 0


def test_a_job_that_runs_out_of_memory_fails_and_the_next_runs(case, start_server):
    server = case.install(start_server(worker=False))
    example.install_example(server.store.files.panels)
    measured = server.start_worker()
    case.run(server)
    memory = child_of(measured).memory_info()
    measured.stop()
    server.start_worker(worker_memory_gb=(memory.rss - memory.shared + 60e6) / 1e9)  # too little to load Keras
    assert "more memory" in server.wait(run(server, architecture="stici"), "failed")["error"]
    case.check(server, server.submit(case.small, panel=PANEL), case.small)
