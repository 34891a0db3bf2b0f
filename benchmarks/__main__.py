"""`make bench`. Give it options with ARGS, as in: make bench ARGS="--cases FOLDER --only 'chr20*'"."""

from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

import click

from app.cli.local_server import local_server
from benchmarks.cases import Case, cases_in
from benchmarks.comparison import Comparison
from benchmarks.features import time_features
from benchmarks.report import write_report
from benchmarks.results import Measured, Results
from benchmarks.simulate import SIZES, simulate_case
from benchmarks.tools import PEERS, installed_peers
from genofill.example import EXAMPLE_FOLDER

_PARTS = ("prepare", "compare", "features", "list", "report")
_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
_VARIED_BYTES = 1_000_000  # a larger reference's variations take minutes each, so they run only when they are named


@click.command(context_settings={"show_default": True, "max_content_width": 110})
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--cases", "folders", type=_FOLDER, multiple=True, help="A case, or a folder of them; repeatable.")
@click.option("--simulate", type=click.Choice(list(SIZES)), multiple=True, help="Add a simulated case; repeatable.")
@click.option("--only", multiple=True, metavar="PATTERN", help="Only the cases or features that match; repeatable.")
@click.option("--skip", multiple=True, metavar="PATTERN", help="None of those that match; repeatable.")
@click.option("--repeats", default=3, type=click.IntRange(1), help="The rounds of each case.")
@click.option("--patience", default=30.0, help="A tool that has used this many seconds on a case does no more rounds.")
@click.option("--reuse-peers", is_flag=True, help="Keep the peers' earlier figures for a case, and run only genofill.")
@click.option("--no-peers", is_flag=True, help="Don't run Beagle or Minimac4.")
@click.option("--retrain", is_flag=True, help="Build our panels and Beagle's again, as after a change to training.")
@click.option("--work", type=_FOLDER, default="bench-work", help="Keeps panels, derived cases and results.")
@click.option("--docs", type=_FOLDER, help="Also put the tables and the plot into this folder's benchmarks.md.")
def main(
    parts: tuple[str, ...],
    folders: tuple[Path, ...],
    simulate: tuple[str, ...],
    only: tuple[str, ...],
    skip: tuple[str, ...],
    repeats: int,
    patience: float,
    reuse_peers: bool,
    no_peers: bool,
    retrain: bool,
    work: Path,
    docs: Path | None,
) -> None:
    """Compare genofill with Beagle and Minimac4, and time its features.

    By default it does `compare` and `features`, on the example and a small simulated case. `prepare` only derives the
    cases and builds the peers' panels, `list` names the cases, and `report` prints the results so far.
    """
    parts = parts or ("compare", "features")
    work.mkdir(parents=True, exist_ok=True)
    results = Results.load(work)
    if retrain:
        results.trainings.clear()

    def wanted(name: str) -> bool:
        return (not only or any(fnmatch(name, one) for one in only)) and not any(fnmatch(name, one) for one in skip)

    if {"prepare", "compare", "list"} & set(parts):
        found = _cases(folders, simulate, work)
        cases = [case for case, is_usual in found if wanted(case.name) and (is_usual or only)]
        if "list" in parts:
            click.echo("\n".join(case.name for case in cases))
        peers = [] if no_peers else installed_peers()
        if missing := [peer for peer in PEERS if peer not in peers and not no_peers]:
            click.echo(f"Left out: {', '.join(missing)}. On Debian: apt-get install beagle minimac4 bcftools")
        comparison = Comparison(
            results=results, work=work, peers=peers, repeats=repeats, patience=patience, reuse_peers=reuse_peers
        )
        for case in cases if "prepare" in parts else ():
            click.echo(f"Preparing {case.name}")
            comparison.peer_commands(case)
        if "compare" in parts and cases:
            _compare(comparison, cases)
    if "features" in parts:
        for result in time_features(work, wanted):
            results.features[f"{result.feature}, by {result.interface}"] = result
            results.save(work)
            click.echo(f"{result.feature}, by {result.interface}: {_brief(result.small)}, {_brief(result.large)}")
    if {"compare", "features", "report"} & set(parts):
        click.echo(f"\n{write_report(results, work, docs)}\nThis is saved in {work}, with a plot and results.json.")


def _cases(folders: tuple[Path, ...], simulate: tuple[str, ...], work: Path) -> Iterator[tuple[Case, bool]]:
    """Yield each case, and whether it runs without being named."""
    named = {path.parent.name: path.parent for folder in folders for path in sorted(folder.rglob("truth.vcf.gz"))}
    if folders and not named:
        raise click.BadParameter("no folder in it has a truth.vcf.gz", param_hint="--cases")
    if not folders and not simulate:
        named, simulate = {"example": EXAMPLE_FOLDER}, ("small",)
    for name in simulate:
        named[name] = work / "simulated" / name
        if not (named[name] / "truth.vcf.gz").exists():
            click.echo(f"Simulating the {name} case")
            simulate_case(named[name], SIZES[name])
    for name, folder in named.items():
        is_small = (folder / "reference.vcf.gz").exists() and (
            folder / "reference.vcf.gz"
        ).stat().st_size < _VARIED_BYTES
        yield from ((case, is_small or not case.variation) for case in cases_in(folder, name, work))


def _compare(comparison: Comparison, cases: list[Case]) -> None:
    with local_server(comparison.data_dir, "bench", ["--admin"]) as client:
        for case in cases:
            result = comparison.results.cases[case.name] = comparison.run(case, client)
            comparison.results.save(comparison.work)
            tools = {"warm": result.warm, "cold": result.cold, **result.peers}
            click.echo(f"{case.name}: " + ", ".join(f"{name} {_brief(measured)}" for name, measured in tools.items()))


def _brief(measured: Measured | None) -> str:
    if measured is None or not (measured.seconds or measured.failure):
        return "not run"
    if measured.failure:
        return f"FAILED ({measured.failure})"
    return f"{measured.median:.2f} s" + (f" (mse {measured.scores.mse:.4g})" if measured.scores else "")


main(prog_name="python -m benchmarks")
