import re
import subprocess
from collections import Counter

from app.cli.local_server import GENOFILL
from genofill.example import EXAMPLE_FOLDER, install_example
from models_store.bundles import list_bundles


def test_the_example_is_small_and_every_model_beats_frequencies(tmp_path):
    assert sum(path.stat().st_size for path in EXAMPLE_FOLDER.glob("*.*")) < 8e6
    manifests = [bundle.manifest for bundle in list_bundles(install_example(tmp_path))]
    assert Counter(one.architecture for one in manifests) == {"mosaic": 12, "stici": 12, "scda": 12}
    assert len({one.core for one in manifests}) == 2
    assert all(score.mse < score.baseline_mse for one in manifests for score in one.scores.values())


def test_the_demo_runs_in_any_folder_and_measures_each_architecture(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "__init__.py").write_text("raise SystemExit('the wrong app')")
    done = subprocess.run([*GENOFILL, "demo", "--data-dir", "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    right = dict(re.findall(r"^(\w+) +[\d,]+ +([\d.]+)%", done.stdout, re.MULTILINE))
    assert list(right) == ["auto", "mosaic", "stici", "scda"]
    assert min(map(float, right.values())) > 97
    assert "is in bin 0.9-0.97" in done.stdout
    assert "is in bin 0.8-0.9" in done.stdout
    assert (tmp_path / "demo" / "demo-results" / "stici" / "report.html").exists()
