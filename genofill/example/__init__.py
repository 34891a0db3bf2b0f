"""The example that ships with genofill: a small trained panel, two uploads, and the truth behind them."""

from pathlib import Path

from models_store.archive import import_panel
from models_store.panels import Panel

EXAMPLE_PANEL = "example"
EXAMPLE_FOLDER = Path(__file__).parent
EXAMPLE_ARCHIVE = EXAMPLE_FOLDER / "panel.zip"
EXAMPLE_REFERENCE = EXAMPLE_FOLDER / "reference.vcf.gz"
EXAMPLE_MAP = EXAMPLE_FOLDER / "map.tsv.gz"
EXAMPLE_UPLOAD = EXAMPLE_FOLDER / "array.vcf.gz"  # the sites of a genotyping array
EXAMPLE_SPORADIC = EXAMPLE_FOLDER / "sporadic.vcf.gz"  # every site, with a fifth of the calls missing
EXAMPLE_TRUTH = EXAMPLE_FOLDER / "truth.vcf.gz"


def install_example(panels_dir: Path) -> Panel:
    """Safe to repeat. Raises InputError if another panel has the example's name."""
    return import_panel(panels_dir, EXAMPLE_ARCHIVE)
