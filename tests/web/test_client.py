"""genofill-client against real servers."""

import hashlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path
from typing import get_args

import pytest
from click.testing import CliRunner
from genofill_client import ChecksumError, Client, JobFailed, Options, ServerUnavailable, UsageError
from genofill_client.cli import main

from genofill.example import EXAMPLE_PANEL, EXAMPLE_UPLOAD, install_example
from genofill.spec import ImputeOptions
from tests.service.servers import until
from tests.simulate import simulate, write_vcf
from tests.web.inputs import ambiguous_table
from tests.web.relay import relay_to

ROOT = Path(__file__).parents[2]
MEGABYTE = 2**20


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setattr("click.get_app_dir", lambda name: str(tmp_path / "settings"))
    monkeypatch.delenv("GENOFILL_URL", raising=False)
    monkeypatch.delenv("GENOFILL_TOKEN", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "settings"


@pytest.fixture
def token(server, request):
    return server.token("client-" + hashlib.sha256(request.node.name.encode()).hexdigest()[:8])


@pytest.fixture
def relay(server):
    with relay_to(server) as relay:
        yield relay


@pytest.fixture
def client(relay, token):
    with Client(relay.url, token) as client:
        yield client


@pytest.fixture
def run(server, token):
    def run(*arguments, input=None, **environment):
        environment = {"GENOFILL_URL": server.url, "GENOFILL_TOKEN": token} | environment
        return CliRunner().invoke(main, list(map(str, arguments)), input, environment, catch_exceptions=False)

    return run


@pytest.fixture(scope="module")
def finished(server):
    """A job of the user "attacher"."""
    return server.wait(server.submit(EXAMPLE_UPLOAD, user="attacher", panel=EXAMPLE_PANEL))


def assert_complete(folder, job):
    found = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in Path(folder).iterdir()}
    assert found == {file["name"]: file["sha256"] for file in job["files"]} and "imputed.vcf.gz" in found


def test_installed_alone_it_finishes_a_job_also_across_a_restart(start_server, padded_vcf, tmp_path):
    uv = shutil.which("uv", path=Path(sys.executable).parent) or pytest.skip("needs uv, which `make install` adds")
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, "alone"], check=True)
    install = [uv, "pip", "install", "--quiet", "--python", "alone", "-c", ROOT / "requirements.txt", ROOT / "client"]
    subprocess.run(install, check=True)
    [packages] = tmp_path.glob("alone/lib/*/site-packages")
    installed = {path.name for path in packages.iterdir()}
    assert not installed & {"numpy", "numba", "tensorflow", "genofill"}
    assert (packages / "genofill_client" / "py.typed").exists()

    server = start_server()
    install_example(server.store.files.panels)
    with relay_to(server) as relay:

        def impute(out):
            command = ["alone/bin/genofill-client", "impute", padded_vcf, "--panel", EXAMPLE_PANEL, "--out", out]
            login = {"GENOFILL_URL": relay.url, "GENOFILL_TOKEN": server.token(), "HOME": str(tmp_path)}
            job = json.loads(subprocess.check_output([*command, "--architecture=mosaic", "--json"], env=login))
            assert_complete(out, server.job(job["id"]))

        def restart():
            until(lambda: any(path.stat().st_size >= 2 * MEGABYTE for path in server.store.files.uploads.iterdir()))
            server.kill()
            server.start()

        impute("calm")
        relay.bytes["up"], first_process = 0, server.api.pid
        relay.break_after("up", 4 * MEGABYTE, restart)
        impute("restarted")

    assert server.api.pid != first_process
    assert relay.bytes["up"] < padded_vcf.stat().st_size + 3 * MEGABYTE  # starting again would add 4
    assert Path("calm/sites.tsv.gz").read_bytes() == Path("restarted/sites.tsv.gz").read_bytes()
    assert server.client().get("/api/v1/jobs").json()["total"] == 2


def test_one_call_gives_the_result_and_reports_progress(server, token, home):
    seen = []
    with Client(server.url, token, progress=seen.append) as client:
        result = client.impute(EXAMPLE_UPLOAD, panel=EXAMPLE_PANEL, out="out", min_r2=0.3, name="batch 1")
    assert_complete("out", server.job(result.job.id))
    assert (result.job.name, result.quality["provenance"]["options"]["min_r2"]) == ("batch 1", 0.3)
    assert {f"Uploading {EXAMPLE_UPLOAD.name}", "Downloading imputed.vcf.gz"} <= {progress.text for progress in seen}
    assert not list((home / "uploads").iterdir())


