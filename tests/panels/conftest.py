import shutil

import pytest

from models_store.panels import open_panel
from tests.panels.helpers import build_panel
from tests.simulate import simulate


@pytest.fixture(scope="session")
def bare_panel(tmp_path_factory):
    return build_panel(tmp_path_factory.mktemp("bare"), simulate(n_samples=120, n_sites=400))


@pytest.fixture
def panel(bare_panel, tmp_path):
    """400 sites of chromosome 1, with no models, in tmp_path/panels."""
    shutil.copytree(bare_panel.path, tmp_path / "panels" / "p")
    return open_panel(tmp_path / "panels", "p")
