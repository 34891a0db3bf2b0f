"""The body of the full-disk test. It is a program, because only the process that mounts the small disk can see it."""

import pickle
import sys
from contextlib import closing

import pytest

from tests.service.cases import API, PANEL, hold_midway, records
from tests.service.servers import Server, until


def fill_the_disk(case, folder, settings):
    with closing(Server(folder, **settings)) as server:
        case.install(server).start()
        done = [case.run(server)["id"] for _ in range(2)]
        job_id, child = hold_midway(server, case, server.api)
        filler = server.data_dir / "filler"

        def fill():
            with pytest.raises(OSError, match="No space"), filler.open("ab") as file:
                while True:
                    file.write(bytes(1 << 16))

        fill()
        refused = server.client().post(f"{API}/jobs", files={"files": ("a", b"calls")}, data={"panel": PANEL})
        assert refused.status_code == 507, refused.text
        assert server.client(None).get("/readyz").json()["checks"]["disk"] is False
        until(lambda: "task failed" in server.log, 60)
        assert not child.is_running()
        job = server.wait(job_id, "failed")
        assert ("disk filled up" in job["error"], job["files"]) == (True, []), job

        for _ in range(100):  # more writes than SQLite's log has yet held, with not one block free
            fill()
            assert records(server.download(done[0])) == case.expected[case.small]
        assert "not audited" not in server.log
        for one in (job_id, *done):
            fill()
            assert server.client().delete(f"{API}/jobs/{one}").status_code == 204
            assert server.client().get(f"{API}/jobs/{one}").status_code == 404
        filler.unlink()
        case.run(server)


if __name__ == "__main__":
    fill_the_disk(*pickle.load(sys.stdin.buffer))
