"""Compiled kernels never outlive the code that they were compiled from, and need no place to write."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import genofill_core
from genofill_core.compiled.cache import sources_of

PACKAGE = Path(genofill_core.__file__).parent
RUN = "from genofill_core.probe import value; print(value(), sum(value.stats.cache_hits.values()))"


@pytest.fixture
def install(tmp_path):
    """A copy of the compiler's part of the package, with a kernel that imports a constant from two files away."""
    package = tmp_path / "genofill_core"
    shutil.copytree(PACKAGE / "compiled", package / "compiled", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__init__.py").touch()
    (package / "far.py").write_text("NUMBER = 1\n")
    (package / "near.py").write_text("from genofill_core import (\n    far,\n)\n\nDOUBLE = 2 * far.NUMBER\n")
    (package / "probe.py").write_text(
        "from genofill_core.compiled.kernel import kernel\nfrom genofill_core.near import DOUBLE\n\n\n"
        "@kernel\ndef value():\n    return DOUBLE\n"
    )
    return package


def run(package, **variables):
    """Return the kernel's value, and whether it came from the cache."""
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", RUN]
    output = subprocess.check_output(command, cwd=package.parent, env=environment | variables, text=True)
    return tuple(map(int, output.split()))


def test_a_change_to_a_file_that_a_kernel_only_imports_compiles_it_again(install):
    assert [run(install), run(install)] == [(2, 0), (2, 1)]
    (install / "far.py").write_text("NUMBER = 5\n")
    assert run(install) == (10, 0)
    assert len(list(install.glob("__pycache__/probe.*.nbi"))) == 1


def test_a_kernel_runs_where_nothing_can_be_written(install):
    """Permissions don't stop root, but a file in a folder's place does."""
    (install / "__pycache__").touch()
    home = str(install / "far.py")
    assert run(install, HOME=home, XDG_CACHE_HOME=home) == (2, 0)


def test_the_stamp_follows_every_import_in_the_package():
    for path in (path for path in PACKAGE.rglob("*.py") if "@kernel" in path.read_text()):
        sources = {source.relative_to(PACKAGE.parent).with_suffix("").parts for source in sources_of(path)}
        modules = {".".join(parts).removesuffix(".__init__") for parts in sources}
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                assert node.module in modules or not node.module.startswith("genofill_core"), path
            elif isinstance(node, ast.Import):
                assert {one.name for one in node.names if one.name.startswith("genofill_core")} <= modules, path
