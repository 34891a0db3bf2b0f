"""Real genofill processes on loopback, for tests and benchmarks."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from sqlalchemy import select

from jobs_store import credentials, users
from jobs_store.settings import Settings
from jobs_store.store import Store
from jobs_store.tables import tasks
from worker.broker import Broker

GENOFILL = str(Path(sys.executable).with_name("genofill"))
PATIENCE = 300  # seconds; a first job waits while Numba compiles


def until(condition, seconds=PATIENCE, pause=0.05):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s"
        time.sleep(pause)
    return value


def environment_with(settings):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("GENOFILL_")}
    return clean | {f"GENOFILL_{name.upper()}": str(value) for name, value in settings.items()}


class Process:
    """A command whose output goes to a file, and which leaves no descendant behind."""

    def __init__(self, command, log_path, **options):
        with log_path.open("ab") as log:
            self.popen = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)
        self.pid = self.popen.pid
        self._seen = []

    def descendants(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.pid).children(recursive=True) if self.popen.poll() is None else []
        return []

    def kill(self):
        """kill -9 this process alone."""
        self._seen += self.descendants()
        self.popen.kill()
        self.popen.wait()

    def stop(self):
        """Ask it to stop, and return its exit status."""
        self._seen += self.descendants()
        self.popen.terminate()
        return self.popen.wait(60)

    def close(self):
        self.kill()
        for process in self._seen:
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Server:
    """`genofill serve`. Each of `settings` becomes a GENOFILL_ variable."""

    def __init__(self, folder, *, worker=True, **settings):
        self.folder, self.data_dir = folder, folder / "data"
        self.log_path = folder / "server.log"
        self.settings = {"data_dir": self.data_dir, "shutdown_seconds": 1, "min_free_gb": 0.001} | settings
        self.port, self.admin_token, self.setup_link = 0, None, None
        self._command = [GENOFILL, "serve", "--worker" if worker else "--no-worker"]
        self._processes, self._clients, self.tokens = [], {}, {}
        self._store = None
        self.log_path.touch()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def store(self):
        """The server's state, as one more of its processes would see it."""
        known = {name: value for name, value in self.settings.items() if name in Settings.model_fields}
        self._store = self._store or Store(Settings(**known))
        return self._store

    @contextmanager
    def tasks_held(self):
        """Yield a connection. Meanwhile, no worker can take or record a task, and none is in the middle of doing so."""
        with self.store.write(lock="claims", durable=False) as db:
            if not self.store.database.is_sqlite:
                db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout=0; LOCK TABLE jobs IN EXCLUSIVE MODE")
            yield db

    def wait_for_heartbeat(self, job_id):
        """Return once a lease on the job has been renewed: with its child frozen, a worker then stays at that task."""
        seen = {}

        def renewed():
            with self.store.read() as db:
                leases = db.execute(select(tasks.c["lease", "lease_expires_at"]).filter_by(job_id=job_id)).all()
            return any(seen.setdefault(lease, expiry) != expiry for lease, expiry in leases)

        until(renewed)

    def spawn(self, command, **settings):
        process = Process(command, self.log_path, env=environment_with(self.settings | settings), cwd=self.folder)
        self._processes.append(process)
        return process

    def start(self):
        """Start, or start again on the same port and data."""
        earlier = len(self.log)
        self.api = self.spawn([*self._command, "--port", str(self.port)])

        def announced():
            assert self.api.popen.poll() is None, self.log
            return re.search(r"Serving .*\n", self.log[earlier:])

        until(announced)
        sockets = psutil.Process(self.api.pid).net_connections()
        self.port = next(one.laddr.port for one in sockets if one.status == psutil.CONN_LISTEN)
        if secrets := re.search(r"Set a password: (\S+)\s+Admin token: +(\S+)", self.log[earlier:]):
            self.setup_link, self.admin_token = secrets.groups()
        self.client(None).get("/healthz").raise_for_status()
        return self

    def start_worker(self, *arguments, prefix=(), **settings):
        """Return the process once it has checked in. `prefix` is a command that replaces itself with the worker."""
        worker = self.spawn([*prefix, GENOFILL, "worker", *arguments], **settings)

        def checked_in():
            assert worker.popen.poll() is None, self.log
            return any(one["name"].endswith(f"-{worker.pid}") for one in self.workers())

        until(checked_in, pause=0.2)
        return worker

    def workers(self):
        return self.client("admin").get("/api/v1/admin/workers").json()

    def queue_lengths(self):
        with Broker(self.store).celery.connection() as connection:
            return [connection.default_channel.queue_declare(queue).message_count for queue in ("cpu", "gpu")]

    def kill(self):
        self.api.kill()

    def stop(self):
        return self.api.stop()

    def close(self):
        for client in self._clients.values():
            client.close()
        for process in self._processes:
            process.close()
        if self._store:
            self._store.database.engine.dispose()

    def token(self, user="member"):
        """The user is made if new. "admin" is the first admin."""
        if user == "admin":
            return self.admin_token
        if user not in self.tokens:
            with self.store.write() as db:
                found = users.find(db, user) or users.create(db, user, "member")
                self.tokens[user], _ = credentials.issue(db, found.id, "token", credentials.DAY, "tests")
        return self.tokens[user]

    def client(self, user="member"):
        """An httpx client that is this user, or nobody for None. Paths start at the server's root."""
        if user not in self._clients:
            headers = {"Authorization": f"Bearer {self.token(user)}"} if user else {}
            options = {"base_url": self.url, "timeout": PATIENCE + 10, "trust_env": False, "verify": False}
            self._clients[user] = httpx.Client(headers=headers, **options)
        return self._clients[user]

    def submit(self, *paths, user="member", **fields):
        """Return the accepted job's id."""
        files = [("files", (path.name, path.read_bytes())) for path in paths]
        reply = self.client(user).post("/api/v1/jobs", files=files, data=fields)
        assert reply.status_code == 202, reply.text
        return reply.json()["id"]

    def job(self, job_id, wait=0):
        return self.client("admin").get(f"/api/v1/jobs/{job_id}", params={"wait": wait}).raise_for_status().json()

    def wait(self, job_id, state="succeeded"):
        job = self.job(job_id, PATIENCE)
        assert job["state"] == state, f"{job['state']}: {job['error']}\n{self.log[-3000:]}"
        return job

    def job_log(self, job_id):
        return [line["message"] for line in self.client("admin").get(f"/api/v1/jobs/{job_id}/log").json()]

    def download(self, job_id, name="imputed.vcf.gz"):
        return self.client("admin").get(f"/api/v1/jobs/{job_id}/files/{name}").raise_for_status().content
