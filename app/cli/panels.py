"""genofill panels"""

import json
from collections import Counter
from pathlib import Path

import click
from click.core import ParameterSource

from app.cli import install
from app.cli.options import data_dir_option, json_option
from app.cli.tables import echo_table
from genofill_core.errors import InputError


@click.group("panels", invoke_without_command=True)
@data_dir_option
@json_option
@click.pass_context
def command(context: click.Context, data_dir: Path, as_json: bool) -> None:
    """List the installed reference panels, or install, share, delete or upgrade one."""
    if context.invoked_subcommand:
        if any(context.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in context.params):
            raise click.UsageError(f"Put the options after `{context.invoked_subcommand}`.")
        return

    from models_store.bundles import count_models
    from models_store.panels import open_panel, panel_names, panels_dir_in

    panels = []
    for name in panel_names(panels_dir_in(data_dir)):
        try:
            panels.append(open_panel(panels_dir_in(data_dir), name))
        except InputError as damage:
            click.echo(damage, err=True)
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


command.add_command(install.command)


@command.command()
@click.argument("name")
@click.option(
    "--with",
    "audience",
    metavar="WHO",
    multiple=True,
    help="everyone, admins, or members' names with commas. It replaces the list. Leave it out to see the list.",
)
@data_dir_option
def share(name: str, audience: tuple[str, ...], data_dir: Path) -> None:
    """Say who may use a panel on the server, besides the admins.

    Using a panel amounts to reading it: a member can work out the reference's genotypes from a few jobs.
    """
    from jobs_store import audit, panel_access
    from jobs_store.store import open_store
    from models_store.panels import open_panel, panels_dir_in

    open_panel(panels_dir_in(data_dir), name)
    store = open_store(data_dir)
    with store.write() as db:
        if audience:
            panel_access.share(store, db, audit.SERVER, name, panel_access.parse_members(db, ",".join(audience)))
        members = panel_access.members(store, db, name)
    who = "Everyone" if members is None else f"Admins and {', '.join(members)}" if members else "Only admins"
    click.echo(f"{who} may use panel {name}, and so can work out its genotypes.")


@command.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Don't ask.")
@data_dir_option
def delete(name: str, yes: bool, data_dir: Path) -> None:
    """Delete a panel, with its models and its access list. The results of its jobs stay."""
    from jobs_store import audit
    from jobs_store.panel_removal import delete_panel
    from jobs_store.store import open_store

    if not yes:
        click.confirm(f"Delete panel {name} and all its models? This can't be undone", abort=True)
    delete_panel(open_store(data_dir), audit.SERVER, name)
    click.echo(f"Deleted panel {name}.")


@command.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@data_dir_option
def upgrade(names: tuple[str, ...], data_dir: Path) -> None:
    """Store panels of an earlier release in today's format, which is smaller and faster. By default, all of them.

    Their models and results stay the same. It is safe to interrupt, and the server can go on running.
    """
    from app.cli.progress import progress_bar
    from models_store.panels import open_panel, panel_lock, panel_names, panels_dir_in
    from models_store.upgrade import upgrade

    panels_dir = panels_dir_in(data_dir)
    for name in names or panel_names(panels_dir):
        open_panel(panels_dir, name)
        with panel_lock(panels_dir, name), progress_bar() as report:
            upgrade(open_panel(panels_dir, name), report)
        click.echo(f"Panel {name} is in today's format.")
