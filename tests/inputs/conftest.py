import pytest

from tests.inputs.lab import Lab


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("lab"))


@pytest.fixture(scope="session")
def array(lab):
    """Every third site of a chromosome that has no A/T or C/G site."""
    return lab.truth["2"].array(3)


@pytest.fixture(scope="session")
def clean(lab, array):
    return lab.run(array)
