"""docker-compose.yml, without Docker: its services' own commands run as local processes."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import yaml

from tests.service import backends
from tests.service.cases import API
from tests.service.servers import GENOFILL, Process, Server, environment_with, until

ROOT = Path(__file__).parents[2]
COMPOSE = (ROOT / "docker-compose.yml").read_text()
SECRETS = {"POSTGRES_PASSWORD": os.urandom(8).hex(), "REDIS_PASSWORD": os.urandom(8).hex()}


@pytest.fixture(scope="module")
def services():
    filled = re.sub(r"\$\{(\w+):([?-])([^}]*)}", lambda m: SECRETS[m[1]] if m[2] == "?" else m[3] or '""', COMPOSE)
    return yaml.safe_load(filled)["services"]


def test_it_has_no_default_secret_and_publishes_only_the_api(services):
    assert set(re.findall(r"\$\{\w*PASSWORD(..)", COMPOSE)) == {":?"}
    assert {name: one["ports"] for name, one in services.items() if "ports" in one} == {"api": ["127.0.0.1:8000:8000"]}
    assert all("healthcheck" in service for service in services.values())
    targets = re.findall(r"^FROM runtime AS (\w+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert {service["build"]["target"] for service in services.values() if "build" in service} == set(targets)


def test_its_commands_run_a_job_and_pass_their_health_checks(services, case, tmp_path):
    if not backends.installed():
        pytest.skip("PostgreSQL and Redis are not installed")
    # Only addresses change: containers have names and ports of their own, and here all share loopback.
    ports = {port: str(backends.free_port()) for port in ("5432", "6379", "8000")}
    text = re.sub(r"(?<=@)(postgres|redis)(?=:)|0\.0\.0\.0", "127.0.0.1", json.dumps(services))
    local = json.loads(re.sub(r"\b(5432|6379|8000)\b", lambda match: ports[match[1]], text))
    programs = [Path(GENOFILL).parent, Path(backends.postgres_program("initdb")).parent, os.environ["PATH"]]
    image = environment_with({"data_dir": tmp_path / "data", "min_free_gb": 0})
    image["CUDA_VISIBLE_DEVICES"] = ""
    image["PATH"] = os.pathsep.join(map(str, programs))

    def run(name, *command):
        environment = image | local[name]["environment"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    def healthy(name):
        kind, *check = local[name]["healthcheck"]["test"]
        return run(name, *([shutil.which("sh"), "-c"] if kind == "CMD-SHELL" else []), *check).returncode == 0

    with ExitStack() as stack:
        wanted = local["postgres"]["environment"]  # the image's entry point makes these
        postgres = backends.Postgres(ports["5432"], wanted["POSTGRES_USER"], wanted["POSTGRES_PASSWORD"])
        stack.enter_context(closing(postgres)).new_database(wanted["POSTGRES_DB"])
        assert healthy("postgres")
        assert not any(map(healthy, ("redis", "api", "worker")))
        urls = {
            name: local["api"]["environment"][f"GENOFILL_{name.upper()}"] for name in ("database_url", "broker_url")
        }
        server = stack.enter_context(closing(Server(tmp_path, **urls)))
        started = {}
        for name in ("redis", "api", "worker", "gpu-worker"):
            environment = image | local[name]["environment"]
            command = local[name]["command"]
            if "--gpu" in command:  # no card is here, which such a worker must say
                refused = run(name, *command)
                assert (refused.returncode, "no usable GPU" in refused.stderr) == (1, True)
                command = [*command[: command.index("--gpu")], "--cpu"]
            process = Process(command, server.log_path, env=environment, cwd=tmp_path)
            started[name] = stack.enter_context(closing(process))
        server.port = ports["8000"]
        server.admin_token = run("api", "genofill", "token", "create", "boss", "--admin").stdout.strip()
        until(lambda: healthy("api"), 60, pause=0.5)
        until(lambda: len(server.workers()) == 2, 60, pause=0.5)
        assert all(map(healthy, ("redis", "worker")))
        case.run(case.install(server))
        assert server.client(None).get("/readyz").status_code == 200
        assert [user["name"] for user in server.client("admin").get(f"{API}/admin/users").json()] == ["boss", "member"]
        assert [started[name].stop() for name in ("gpu-worker", "worker", "api")] == [0, 0, 0]
        assert not any(secret in server.log for secret in ("gf_", *SECRETS.values()))
