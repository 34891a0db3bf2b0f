"""Run genofill and its peers in turn on one case, and score what they wrote."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks import tools
from benchmarks.cases import Case
from benchmarks.results import CaseResult, Measured, Results
from benchmarks.scores import Judge
from genofill_core.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Comparison:
    results: Results
    work: Path
    peers: list[str]
    repeats: int
    patience: float  # seconds: a tool that has used as many on a case runs no more rounds of it
    reuse_peers: bool

    @property
    def data_dir(self) -> Path:
        return self.work / "data"

    def peer_commands(self, case: Case) -> dict[str, list[str | Path]]:
        """Derive the case's files and build the peers' panels. Both are kept for later runs."""
        if case.derive:
            case.derive()
        out = self.work / "out"
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        compared = case.truth is not None or case.variation == "one-sample"
        wanted = [peer for peer in self.peers if compared and tools.peer_applies(peer, case)]
        if "beagle" in wanted:
            self._bref3(case)
        return {peer: tools.peer_command(peer, case, self.work / "peers", out) for peer in wanted}

    def _bref3(self, case: Case) -> Measured | None:
        """Build and time Beagle's panel, unless an earlier case or run has."""
        if case.reference is None:
            return None
        panel = tools.peer_panel("beagle", case.reference, self.work / "peers")
        if panel.name not in self.results.trainings or not panel.exists():
            self._note_training(panel, tools.build_peer_panel("beagle", case.reference, panel))
        return self.results.trainings[panel.name]

    def _note_training(self, panel: Path, run: tools.Run) -> None:
        measured = Measured(seconds=[run.seconds], peak_mb=run.peak_mb, disk_mb=tools.disk_mb(panel))
        self.results.trainings[panel.name] = measured
        self.results.save(self.work)

    def panel_for(self, case: Case) -> str:
        """Train it, unless an earlier case or run has."""
        if case.reference is None:
            return "self"
        panel = f"bench-{tools.fingerprint(case.reference, case.genetic_map)}"
        if panel not in self.results.trainings or not (self.data_dir / "panels" / panel).exists():
            shutil.rmtree(self.data_dir / "panels" / panel, ignore_errors=True)  # half a panel would train too fast
            self._note_training(self.data_dir / "panels" / panel, tools.train(case, panel, self.data_dir))
        return panel

    def run(self, case: Case, client: httpx.Client) -> CaseResult:
        commands, out = self.peer_commands(case), self.work / "out"
        result = CaseResult(inputs=tools.fingerprint(case.target, case.reference, case.genetic_map))
        earlier = self.results.cases.get(case.name)
        if self.reuse_peers and earlier and earlier.inputs == result.inputs:
            result.peers = dict(earlier.peers)
        commands = {peer: command for peer, command in commands.items() if peer not in result.peers}
        result.peers |= {peer: Measured() for peer in commands}

        try:
            options = {"panel": self.panel_for(case)}
            result.training = None if case.has_own_reference else self.results.trainings.get(options["panel"])
            result.bref3 = self._bref3(case) if "beagle" in result.peers else None
            first = tools.impute_warm(client, [case.target], options, out / "warm")  # reads the panel from disk
            if first > self.patience:
                result.warm.seconds.append(first)
            for _ in range(self.repeats):
                if self._wants_more(result.warm):
                    result.warm.seconds.append(tools.impute_warm(client, [case.target], options, out / "warm"))
                if self._wants_more(result.cold):
                    record(result.cold, tools.impute_cold([case.target], options, self.data_dir, out / "cold"))
                for peer, command in commands.items():
                    self._run_peer(result.peers[peer], command)
        except (tools.ToolFailed, InputError) as error:
            result.warm.failure = str(error)
            result.peers = {peer: measured for peer, measured in result.peers.items() if peer not in commands}
            return result

        if case.truth:
            judge = Judge(case.truth, case.target, case.reference)
            result.warm.scores = judge.score(out / "warm" / "imputed.vcf.gz")
            result.warm.disk_mb = tools.disk_mb(out / "warm" / "imputed.vcf.gz")
            for peer in commands.keys() & result.finished_peers.keys():
                result.peers[peer].scores = judge.score(out / f"{peer}.vcf.gz")
                result.peers[peer].disk_mb = tools.disk_mb(out / f"{peer}.vcf.gz")
        return result

    def _wants_more(self, measured: Measured) -> bool:
        return measured.failure is None and sum(measured.seconds) < self.patience

    def _run_peer(self, measured: Measured, command: list[str | Path]) -> None:
        if self._wants_more(measured):
            try:
                record(measured, tools.measure(command))
            except tools.ToolFailed as error:
                measured.failure = str(error)


def record(measured: Measured, run: tools.Run) -> None:
    measured.seconds.append(run.seconds)
    measured.peak_mb = max(measured.peak_mb or 0, run.peak_mb)