def test_a_second_run_resumes_the_upload_of_one_that_gave_up(relay, token, padded_vcf, monkeypatch):
    monkeypatch.setattr("genofill_client.upload.REQUEST_BYTES", 3 * MEGABYTE)
    relay.break_after("up", 4 * MEGABYTE)
    with Client(relay.url, token, patience=0) as client, pytest.raises(ServerUnavailable):
        client.submit(padded_vcf, panel=EXAMPLE_PANEL, mode="qc")
    with Client(relay.url, token) as client:
        assert client.impute(padded_vcf, panel=EXAMPLE_PANEL, mode="qc", out="out").quality["outcome"] == "checked"
    assert relay.bytes["up"] < padded_vcf.stat().st_size + 2 * MEGABYTE


def test_a_lost_reply_makes_no_second_job(client, relay):
    relay.break_once("down", lambda block: block.startswith(b"HTTP/1.1 202"))
    job = client.submit(EXAMPLE_UPLOAD, panel=EXAMPLE_PANEL, mode="qc")
    assert relay.requests.count(b"POST /api/v1/jobs ") == 2
    assert [each.id for each in client.jobs()] == [job.id]


def test_an_upload_that_was_damaged_on_its_way_is_caught(client, relay, padded_vcf):
    relay.alter["up"] = lambda block: block.replace(b"x" * 50, b"y" * 50)
    with pytest.raises(ChecksumError, match="is not the file that job"):
        client.impute(padded_vcf, panel=EXAMPLE_PANEL, mode="qc", out="out")


def test_a_file_that_changes_during_the_upload_is_not_sent(server, token, tmp_path):
    path = write_vcf(tmp_path / "growing.vcf", simulate(5, 5))
    with Client(server.url, token, progress=lambda _: path.write_text("other")) as client:
        with pytest.raises(UsageError, match="changed during the upload"):
            client.submit(path, panel="self")
        assert not list(client.jobs())


def test_a_broken_download_goes_on_from_its_last_byte(server, relay, finished):
    def is_within_the_genotypes(block):
        return relay.requests.rpartition(b"/files/")[2].startswith(b"imputed.vcf.gz ") and next(blocks) == 2

    blocks = count()
    relay.break_once("down", is_within_the_genotypes)
    with Client(relay.url, server.token("attacher"), patience=0) as client:
        client.attach(finished["id"], out="out")
    assert re.search(rb"Range: bytes=[1-9]", relay.requests)
    assert_complete("out", finished)


def test_a_damaged_download_leaves_no_result(server, relay, finished):
    relay.alter["down"] = lambda block: block.replace(b"<!doctype html>", b"<!DOCTYPE html>")
    with Client(relay.url, server.token("attacher")) as client:
        with pytest.raises(ChecksumError, match=r"report\.html"):
            client.attach(finished["id"], out="out")
        assert not list(Path("out").glob("[!.]*"))
        relay.alter["down"] = lambda block: block
        client.attach(finished["id"], out="out")
    assert_complete("out", finished)


def test_another_jobs_result_is_replaced_only_by_force_and_then_wholly(server, finished):
    with Client(server.url, server.token("attacher")) as client:
        client.attach(finished["id"], out="out")
        client.attach(finished["id"], out="out")
        other = client.submit(EXAMPLE_UPLOAD, panel=EXAMPLE_PANEL, output_format="bcf")
        with pytest.raises(UsageError, match="another job's result"):
            client.attach(other.id, out="out")
        assert_complete("out", finished)
        Path("out/notes.txt").touch()
        result = client.attach(other.id, out="out", force=True)
        assert {path.name for path in Path("out").iterdir()} == {*result.files, "notes.txt"}


def test_findings_never_replace_genotypes_but_genotypes_replace_findings(server, finished):
    with Client(server.url, server.token("attacher")) as client:
        checks = client.impute(EXAMPLE_UPLOAD, panel=EXAMPLE_PANEL, mode="qc", out="out").job
        client.attach(finished["id"], out="out")
        assert client.attach(checks.id, out="out", force=True).files["report.html"] == Path("out/qc/report.html")
    shutil.rmtree("out/qc")
    assert_complete("out", finished)


def test_a_job_that_fails_its_checks_still_gives_the_findings(client, tmp_path):
    elsewhere = write_vcf(tmp_path / "other.vcf", simulate(10, 300, chromosome="20", start=1_000_000))
    with pytest.raises(JobFailed, match=r"The findings are in out/report\.html") as failure:
        client.impute(elsewhere, panel=EXAMPLE_PANEL, out="out")
    assert failure.value.job.state == "failed" and "could not be imputed" in Path("out/report.html").read_text()


