"""Throwaway PostgreSQL and Redis servers, from the installed programs. They listen on loopback by default."""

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
    def __init__(self, port=None, user="genofill", password=None, host="127.0.0.1"):
        self.host = host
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
        (self._folder / "data" / "pg_hba.conf").write_text("host all all samenet scram-sha-256")
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://{self.user}:{self.password}@{self.host}:{self.port}/{database}"

    def start(self):
        command = [postgres_program("postgres"), "-D", "data", "-h", self.host, "-p", str(self.port), "-k", ""]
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
    def __init__(self, folder, host="127.0.0.1"):
        self.host, self.port, self._folder, self._databases = host, free_port(), folder, 0
        self._password = secrets.token_hex()
        self.start()

    def start(self):
        command = ["redis-server", "--bind", self.host, "--port", str(self.port), "--requirepass", self._password]
        command += ["--save", "", "--databases", "256"]
        self._process = Process(command, self._folder / "redis.log", cwd=self._folder)
        client = redis.Redis(self.host, self.port, password=self._password, retry=None)
        until(lambda: _answers(client.ping, redis.ConnectionError), 60)

    def new_database(self):
        self._databases += 1
        return f"redis://:{self._password}@{self.host}:{self.port}/{self._databases}"

    def close(self):
        self._process.kill()
