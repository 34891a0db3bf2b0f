"""Jobs over HTTP, with a real worker, on both deployments."""

import base64
import gzip
import hashlib
import io
import json
import stat
import zipfile

import psutil
import pytest
from tusclient.client import TusClient

from tests.service.cases import API, CHROMOSOMES, PANEL, child_of, files_of, hold_midway, records, starts
from tests.service.servers import until


@pytest.fixture(scope="module")
def done(lab, case):
    return case.run(lab, case.large, name="<b>first</b>")


def test_a_job_gives_the_result_files_with_their_checksums(lab, done):
    assert (done["name"], done["progress"], done["error"], done["expires_at"]) == ("<b>first</b>", 1, None, None)
    names = {file["name"] for file in done["files"]}
    assert names >= {"imputed.vcf.gz", "quality.json", "report.html", "sites.tsv.gz", "samples.tsv", "excluded.tsv"}
    for file in done["files"]:
        reply = lab.client().get(f"{API}/jobs/{done['id']}/files/{file['name']}")
        digest = hashlib.sha256(reply.content)
        assert (len(reply.content), digest.hexdigest()) == (file["size"], file["sha256"])
        assert reply.headers["repr-digest"] == f"sha-256=:{base64.b64encode(digest.digest()).decode()}:"
        assert reply.headers["content-security-policy"].startswith("sandbox")
    assert done["stored_bytes"] == sum(file["size"] for file in done["files"] + done["inputs"])


def test_one_zip_holds_the_whole_result(lab, done):
    with zipfile.ZipFile(io.BytesIO(lab.client().get(f"{API}/jobs/{done['id']}/archive").content)) as archive:
        held = {name: hashlib.sha256(archive.read(name)).hexdigest() for name in archive.namelist()}
    assert held == {f"genofill-{done['id']}/{file['name']}": file["sha256"] for file in done["files"]}


def test_a_download_resumes(lab, done):
    url = f"{API}/jobs/{done['id']}/files/imputed.vcf.gz"
    etag = lab.client().head(url).headers["etag"]
    rest = lab.client().get(url, headers={"Range": "bytes=100-", "If-Range": etag})
    assert (rest.status_code, rest.content) == (206, lab.download(done["id"])[100:])
    assert lab.client().get(url, headers={"Range": "bytes=100-", "If-Range": '"other"'}).status_code == 200


@pytest.mark.parametrize("name", ["input-0", "..%2Finput-0", "%2e%2e", "%00"])
def test_only_the_listed_files_can_be_downloaded(lab, done, name):
    assert lab.client().get(f"{API}/jobs/{done['id']}/files/{name}").status_code == 404


def test_the_metrics_in_the_database_are_those_of_the_quality_file(lab, done):
    def metrics(kind, **paging):
        return lab.client().get(f"{API}/jobs/{done['id']}/metrics/{kind}", params=paging).json()

    quality = lab.client().get(f"{API}/jobs/{done['id']}/quality").json()
    for kind in ("samples", "regions", "maf_bins"):
        assert [row["values"] for row in metrics(kind)["items"]] == quality[kind] != []
    assert metrics("summary")["items"][0] == {"label": "summary", "values": quality["summary"]}
    page = metrics("samples", page=2, per_page=4)
    assert (page["total"], [row["label"] for row in page["items"]]) == (10, ["S64", "S65", "S66", "S67"])


def test_only_inputs_and_results_stay_and_no_other_account_can_read_them(lab, done):
    until(lambda: len(files_of(lab, done["id"])) == 2)
    folder = lab.data_dir / "jobs" / done["id"]
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [lab.data_dir, folder, *folder.rglob("*")]}
    assert modes == {0o700, 0o600}


def test_the_api_process_loads_neither_numba_nor_tensorflow(lab, done):
    lab.client().get(f"{API}/panels/{PANEL}").raise_for_status()
    mapped = " ".join(region.path for region in psutil.Process(lab.api.pid).memory_maps())
    assert "llvmlite" not in mapped
    assert "tensorflow" not in mapped
    assert "llvmlite" in " ".join(region.path for region in child_of(lab.api).memory_maps())


