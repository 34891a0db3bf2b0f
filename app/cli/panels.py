"""genofill panels"""

import json
from collections import Counter
from pathlib import Path

import click

from app.cli.options import data_dir_option, json_option
from app.cli.tables import echo_table


@click.command("panels")
@data_dir_option
@json_option
def command(data_dir: Path, as_json: bool) -> None:
    """List the installed reference panels."""
    from models_store.bundles import count_models
    from models_store.panels import list_panels, panels_dir_in

    panels = list_panels(panels_dir_in(data_dir))
    if as_json:
        listed = [
            panel.manifest.model_dump(mode="json", exclude={"sources"})
            | {"name": panel.name, "models": count_models(panel)}
            for panel in panels
        ]
        click.echo(json.dumps(listed, indent=2))
    elif not panels:
        click.echo(f"{data_dir} holds no panel yet. Build one with: genofill train REFERENCE --panel NAME")
    else:
        rows = []
        for panel in panels:
            manifest, names = panel.manifest, list(panel.chromosomes)
            mapped = Counter(chromosome.has_map for chromosome in manifest.chromosomes)
            rows.append(
                [
                    panel.name,
                    manifest.species,
                    manifest.build,
                    manifest.n_samples,
                    manifest.n_rows,
                    ", ".join(names) if len(names) <= 3 else f"{names[0]} to {names[-1]} ({len(names)})",
                    "in part" if len(mapped) == 2 else "yes" if mapped[True] else "no",
                    "haplotypes" if manifest.has_haplotypes else "weights only",
                    ", ".join(f"{count} {name}" for name, count in count_models(panel).items()) or None,
                ]
            )
        echo_table(["PANEL", "SPECIES", "BUILD", "SAMPLES", "SITES", "CHROMOSOMES", "MAP", "HOLDS", "MODELS"], rows)
