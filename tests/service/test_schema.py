"""schemathesis sends what the OpenAPI page allows, and what it forbids."""

import os
import subprocess
from pathlib import Path

from tests.service.cases import API, PANEL
from tests.service.servers import GENOFILL

EXAMPLES = os.environ.get("SCHEMA_EXAMPLES", "10")  # for each route
CHECKS = "not_a_server_error,response_schema_conformance"
HOOKS = (
    "import schemathesis\nschemathesis.serializer.alias('application/offset+octet-stream', 'application/octet-stream')"
)
# With these values, requests get past "not found". The token's id is fixed so that ours is not revoked.
CONFIG = """
hooks = "hooks"
[parameters]
"path.job_id" = "{job_id}"
"path.upload_id" = "{upload_id}"
"path.token_id" = 999
"query.wait" = 0
"header.tus-resumable" = "1.0.0"
[[operations]]
include-path-regex = "/admin/panels/"
parameters = {{ "path.name" = "{panel}" }}
"""


def test_no_request_gives_a_server_error(deployment, start_server, case, tmp_path):
    server = case.install(start_server(worker=False, **deployment()))
    job_id = server.submit(case.small, panel=PANEL)
    server.client().post(f"{API}/jobs/{job_id}/cancel")  # so that no request waits for it
    tus = {"Tus-Resumable": "1.0.0", "Upload-Length": "100"}
    upload_id = server.client("admin").post(f"{API}/uploads", headers=tus).headers["location"].rpartition("/")[2]
    (tmp_path / "hooks.py").write_text(HOOKS)
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(job_id=job_id, upload_id=upload_id, panel=PANEL))
    command = [
        *(Path(GENOFILL).with_name("schemathesis"), "run", f"{server.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {server.admin_token}", "--checks", CHECKS),
        *("--phases", "fuzzing", "--max-examples", EXAMPLES, "--seed", "1", "--generation-database", "none"),
        *("--exclude-path", "/readyz"),  # whose 503 is right: there is no worker
    ]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr[-2000:]
    assert "Traceback" not in server.log
    assert server.client("admin").get(f"{API}/me").status_code == 200
