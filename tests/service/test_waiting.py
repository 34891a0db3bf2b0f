"""Requests that wait for a job's end."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from sqlalchemy import text

from tests.service.cases import API
from tests.service.servers import until


def test_waiting_requests_share_one_query_and_end_when_their_clients_go(shared, start_server, upload):
    server = start_server(worker=False, **shared())
    job_id = server.submit(upload, panel="self")
    request = f"GET {API}/jobs/{job_id}?wait=300 HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {server.token()}\r\n\r\n"

    def job_was_read_lately():
        with server.store.read() as db:
            recent = "pid <> pg_backend_pid() AND datname = current_database() AND query_start > now() - interval '1 s'"
            return db.scalar(text(f"SELECT count(*) FROM pg_stat_activity WHERE {recent} AND query ~ 'jobs.options'"))

    with ThreadPoolExecutor() as pool:
        patient = pool.submit(server.client().get, f"{API}/jobs/{job_id}", params={"wait": 300})
        with ExitStack() as stack:
            for _ in range(50):
                stack.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(request.encode())
            until(job_was_read_lately, 60)
            until(lambda: not job_was_read_lately(), 60)
        until(lambda: server.log.count('"status": 400') == 50, 60)
        assert not patient.done()
        server.client("admin").post(f"{API}/jobs/{job_id}/cancel")
        assert patient.result(60).json()["state"] == "cancelled"
    assert "Traceback" not in server.log
