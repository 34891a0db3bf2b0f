"""genofill models"""

import json
from pathlib import Path

import click
from click.core import ParameterSource

from app.cli.advice import advise_sharing
from app.cli.options import data_dir_option, json_option
from app.cli.tables import echo_table

_panel_option = click.option("--panel", "panel_name", required=True, help="The panel that the models belong to.")


@click.group("models", invoke_without_command=True)
@click.option("--panel", "panel_name", help="Only this panel's models.")
@click.option("--retired", "with_retired", is_flag=True, help="List retired models too.")
@click.option("--by-maf", is_flag=True, help="Show r2 in each bin of minor allele frequency.")
@data_dir_option
@json_option
@click.pass_context
def command(
    context: click.Context, panel_name: str | None, with_retired: bool, by_maf: bool, data_dir: Path, as_json: bool
) -> None:
    """List the models and their held-out scores, or export, import or retire them."""
    if context.invoked_subcommand:
        if any(context.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in context.params):
            raise click.UsageError(f"Put the options after `{context.invoked_subcommand}`.")
        return

    from models_store.bundles import list_bundles, retired_ids
    from models_store.panels import list_panels, open_panel, panels_dir_in

    panels_dir = panels_dir_in(data_dir)
    panels = [open_panel(panels_dir, panel_name)] if panel_name else list_panels(panels_dir)
    retired = {id_ for panel in panels for id_ in retired_ids(panel)}
    models = [(panel, bundle) for panel in panels for bundle in list_bundles(panel, with_retired=with_retired)]
    if as_json:
        listed = [
            {"id": bundle.id, "panel": panel.name, "region": bundle.manifest.region, "retired": bundle.id in retired}
            | bundle.manifest.model_dump(mode="json")
            for panel, bundle in models
        ]
        click.echo(json.dumps(listed, indent=2))
        return
    if not models:
        click.echo("There is no model yet. Train some with: genofill train REFERENCE --panel NAME")
        return

    maf_bins = list(next(iter(models[0][1].manifest.scores.values())).by_maf) if by_maf else []
    rows = []
    for panel, bundle in models:
        manifest = bundle.manifest
        for scored_bin, score in manifest.scores.items():
            notes = {
                "retired": bundle.id in retired,
                f"scored at {scored_bin}": scored_bin != str(manifest.missing_rate_bin),
                "unphased": not manifest.phased,
                "no better than frequencies": score.loses_to_frequencies,
            }
            rows.append(
                [
                    *(panel.name, bundle.id, manifest.region, manifest.missing_rate_bin),
                    *(score.mse, score.baseline_mse, score.error_rate, score.r2),
                    *(score.by_maf[name].r2 for name in maf_bins),
                    ", ".join(note for note, applies in notes.items() if applies),
                ]
            )
    headings = ["PANEL", "MODEL", "REGION", "MISSING RATE", "MSE", "BY FREQUENCY", "ERROR RATE", "R2"]
    echo_table([*headings, *(f"R2 {name}" for name in maf_bins), "NOTES"], rows)


@command.command("export")
@click.argument("model_ids", metavar="[MODEL]...", nargs=-1)
@_panel_option
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The zip file to write.")
@click.option("--weights-only", is_flag=True, help="Leave out the reference's haplotypes and sample names, and mosaic.")
@data_dir_option
def export(model_ids: tuple[str, ...], panel_name: str, out: Path, weights_only: bool, data_dir: Path) -> None:
    """Write a panel and its models, or the named ones, to one file."""
    from models_store.archive import export_panel
    from models_store.panels import open_panel, panels_dir_in

    panel = open_panel(panels_dir_in(data_dir), panel_name)
    count = len(export_panel(panel, out, model_ids, weights_only))
    holds = "holds" if panel.manifest.has_haplotypes and not weights_only else "can still reveal some of"
    click.echo(f"Wrote {count} models to {out}. It {holds} the reference's genotypes, so share it with the same care.")


@command.command("import")
@click.argument("archive", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--panel", "panel_name", help="Install it under this name, in place of its own.")
@data_dir_option
def import_(archive: Path, panel_name: str | None, data_dir: Path) -> None:
    """Install an exported panel, or add its models to the same panel here."""
    from models_store.archive import import_panel
    from models_store.bundles import count_models
    from models_store.panels import panel_names, panels_dir_in

    earlier = panel_names(panels_dir_in(data_dir))
    panel = import_panel(panels_dir_in(data_dir), archive, panel_name)
    click.echo(f"The checksums hold. Panel {panel.name} now has {sum(count_models(panel).values())} models.")
    if panel.name not in earlier:
        advise_sharing(panel.name)


@command.command("retire")
@click.argument("model_ids", metavar="MODEL...", nargs=-1, required=True)
@_panel_option
@click.option("--undo", is_flag=True, help="Bring retired models back.")
@data_dir_option
def retire(model_ids: tuple[str, ...], panel_name: str, undo: bool, data_dir: Path) -> None:
    """Stop choosing these models. Old jobs still name them."""
    from models_store.bundles import set_retired
    from models_store.panels import open_panel, panels_dir_in

    set_retired(open_panel(panels_dir_in(data_dir), panel_name), list(model_ids), not undo)
    click.echo(f"{'Restored' if undo else 'Retired'} {', '.join(model_ids)}.")
