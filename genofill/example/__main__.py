"""Rebuild the example's panel from the reference beside it: python -m genofill.example"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from genofill import train
from genofill.example import EXAMPLE_ARCHIVE, EXAMPLE_MAP, EXAMPLE_PANEL, EXAMPLE_REFERENCE
from genofill_core.models.registry import DEFAULT_ARCHITECTURE, WANT_GPU
from genofill_core.progress import Progress
from models_store.archive import export_panel
from models_store.bundles import list_bundles
from models_store.panels import open_panel, panels_dir_in

_REGION_ROWS = 640  # half of the example's sites


def _print_message(progress: Progress) -> None:
    if progress.message:
        click.echo(progress.message)


@click.command()
@click.option("--minutes", default=3.0, show_default=True, help="The budget of each network.")
def main(minutes: float) -> None:
    """Train every architecture on two regions for every default bin, and write panel.zip."""
    neural: dict[str, Any] = {"minutes": minutes, "preset": "compact", "settings": {"rows_per_model": _REGION_ROWS}}
    runs = {DEFAULT_ARCHITECTURE: {"settings": {"core_rows": _REGION_ROWS}}} | dict.fromkeys(WANT_GPU, neural)
    facts: dict[str, Any] = {"panel": EXAMPLE_PANEL, "maps": EXAMPLE_MAP, "species": "human", "build": "GRCh37"}
    with TemporaryDirectory() as scratch:
        for architecture, options in runs.items():
            chosen = facts | options | {"architecture": architecture}
            train(EXAMPLE_REFERENCE, data_dir=scratch, progress=_print_message, **chosen)
        panel = open_panel(panels_dir_in(Path(scratch)), EXAMPLE_PANEL)
        for bundle in list_bundles(panel):
            if any(score.loses_to_frequencies for score in bundle.manifest.scores.values()):
                raise click.ClickException(f"{bundle.id} does not beat allele frequencies. Give it more --minutes.")
        export_panel(panel, EXAMPLE_ARCHIVE)
    click.echo(f"Wrote {EXAMPLE_ARCHIVE} ({EXAMPLE_ARCHIVE.stat().st_size / 1e6:.1f} MB).")


main()
