"""The TLS set-up of docs/operations.md, in a real nginx."""

import hashlib
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from tests.service.backends import free_port
from tests.service.cases import API
from tests.service.servers import Process, until

DOCS = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
HOST, CLIENT_ADDRESS = "impute.example.org", "127.0.0.7"
BLOCK, BLOCKS = hashlib.shake_128(b"").digest(1 << 20), 200


@pytest.fixture
def server(start_server):
    return start_server(worker=False, public_url=re.search(r"GENOFILL_PUBLIC_URL=(https://[\w.]+)", DOCS)[1])


@pytest.fixture
def browser(server, tmp_path):
    """A client that reaches `server` through the documented block, of which only the ports and the folder change."""
    if not (shutil.which("nginx") and shutil.which("openssl")):
        pytest.skip("nginx is not installed")
    port, [block] = free_port(), re.findall(r"```nginx\n(.*?)```", DOCS, re.DOTALL)
    for old, new in {
        "listen 443": f"listen 127.0.0.1:{port}",
        ":8000": f":{server.port}",
        "/etc/ssl": tmp_path,
    }.items():
        assert old in block
        block = block.replace(old, str(new))
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} {block} }}"
    (tmp_path / "nginx.conf").write_text(config)
    certify = (
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={HOST} -keyout impute.key"
    )
    subprocess.run([*certify.split(), "-out", "impute.pem"], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.create_default_context(cafile=tmp_path / "impute.pem")

    def listens():
        assert nginx.popen.poll() is None, (tmp_path / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        closing(Process(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"], tmp_path / "log")) as nginx,
        httpx.Client(
            base_url=f"https://127.0.0.1:{port}",
            transport=httpx.HTTPTransport(verify=tls, local_address=CLIENT_ADDRESS),
            headers={"Host": HOST, "X-Forwarded-For": "127.0.0.99"},  # which nginx must replace
            event_hooks={"request": [lambda request: request.extensions.update(sni_hostname=HOST)]},
            timeout=120,
            trust_env=False,
        ) as client,
    ):
        until(listens, 60)
        yield client


def test_a_large_upload_streams_through_with_a_secure_cookie_and_the_clients_address(server, browser):
    link, _, secret = server.setup_link.partition("#")
    assert link == f"https://{HOST}/join"
    joined = browser.post(f"{API}/invitations/accept", json={"secret": secret, "password": "a long enough password"})
    assert {"Secure", "HttpOnly"} <= set(joined.headers["set-cookie"].split("; "))
    browser.headers["X-CSRF-Token"] = joined.json()["csrf_token"]

    def form():
        part = b"--boundary\r\nContent-Disposition: form-data; name="
        yield part + b'"panel"\r\n\r\nself\r\n' + part + b'"files"; filename="large"\r\n\r\n'
        yield from [BLOCK] * BLOCKS
        until(lambda: any(path.stat().st_size for path in server.data_dir.glob("jobs/*/input-0")), 60)  # not buffered
        yield b"\r\n--boundary--\r\n"

    headers = {"Content-Type": "multipart/form-data; boundary=boundary"}
    job_id = browser.post(f"{API}/jobs", content=form(), headers=headers).raise_for_status().json()["id"]
    with server.store.files.input_path(job_id, 0).open("rb") as stored:
        assert [block == BLOCK for block in iter(lambda: stored.read(len(BLOCK)), b"")] == [True] * BLOCKS
    browser.delete(f"{API}/jobs/{job_id}").raise_for_status()

    tus = {"Tus-Resumable": "1.0.0", "Upload-Length": "1"}
    location = httpx.URL(f"https://{HOST}").join(browser.post(f"{API}/uploads", headers=tus).headers["location"])
    assert (location.scheme, location.netloc) == ("https", HOST.encode())
    addresses = {entry["action"]: entry["address"] for entry in browser.get(f"{API}/admin/audit").json()["items"]}
    assert {addresses[action] for action in ("session.start", "job.submit", "job.delete")} == {CLIENT_ADDRESS}