def test_events_follow_a_job_to_its_end(lab, case):
    job_id, child = hold_midway(lab, case, lab.api)
    assert lab.client().get(f"{API}/jobs/{job_id}/quality").status_code == 409
    seen, lines = [], []
    with lab.client().stream("GET", f"{API}/jobs/{job_id}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        for data in (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:")):
            (seen if "state" in data else lines).append(data)
            if seen:
                child.resume()
    assert (seen[0]["state"], seen[0]["stage"], seen[-1]["state"]) == ("running", "impute", "succeeded")
    assert 0 < seen[0]["progress"] < 1
    assert seen[0]["seconds_left"] is not None
    assert [line["message"] for line in lines] == lab.job_log(job_id)


def test_bad_input_fails_the_job_with_a_message_and_leaves_the_worker_warm(lab, case, tmp_path):
    child = child_of(lab.api)
    cut = tmp_path / "my cut file.vcf.gz"
    cut.write_bytes(case.large.read_bytes()[:-200])
    job = lab.wait(lab.submit(cut, panel=PANEL), "failed")
    assert "my cut file.vcf.gz" in job["error"]
    assert "Traceback" not in job["error"]
    assert str(lab.data_dir) not in job["error"]
    assert job["files"] == []
    case.run(lab)
    assert child_of(lab.api) == child


def test_a_job_that_fails_its_checks_offers_the_findings(lab, case, tmp_path):
    header, _, body = gzip.decompress(case.small.read_bytes()).decode().partition("\n1\t")
    elsewhere = tmp_path / "other-build.vcf"
    elsewhere.write_text(header + f"\n1\t{body}".replace("\n1\t", "\n1\t9"))
    job = lab.wait(lab.submit(elsewhere, panel=PANEL), "failed")
    assert "imputed.vcf.gz" not in {file["name"] for file in job["files"]}
    assert lab.client().get(f"{API}/jobs/{job['id']}/quality").json()["outcome"] == "refused"


def test_a_qc_job_can_be_run_again_in_full_without_a_second_upload(lab, case):
    checked = lab.wait(lab.submit(case.small, panel=PANEL, mode="qc"))
    assert "imputed.vcf.gz" not in {file["name"] for file in checked["files"]}
    again = lab.submit(panel=PANEL, inputs_from=checked["id"])
    lab.client().delete(f"{API}/jobs/{checked['id']}").raise_for_status()
    case.check(lab, again, case.small)


def test_tuspy_resumes_an_upload_that_a_job_then_uses(lab, case):
    tus = TusClient(f"{lab.url}{API}/uploads", headers={"Authorization": f"Bearer {lab.token()}"})
    first = tus.uploader(str(case.large), chunk_size=500, metadata={"filename": "größe.vcf.gz"})
    first.upload(stop_at=1000)
    form = {"uploads": first.url.rpartition("/")[2], "panel": PANEL}
    assert lab.client().post(f"{API}/jobs", data=form).status_code == 409
    second = tus.uploader(str(case.large), url=first.url, chunk_size=2000)
    assert second.offset == 1000
    second.upload()
    replies = [lab.client().post(f"{API}/jobs", data=form, headers={"Idempotency-Key": "tus"}) for _ in range(2)]
    assert replies[0].json()["id"] == replies[1].json()["id"]
    assert case.check(lab, replies[0].json()["id"], case.large)["inputs"][0]["name"] == "größe.vcf.gz"
    assert list((lab.data_dir / "uploads").iterdir()) == []


@pytest.mark.parametrize("method", ["cancel", "delete"])
def test_stopping_a_running_job_kills_its_process_and_removes_its_files(lab, case, method):
    job_id, child = hold_midway(lab, case, lab.api)
    if method == "cancel":
        assert lab.client().post(f"{API}/jobs/{job_id}/cancel").json()["state"] == "cancelled"
    else:
        assert lab.client().delete(f"{API}/jobs/{job_id}").status_code == 204
        assert lab.client().get(f"{API}/jobs/{job_id}").status_code == 404
    until(lambda: not child.is_running())
    case.run(lab)
    until(lambda: files_of(lab, job_id) == (["input-0"] if method == "cancel" else None), 30)


def test_users_are_served_in_rotation_and_a_queued_job_shows_its_place(lab, case):
    child = child_of(lab.api)
    child.suspend()
    many = [lab.submit(case.small, user="busy", panel=PANEL) for _ in range(6)]
    until(lambda: lab.job(many[0])["state"] == "running")
    one = lab.submit(case.small, user="modest", panel=PANEL)
    assert [lab.job(job_id)["queue_position"] for job_id in [many[0], one, *many[1:]]] == [None, 1, 2, 3, 4, 5, 6]
    child.resume()
    ended = sorted((lab.wait(job_id)["ended_at"], job_id) for job_id in [*many, one])
    assert one in [job_id for _, job_id in ended[:2]]


