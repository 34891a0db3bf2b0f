"""The body of the full-disk test. It is a program, because only the process that mounts the small disk can see it."""

import pickle
import sys
from contextlib import closing

import pytest

from tests.service.cases import API, PANEL, hold_midway
from tests.service.servers import Server, until


def fill_the_disk(case, folder, settings):
    with closing(Server(folder, **settings)) as server:
        case.install(server).start()
        job_id, child = hold_midway(server, case, server.api)
        filler = server.data_dir / "filler"
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(50 << 20))
        refused = server.client().post(f"{API}/jobs", files={"files": ("a", b"calls")}, data={"panel": PANEL})
        assert refused.status_code == 507, refused.text
        assert server.client(None).get("/readyz").json()["checks"]["disk"] is False
        until(lambda: "task failed" in server.log, 60)
        assert not child.is_running()
        filler.unlink()
        job = server.wait(job_id, "failed")
        assert ("disk filled up" in job["error"], job["files"]) == (True, []), job
        case.run(server)


if __name__ == "__main__":
    fill_the_disk(*pickle.load(sys.stdin.buffer))
