"""Submissions, resumable uploads, quotas and retention. No worker runs here."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from jobs_store.jobs import open_folder
from jobs_store.tables import folders_to_tidy, uploads
from tests.service.cases import API, files_of
from tests.service.servers import until

TUS = {"Tus-Resumable": "1.0.0"}
FILE = {"files": ("a.vcf", b"calls")}


def job_folders(server):
    return set((server.data_dir / "jobs").iterdir())


def create_upload(client, size):
    return client.post(f"{API}/uploads", headers=TUS | {"Upload-Length": str(size)})


def append(client, url, offset, content):
    headers = TUS | {"Upload-Offset": str(offset), "Content-Type": "application/offset+octet-stream"}
    return client.patch(url, content=content, headers=headers)


def send_part(server, request_line, headers, body, user="member"):
    """Open a request that promises more than it sends."""
    headers = headers | {"Host": "x", "Authorization": f"Bearer {server.token(user)}", "Content-Length": 1000}
    connection = socket.create_connection(("127.0.0.1", server.port))
    lines = [f"{request_line} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", body]
    connection.sendall("\r\n".join(lines).encode())
    return connection


@pytest.mark.parametrize(
    ("sent", "status", "words"),
    [
        ({"data": {"panel": "self"}}, 422, "no file"),
        ({"files": FILE, "data": {"panel": "self", "region": "20:5-x"}}, 422, "is not a region"),
        ({"files": FILE, "data": {"panel": "self", "fields": "DS"}}, 422, "GT, then DS"),
        ({"files": FILE}, 422, "`panel` is needed"),
        ({"files": FILE, "data": {"panel": "../x"}}, 422, "Choose from: 'self'"),
        ({"files": FILE, "data": {"panel": "self", "architecture": "best"}}, 422, "'mosaic'"),
        ({"files": FILE, "data": {"panel": "self", "min_r": "0.3"}}, 422, "min_r"),
        ({"files": FILE, "data": {"panel": ["self", "other"]}}, 422, "more than once"),
        ({"files": {"file": ("a", b"calls")}, "data": {"panel": "self"}}, 422, "as 'files'"),
        ({"data": {"files": "a.vcf", "panel": "self"}}, 422, "put @"),
        ({"json": {"panel": "self"}}, 415, "multipart"),
        (
            {
                "content": b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\ncal',
                "headers": {"Content-Type": "multipart/form-data; boundary=b"},
            },
            422,
            "cut short",
        ),
    ],
)
def test_a_bad_submission_says_why_and_leaves_nothing(front, sent, status, words):
    before = job_folders(front)
    reply = front.client().post(f"{API}/jobs", **sent)
    assert (reply.status_code, words in reply.json()["detail"]) == (status, True), reply.text
    assert job_folders(front) == before


def test_files_arrive_whole_under_names_that_the_server_makes(front):
    contents = [bytes(range(256)) * 20_000, b"", b"\r\n--\r\n"]
    names = ["../../é <b>.vcf", "file:##idx##", "a.vcf"]
    files = [("files", pair) for pair in zip(names, contents, strict=True)]
    job = front.client().post(f"{API}/jobs", files=files, data={"panel": "self", "min_r2": ""}).json()
    assert [file["name"] for file in job["inputs"]] == ["é <b>.vcf", *names[1:]]
    assert files_of(front, job["id"]) == ["input-0", "input-1", "input-2"]
    assert [front.store.files.input_path(job["id"], number).read_bytes() for number in range(3)] == contents


def test_a_submission_that_breaks_off_leaves_nothing(front):
    before = job_folders(front)
    with send_part(front, f"POST {API}/jobs", {"Content-Type": "multipart/form-data; boundary=b"}, "--b\r\n"):
        until(lambda: job_folders(front) != before)
    until(lambda: job_folders(front) == before)


def test_an_idempotency_key_gives_one_job(front, user):
    def submit(client, content=b"calls"):
        form = {"files": {"files": ("a", content)}, "data": {"panel": "self"}}
        return client.post(f"{API}/jobs", headers={"Idempotency-Key": "k"}, **form)

    before, mine = job_folders(front), front.client(user)
    with ThreadPoolExecutor(6) as pool:
        [job_id] = {reply.json()["id"] for reply in pool.map(submit, [mine] * 6)}
    assert submit(mine, b"other").status_code == 409
    assert {folder.name for folder in job_folders(front) - before} == {job_id}
    assert submit(front.client("other")).json()["id"] != job_id


def test_jobs_are_listed_by_page_newest_first(front, user, upload):
    ids = [front.submit(upload, user=user, panel="self") for _ in range(5)]
    front.client(user).post(f"{API}/jobs/{ids[0]}/cancel")
    page = front.client(user).get(f"{API}/jobs", params={"page": 2, "per_page": 2}).json()
    assert (page["total"], [job["id"] for job in page["items"]]) == (5, [ids[2], ids[1]])
    assert front.client(user).get(f"{API}/jobs", params={"state": "queued"}).json()["total"] == 4


def test_the_storage_quota_counts_jobs_and_uploads(front, user):
    def submit(size):
        return mine.post(f"{API}/jobs", files={"files": ("a", bytes(size))}, data={"panel": "self"})

    mine = front.client(user)
    front.client("admin").patch(f"{API}/admin/users/{user}", json={"max_storage_bytes": 10_000}).raise_for_status()
    job_id = submit(4000).json()["id"]
    url = create_upload(mine, 4000).headers["location"]
    append(mine, url, 0, bytes(4000)).raise_for_status()
    assert mine.get(f"{API}/me").json()["stored_bytes"] == 8000
    assert (submit(4000).status_code, create_upload(mine, 4000).status_code) == (413, 413)
    unsized = iter([b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n', bytes(4000)])
    chunked = mine.post(f"{API}/jobs", content=unsized, headers={"Content-Type": "multipart/form-data; boundary=b"})
    assert chunked.status_code == 413
    mine.delete(f"{API}/jobs/{job_id}").raise_for_status()
    assert submit(4000).status_code == 202


def test_an_abandoned_upload_is_listed_and_counts_what_has_arrived(front, user):
    def stored():
        return mine.get(f"{API}/me").json()["stored_bytes"]

    mine = front.client(user)
    front.client("admin").patch(f"{API}/admin/users/{user}", json={"max_storage_bytes": 1200}).raise_for_status()
    first, second = (create_upload(mine, 1000).headers["location"] for _ in range(2))
    headers = TUS | {"Upload-Offset": 0, "Content-Type": "application/offset+octet-stream"}
    with send_part(front, f"PATCH {first}", headers, "x" * 300, user):
        until(lambda: mine.head(first, headers=TUS).headers["upload-offset"] == "300")
        assert append(mine, second, 0, bytes(500)).status_code == 413  # the rest of the first may still come
    until(lambda: stored() == 300)
    assert sorted(upload["arrived"] for upload in mine.get(f"{API}/uploads").json()) == [0, 300]
    assert append(mine, second, 0, bytes(1000)).status_code == 413
    mine.delete(first, headers=TUS).raise_for_status()
    assert (append(mine, second, 0, bytes(1000)).status_code, stored()) == (204, 1000)
    assert front.client("other").get(f"{API}/uploads").json() == []


def test_files_that_run_again_keep_their_name_and_count_once_until_the_last_job_goes(front, user):
    def stored():
        return mine.get(f"{API}/me").json()["stored_bytes"]

    mine = front.client(user)
    files = [("files", ("a.bed", bytes(4000))), ("files", ("wrong.bim", bytes(200)))]
    first = mine.post(f"{API}/jobs", files=files, data={"panel": "self", "name": "pigs", "min_r2": "0.3"}).json()
    front.client("admin").patch(f"{API}/admin/users/{user}", json={"max_storage_bytes": 5000}).raise_for_status()
    changes = {"panel": "self", "inputs_from": first["id"], "leave_out": "1", "region": "1"}
    second = mine.post(f"{API}/jobs", files={"files": ("a.fam", bytes(30))}, data=changes).json()
    third = mine.post(f"{API}/jobs/{second['id']}/rerun", json={"options": {"mode": "qc"}}).json()
    assert (third["name"], third["options"]["region"], third["options"]["mode"]) == ("pigs", "1", "qc")
    assert ([file["name"] for file in third["inputs"]], stored()) == (["a.fam", "a.bed"], 4230)
    front.client("admin").patch(f"{API}/admin/users/{user}", json={"max_storage_bytes": 4000}).raise_for_status()
    assert mine.post(f"{API}/jobs/{third['id']}/rerun").status_code == 413  # its result would need room
    for job, left in ((first, 4030), (second, 4030), (third, 0)):
        mine.delete(f"{API}/jobs/{job['id']}").raise_for_status()
        assert stored() == left


def test_a_training_runs_again_with_its_reference_and_map(front):
    admin, files = front.client("admin"), {"files": ("ref.vcf", b"calls"), "map": ("map.tsv", b"cM")}
    first = admin.post(f"{API}/admin/training", files=files, data={"panel": "p", "share_with": "everyone"}).json()
    again = admin.post(f"{API}/jobs/{first['id']}/rerun").json()
    assert again["id"] != first["id"] and [file["role"] for file in again["inputs"]] == ["genotypes", "map"]
    assert all(again[field] == first[field] for field in ("kind", "inputs", "options", "share_with"))


def test_the_example_with_its_key_is_one_job(front, user):
    replies = [front.client(user).post(f"{API}/jobs/example", headers={"Idempotency-Key": "k"}) for _ in range(2)]
    assert replies[0].json()["id"] == replies[1].json()["id"]
    assert front.client(user).get(f"{API}/jobs").json()["total"] == 1
    front.client("admin").delete(f"{API}/admin/panels/example").raise_for_status()


def test_tus_keeps_its_protocol(front):
    client = front.client()
    assert "creation" in client.options(f"{API}/uploads").headers["tus-extension"]
    assert client.post(f"{API}/uploads", headers={"Upload-Length": "5"}).status_code == 412
    url = create_upload(client, 5).headers["location"]
    assert append(client, url, 0, b"ab").headers["upload-offset"] == "2"
    assert append(client, url, 0, b"ab").status_code == 409
    assert append(client, url, 2, b"cdef").status_code == 413
    assert client.patch(url, content=b"c", headers=TUS | {"Upload-Offset": "2"}).status_code == 415
    head = client.head(url, headers=TUS).headers
    assert [head[name] for name in ("upload-offset", "upload-length", "tus-resumable")] == ["2", "5", "1.0.0"]
    assert client.delete(url, headers=TUS).status_code == 204
    assert client.head(url, headers=TUS).status_code == 404


def test_tus_takes_its_method_from_the_override_header(front):
    client = front.client()
    url = create_upload(client, 5).headers["location"]
    headers = TUS | {"Upload-Offset": "0", "Content-Type": "application/offset+octet-stream"}
    assert client.post(url, content=b"ab", headers=headers).status_code == 405
    sent = client.post(url, content=b"ab", headers=headers | {"X-HTTP-Method-Override": "PATCH"})
    head = client.post(url, headers=TUS | {"X-HTTP-Method-Override": "HEAD"})
    assert (sent.status_code, head.status_code, head.headers["upload-offset"]) == (204, 200, "2")
    assert client.post(url, headers=TUS | {"X-HTTP-Method-Override": "DELETE"}).status_code == 204
    assert client.post(url, headers=TUS | {"X-HTTP-Method-Override": "HEAD"}).status_code == 404


@pytest.mark.parametrize("metadata", ["filename YS52Y2Y=,is_final,type dGV4dA==", "other YQ==", None])
def test_tus_echoes_the_metadata_as_it_was_sent(front, metadata):
    headers = TUS | {"Upload-Length": "5"} | ({"Upload-Metadata": metadata} if metadata else {})
    url = front.client().post(f"{API}/uploads", headers=headers).headers["location"]
    assert front.client().head(url, headers=TUS).headers.get("upload-metadata") == metadata


def test_tus_keeps_the_bytes_of_a_broken_request_and_lets_one_write_at_a_time(front):
    client = front.client()
    url = create_upload(client, 1000).headers["location"]
    headers = TUS | {"Upload-Offset": 0, "Content-Type": "application/offset+octet-stream"}
    with send_part(front, f"PATCH {url}", headers, "x" * 300):
        until(lambda: client.head(url, headers=TUS).headers["upload-offset"] == "300")
        assert append(client, url, 300, b"y").status_code == 423
    until(lambda: append(client, url, 300, b"y" * 700).status_code == 204)
    assert (front.data_dir / "uploads" / url.rpartition("/")[2]).read_bytes() == b"x" * 300 + b"y" * 700


def test_abandoned_uploads_and_folders_are_cleared_but_no_unknown_folder(front, upload):
    job_id = front.submit(upload, panel="self")
    upload_id = create_upload(front.client(), 5).headers["location"].rpartition("/")[2]
    abandoned, _ = open_folder(front.store, "member", 0)  # as when the API is killed during a submission
    (front.data_dir / "jobs" / "unknown").mkdir()
    with front.store.write() as db:
        db.execute(update(uploads).filter_by(id=upload_id).values(expires_at=time.time()))
        db.execute(update(folders_to_tidy).values(due_at=0))
    until(lambda: files_of(front, abandoned) is None and not (front.data_dir / "uploads" / upload_id).exists())
    assert (files_of(front, job_id), files_of(front, "unknown")) == (["input-0"], [])


def test_a_retention_period_is_shown_and_kept(front, upload):
    def keep_for(days):
        policy = admin.get(f"{API}/admin/policy").json() | {"retention_days": days}
        admin.put(f"{API}/admin/policy", json=policy).raise_for_status()

    admin = front.client("admin")
    ended, queued = (front.submit(upload, panel="self") for _ in range(2))
    assert admin.post(f"{API}/jobs/{ended}/cancel").json()["expires_at"] is None
    keep_for(30)
    assert front.job(ended)["expires_at"] > front.job(ended)["ended_at"]
    keep_for(1e-6)
    until(lambda: files_of(front, ended) is None)
    keep_for(None)
    assert admin.get(f"{API}/jobs/{ended}").status_code == 404
    assert front.job(queued)["state"] == "queued"
    assert ended in admin.get(f"{API}/admin/audit", params={"action": "job.delete"}).text


def test_readiness_and_metrics_tell_of_the_missing_worker(front, upload):
    front.submit(upload, panel="self")
    ready = front.client(None).get("/readyz")
    assert (ready.status_code, ready.json()["checks"]) == (503, {"database": True, "disk": True, "workers": False})
    queued = front.client("admin").get(f"{API}/admin/jobs", params={"state": "queued"}).json()["total"]
    lines = front.client("admin").get("/metrics").text.splitlines()
    assert {f'genofill_jobs{{state="queued"}} {queued}.0', 'genofill_workers{queue="cpu"} 0.0'} <= set(lines)


def test_a_stopping_server_answers_those_who_wait(start_server, upload):
    server = start_server(worker=False, shutdown_seconds=60)
    job_id = server.submit(upload, panel="self")
    with server.client().stream("GET", f"{API}/jobs/{job_id}/events") as stream:
        assert server.stop() == 0
        assert b'"state":"queued"' in stream.read()