def test_commands_follow_a_job_from_submission_to_deletion(run, server):
    assert EXAMPLE_PANEL in run("panels").stdout
    job_id = run("submit", EXAMPLE_UPLOAD, "--panel", EXAMPLE_PANEL, "--name", "[red]x").stdout.strip()
    attached = run("attach", job_id, "--out", "out")
    assert attached.exit_code == 0 and "came back right" in attached.stdout
    assert_complete("out", server.job(job_id))
    assert json.loads(run("status", job_id, "--json").stdout)["state"] == "succeeded"
    assert re.search(rf"{job_id} .* succeeded +\[red\]x", run("jobs").stdout)
    assert run("delete", job_id).exit_code == 0
    assert json.loads(run("jobs", "--json").stdout) == []


def test_exit_codes(run, server, relay, token, truncated_vcf):
    def outcome(*arguments, **environment):
        result = run(*arguments, "--json", **environment)
        printed = json.loads(result.stdout)
        assert printed["exit_code"] == result.exit_code and printed["error"] in result.stderr
        return result.exit_code

    assert outcome("impute", truncated_vcf, "--panel", EXAMPLE_PANEL, "--out", "out") == 1
    assert outcome("submit", "absent.vcf", "--panel", EXAMPLE_PANEL) == 2
    assert outcome("jobs", GENOFILL_TOKEN="") == 2
    assert outcome("jobs", GENOFILL_TOKEN="wrong") == 3
    assert outcome("submit", EXAMPLE_UPLOAD, "--panel", "absent") == 4
    relay.alter["up"] = lambda block: None
    assert outcome("jobs", "--url", relay.url, "--patience", 0.1) == 5

    name = Client(server.url, token).user_name()
    server.client("admin").patch(f"/api/v1/admin/users/{name}", json={"max_running_jobs": 0}).raise_for_status()
    job_id = run("submit", EXAMPLE_UPLOAD, "--panel", EXAMPLE_PANEL).stdout.strip()
    assert run("cancel", job_id).exit_code == 0
    assert outcome("attach", job_id, "--out", "out") == 7


def test_a_saved_token_is_private_and_goes_only_to_its_own_server(run, server, relay, token, home):
    unset = {"GENOFILL_URL": None, "GENOFILL_TOKEN": None}
    assert run("login", server.url, input="wrong\n", **unset).exit_code == 3 and not home.exists()
    assert run("login", server.url, input=token + "\n", **unset).exit_code == 0
    assert (home / "client.json").stat().st_mode & 0o777 == 0o600
    assert run("panels", **unset).exit_code == 0
    assert run("panels", "--url", relay.url, **unset).exit_code == 2 and not relay.requests
    (home / "client.json").chmod(0o644)
    assert "chmod 600" in run("panels", **unset).stderr


def test_the_client_has_every_option_of_the_server():
    fields = ImputeOptions.model_fields
    assert Options.__annotations__.keys() - {"name"} == fields.keys() - {"panel"}
    for name in ("architecture", "mode", "output_format"):
        assert get_args(Options.__annotations__[name]) == get_args(fields[name].annotation)


def test_a_question_is_answered_by_the_printed_command_without_a_second_upload(run, server):
    Path("table.csv").write_text(ambiguous_table())
    asked = run("impute", "table.csv", "--panel", "self", "--mode", "qc", "--name", "beans", "--out", "out")
    [command, *_] = re.findall(r": genofill-client (rerun .*)", asked.stderr)
    job = server.wait(run(*shlex.split(command)).stdout.strip())
    assert (asked.exit_code, job["name"], job["options"]["mode"]) == (1, "beans", "qc")
    assert len(json.loads(run("jobs", "--search", "BEAN", "--json").stdout)) == 2
    assert json.loads(run("jobs", "--search", "peas", "--json").stdout) == []


def test_a_wrong_option_is_refused_before_the_upload_and_a_broken_upload_can_be_discarded(run, relay, padded_vcf):
    sending = ["submit", padded_vcf, "--panel", "self", "--url", relay.url, "--patience", 0]
    assert "is not a region" in run(*sending, "--region", "20:9-1").stderr and relay.bytes["up"] < 2000
    relay.break_after("up", MEGABYTE)
    assert run(*sending).exit_code == 5
    [upload] = json.loads(run("uploads", "--json").stdout)
    assert upload["name"] == "padded.vcf" and upload["arrived"] < upload["size"]
    assert run("discard", upload["id"]).exit_code == 0 and json.loads(run("uploads", "--json").stdout) == []
