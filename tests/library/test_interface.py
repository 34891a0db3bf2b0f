import ast
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import genofill
from app.cli import main
from genofill.evaluation import spec as evaluation_spec
from genofill.example import EXAMPLE_TRUTH, EXAMPLE_UPLOAD
from genofill.spec import ImputeOptions
from genofill.training.spec import TrainOptions
from genofill_core.options import ReadOptions

ROOT = Path(__file__).parents[2]


def python(code, folder):
    environment = {name: value for name, value in os.environ.items() if name != "GENOFILL_DATA_DIR"}
    (folder / "study.py").write_text(code)
    done = subprocess.run(
        [sys.executable, "study.py"], cwd=folder, env=environment | {"PYTHONPATH": str(ROOT)}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_the_exports_are_pinned_and_documented():
    functions = ["evaluate", "impute", "train"]
    types = ["DosageMatrix", "Evaluation", "ImputeResult", "InputError", "Progress", "Quality", "TrainResult"]
    assert genofill.__all__ == dir(genofill) == types + functions
    page = (ROOT / "docs" / "library.md").read_text()
    for name in genofill.__all__:
        assert getattr(genofill, name).__name__ == name
        assert f"genofill.{name}" in page
    assert (ROOT / "genofill" / "py.typed").exists()


def test_importing_it_loads_nothing_else(tmp_path):
    code = "import sys, typing, importlib; old = set(sys.modules); import genofill; print(*sys.modules.keys() - old)"
    assert python(code, tmp_path).split() == ["genofill"]


def test_the_manuals_examples_run_among_a_users_own_modules(tmp_path):
    for name in ("pipeline", "app", "worker", "migrations", "client", "jobs_store"):
        (tmp_path / f"{name}.py").write_text(f"raise SystemExit('{name}.py was imported')")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "library.md").read_text(), re.DOTALL)
    assert str(tmp_path / "result" / "report.html") in python("\n".join(examples), tmp_path)
    assert (tmp_path / "genofill-data" / "panels" / "eur").is_dir()


@pytest.mark.parametrize(
    ("function", "model", "command"),
    [
        ("impute", ImputeOptions, ["impute"]),
        ("train", TrainOptions, ["train"]),
        ("evaluate", ReadOptions, ["evaluate", "score"]),
        ("evaluate", ReadOptions, ["evaluate", "hide"]),
    ],
)
def test_every_option_is_a_keyword_and_a_flag_with_those_for_reading_last(function, model, command):
    assert {"files", "data_dir", *model.model_fields} <= inspect.signature(
        getattr(genofill, function)
    ).parameters.keys()
    flags = re.findall(r"(?m)^  --([a-z0-9-]+)", CliRunner().invoke(main, [*command, "--help"]).stdout)
    names = [flag.replace("-", "_") for flag in flags]
    assert model.model_fields.keys() - {"settings"} <= set(names)
    assert names[-3 - len(ReadOptions.model_fields) :] == [*ReadOptions.model_fields, "data_dir", "json", "help"]


@pytest.mark.parametrize("source", [ImputeOptions, TrainOptions, ReadOptions, evaluation_spec])
def test_defaults_are_written_so_that_type_checkers_see_them(source):
    """They take `Field(None)` for a required keyword, and `Field(default=None)` for an optional one."""
    calls = [node for node in ast.walk(ast.parse(inspect.getsource(source))) if isinstance(node, ast.Call)]
    assert [ast.unparse(call) for call in calls if ast.unparse(call.func) == "Field" and call.args] == []


@pytest.mark.parametrize(
    ("function", "files", "keywords", "message"),
    [
        ("impute", EXAMPLE_UPLOAD, {"panel": "self"}, "`out`: Field required"),
        ("impute", EXAMPLE_UPLOAD, {"pannel": "self", "out": "o"}, "Did you mean `panel`"),
        ("impute", EXAMPLE_UPLOAD, {"panel": "self", "out": "o", "min_r2": 3}, "`min_r2`: .* less than or equal to 1"),
        ("impute", "absent.vcf", {"panel": "self", "out": "o"}, "no file absent.vcf"),
        ("impute", ".", {"panel": "self", "out": "o"}, "is a folder"),
        ("impute", iter([]), {"panel": "self", "out": "o"}, "at least one file"),
        ("train", EXAMPLE_TRUTH, {"panel": "p", "maps": "absent.map"}, "no file absent.map"),
        ("train", (), {"panel": "p"}, "no panel named 'p'"),
        ("evaluate", EXAMPLE_TRUTH, {"methods": "mode"}, "`methods`"),
        ("evaluate", EXAMPLE_TRUTH, {"result": EXAMPLE_TRUTH}, "`upload`: name the file"),
        ("evaluate", EXAMPLE_TRUTH, {"upload": EXAMPLE_UPLOAD}, "no meaning without `result`"),
        ("evaluate", EXAMPLE_TRUTH, {"result": EXAMPLE_TRUTH, "rates": [0.1]}, "`rates`: it has no meaning with"),
        ("evaluate", EXAMPLE_TRUTH, {"panel": "p", "folds": 2}, "`folds`: it has no meaning with `panel`"),
    ],
)
def test_a_wrong_call_is_explained(function, files, keywords, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(genofill.InputError, match=message):
        getattr(genofill, function)(files, **keywords)


def test_the_command_line_names_a_wrong_option_by_its_flag():
    result = CliRunner().invoke(main, ["evaluate", "cross-validate", str(EXAMPLE_TRUTH), "--rate", "2"])
    assert result.exit_code == 2
    assert "'--rate'" in result.stderr
