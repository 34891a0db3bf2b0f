"""The recipes in docs/client.md, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from genofill.example import EXAMPLE_UPLOAD

MANUAL = Path(__file__).parents[2] / "docs" / "client.md"


@pytest.mark.parametrize(
    ("language", "program", "needs", "result"),
    [("python", sys.executable, [], "results/imputed.vcf.gz"), ("bash", "bash", ["curl", "jq"], "imputed.vcf.gz")],
    ids=["python", "curl"],
)
def test_recipe_gives_a_result_or_the_jobs_error(server, truncated_vcf, tmp_path, language, program, needs, result):
    if not all(map(shutil.which, needs)):
        pytest.skip(f"needs {' and '.join(needs)}")
    [code] = re.findall(rf"```{language}\n(.*?)```", MANUAL.read_text(), re.S)
    login = {"GENOFILL_URL": server.url, "GENOFILL_TOKEN": server.token("cook"), "XDG_CONFIG_HOME": str(tmp_path)}

    def run(upload):
        shutil.copy(upload, tmp_path / "array.vcf.gz")
        return subprocess.run(
            [program, "-c", code], cwd=tmp_path, env=os.environ | login, capture_output=True, text=True
        )

    failure = run(truncated_vcf)
    assert failure.returncode != 0 and "truncated" in failure.stderr
    success = run(EXAMPLE_UPLOAD)
    assert success.returncode == 0, success.stderr
    assert (tmp_path / result).stat().st_size > EXAMPLE_UPLOAD.stat().st_size
