from contextlib import closing

import pytest

from tests.service import backends
from tests.service.cases import make_case
from tests.service.servers import Server

QUICK = {"lease_seconds": 4, "sweep_seconds": 0.3}


@pytest.fixture(scope="session")
def case(tmp_path_factory):
    return make_case(tmp_path_factory.mktemp("case"))


@pytest.fixture(scope="session")
def postgres():
    if not backends.installed():
        pytest.skip("PostgreSQL and Redis are not installed")
    with closing(backends.Postgres()) as running:
        yield running


@pytest.fixture(scope="session")
def redis(postgres, tmp_path_factory):
    with closing(backends.Redis(tmp_path_factory.mktemp("redis"))) as running:
        yield running


@pytest.fixture(scope="session")
def shared(postgres, redis):
    """Makes the settings of a new, empty shared deployment."""
    return lambda: {"database_url": postgres.new_database(), "broker_url": redis.new_database()}


@pytest.fixture(scope="module", params=["embedded", "shared"])
def deployment(request):
    return request.getfixturevalue("shared") if request.param == "shared" else dict


@pytest.fixture(scope="module")
def lab(deployment, case, tmp_path_factory):
    """A server with a worker and the simulated panel, on each deployment."""
    with closing(Server(tmp_path_factory.mktemp("lab"), **deployment(), **QUICK)) as server:
        yield case.install(server).start()


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    """An API with no worker, whose jobs stay queued."""
    with closing(Server(tmp_path_factory.mktemp("front"), worker=False, housekeeping_seconds=0.2)) as server:
        yield server.start()


@pytest.fixture
def upload(tmp_path):
    path = tmp_path / "calls.vcf"
    path.write_text("never read")
    return path


@pytest.fixture
def user(request):
    """A name that no other test uses."""
    return request.node.originalname[5:60]
