import json

import pytest
from click.testing import CliRunner

from app.cli import main
from genofill.spec import ImputeOptions
from tests.imputation.jobs import ARRAY
from tests.simulate import simulate, write_vcf


@pytest.fixture
def impute(lab, tmp_path):
    def invoke(upload, *options):
        path = write_vcf(tmp_path / "upload.vcf", upload) if hasattr(upload, "calls") else upload
        arguments = ["impute", path, "--panel", "sim", "--out", tmp_path / "out", "--data-dir", lab.folder, *options]
        return CliRunner().invoke(main, list(map(str, arguments)))

    return invoke


def test_it_gives_the_pipelines_result_and_replaces_an_earlier_one(impute, plain, tmp_path):
    assert "imputed.bcf" in impute(ARRAY, "--output-format", "bcf", "--min-r2", "0.3").stdout
    (tmp_path / "out" / "notes.txt").write_text("mine")
    result = impute(ARRAY, "--json")
    assert {file["name"]: file["sha256"] for file in json.loads(result.stdout)["files"]} == plain.checksums()
    expected = {*plain.checksums(), "quality.json", "report.html", "notes.txt"}
    assert {path.name for path in (tmp_path / "out").iterdir()} == expected


def test_a_refusal_goes_to_stderr_and_spares_an_earlier_result(impute, tmp_path):
    impute(ARRAY)
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    result = impute(simulate(20, 400, seed=9, start=11_600, spacing=3000))
    assert (result.exit_code, result.stdout) == (1, "")
    assert str(tmp_path / "out" / "qc" / "report.html") in result.stderr and "Traceback" not in result.stderr
    assert all(path.read_bytes() == content for path, content in before.items())


def test_it_never_overwrites_its_input(impute, tmp_path):
    impute(ARRAY)
    own = tmp_path / "out" / "imputed.vcf.gz"
    before = own.read_bytes()
    result = impute(own)
    assert result.exit_code == 1 and "would overwrite the input" in result.stderr
    assert own.read_bytes() == before


def test_every_option_is_offered_and_checked(impute):
    text = CliRunner().invoke(main, ["impute", "--help"]).stdout
    assert all(f"--{name.replace('_', '-')}" in text for name in ImputeOptions.model_fields)
    result = impute(ARRAY, "--min-r2", "3")
    assert result.exit_code == 2 and "--min-r2" in result.stderr