def test_jobs_past_a_quota_wait(lab, case):
    lab.token("limited")
    lab.client("admin").patch(f"{API}/admin/users/limited", json={"max_running_jobs": 0}).raise_for_status()
    waiting = lab.submit(case.small, user="limited", panel=PANEL)
    case.run(lab)
    assert [lab.job(waiting)[field] for field in ("state", "held_by_quota", "queue_position")] == ["queued", True, None]
    lab.client("admin").patch(f"{API}/admin/users/limited", json={"max_running_jobs": None}).raise_for_status()
    case.check(lab, waiting, case.small)


def test_two_workers_share_a_job_and_give_the_result_of_one(lab, case):
    job_id, child = hold_midway(lab, case, lab.api)
    second = lab.start_worker("--threads", "1")
    until(lambda: len(starts(lab, job_id)) == 1 + CHROMOSOMES)
    assert {(one["device"], one["job_id"]) for one in lab.workers()} >= {("CPU", job_id)}
    child.resume()
    case.check(lab, job_id, case.large)
    assert len({worker for *_, worker in starts(lab, job_id)}) == 2
    assert len(starts(lab, job_id)) == 2 + CHROMOSOMES
    assert second.stop() == 0
    assert len(lab.workers()) == 1


def test_an_admin_trains_exports_imports_and_retires(lab, case):
    admin = lab.client("admin")
    fields = {"panel": "new", "architecture": "mosaic", "missing_rate": "0.5-0.8", "region": "1"}
    fields["share_with"] = "Member"
    files = [("files", ("ref.vcf.gz", case.reference.read_bytes())), ("map", ("map", "1 a 0 1\n1 b 2 900000\n"))]
    lab.wait(admin.post(f"{API}/admin/training", files=files, data=fields).json()["id"])
    [model] = lab.client().get(f"{API}/panels/new").json()["models"]
    assert model["mse"] < model["baseline_mse"]

    exported = admin.get(f"{API}/admin/panels/new/export").content
    copy = {"panel": "copy", "share_with": "everyone"}
    imported = admin.post(f"{API}/admin/panels/import", files={"files": ("a.zip", exported)}, data=copy)
    assert imported.json()["models"] == [model]
    jobs = [lab.wait(lab.submit(case.small, panel=name))["id"] for name in ("new", "copy")]
    assert records(lab.download(jobs[0])) == records(lab.download(jobs[1]))

    damaged = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(exported)) as whole, zipfile.ZipFile(damaged, "w") as copy:
        for name in whole.namelist():
            copy.writestr(name, whole.read(name) + b"x" * name.endswith(".safetensors"))
    refused = admin.post(f"{API}/admin/panels/import", files={"files": ("a.zip", damaged.getvalue())})
    assert (refused.status_code, "checksum" in refused.text) == (422, True)

    admin.post(f"{API}/admin/panels/copy/models/{model['id']}/retire").raise_for_status()
    assert lab.client().get(f"{API}/panels/copy").json()["models"][0]["retired"]
    assert json.loads(lab.download(jobs[1], "quality.json"))["models"][0]["id"] == model["id"]
    lab.wait(lab.submit(case.small, panel="copy"), "failed")


def test_logs_are_json_with_job_ids_and_hold_no_token_or_genotype(lab, case, done, tmp_path):
    odd = tmp_path / "odd.vcf"
    odd.write_bytes(gzip.decompress(case.small.read_bytes()).replace(b"\t0|0\n", b"\t0|GATTACA\n", 1))
    lab.wait(lab.submit(odd, panel=PANEL), "failed")
    lab.client(None).get(f"{API}/jobs/{lab.token()}?token={lab.token()}")
    logged = lab.log.partition("Serving")[2]
    entries = [json.loads(line) for line in logged.splitlines() if line.startswith("{")]
    assert {entry["event"] for entry in entries if entry.get("job_id") == done["id"]} >= {"job submitted", "job ended"}
    assert not [entry for entry in entries if entry["level"] == "error"]
    audit = lab.client("admin").get(f"{API}/admin/audit", params={"per_page": 500})
    assert {entry["action"] for entry in audit.json()["items"]} >= {"job.submit", "job.download"}
    for secret in ("gf_", "GATTACA", "0|0"):
        assert secret not in logged + audit.text
