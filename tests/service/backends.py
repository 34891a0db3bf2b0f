"""Throwaway PostgreSQL and Redis servers on loopback, from the installed programs."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.service.servers import Process, until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def postgres_program(name):
    folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(folders))


def installed():
    return bool(postgres_program("initdb") and shutil.which("redis-server"))


def _answers(ask, refusal):
    try:
        ask()
    except refusal:
        return False
    return True


class Postgres:
    def __init__(self, port=None, user="genofill", password=None):
        self.port, self.user, self.password = port or free_port(), user, password or secrets.token_hex()
        self._folder = Path(tempfile.mkdtemp(prefix="genofill-postgres-"))
        self._as_owner = {"cwd": self._folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self._folder, "postgres")
            self._as_owner["user"] = "postgres"
        initdb = [postgres_program("initdb"), "data", "-U", user, "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"]
        (self._folder / "password").write_text(self.password)
        (self._folder / "password").chmod(0o644)
        subprocess.run([*initdb, "--pwfile=password"], check=True, capture_output=True, **self._as_owner)
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://{self.user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def start(self):
        command = [postgres_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self._process = Process(command, self._folder / "log", **self._as_owner)
        until(lambda: _answers(lambda: psycopg.connect(self.url()).close(), psycopg.OperationalError), 60)

    def stop(self):
        """Stop at once, as in a crash: the next start replays the log."""
        self._process.popen.send_signal(signal.SIGQUIT)
        self._process.popen.wait()

    def new_database(self, name=None):
        name = name or f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)


class Redis:
    def __init__(self, folder):
        self.port, self._folder, self._databases = free_port(), folder, 0
        self.start()

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--databases", "256"]
        self._process = Process(command, self._folder / "redis.log", cwd=self._folder)
        until(lambda: _answers(redis.Redis("127.0.0.1", self.port, retry=None).ping, redis.ConnectionError), 60)

    def new_database(self):
        self._databases += 1
        return f"redis://127.0.0.1:{self.port}/{self._databases}"

    def close(self):
        self._process.kill()
