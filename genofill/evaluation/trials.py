"""Hiding known genotypes and imputing them again, with an installed panel or by cross-validation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from genofill.evaluation.files import new_folder, read, read_estimates, write_vcf
from genofill.evaluation.runs import Evaluation, Run
from genofill.evaluation.spec import TrialOptions
from genofill.imputation import steps
from genofill.imputation.checking import panel_view
from genofill.paths import existing_files
from genofill.spec import ImputeJob, ImputeOptions, InputFile
from genofill.training import train
from genofill.training.spec import TrainJob, TrainOptions
from genofill_core.data.calls import IS_COMPLETE, Calls, hide
from genofill_core.errors import InputError
from genofill_core.evaluation.baselines import BASELINES
from genofill_core.evaluation.hiding import choose_hidden, whole_sites
from genofill_core.evaluation.matching import observed_in
from genofill_core.evaluation.scores import scores_of
from genofill_core.evaluation.sums import ScoreSums
from genofill_core.evaluation.truth import Estimate, Truth
from genofill_core.genome.species import Genome
from genofill_core.harmonise import harmonise
from genofill_core.models.bins import DEFAULT_BINS, MissingRateBin
from genofill_core.models.registry import AUTOENCODER, AUTOENCODER_FORM, DEFAULT_ARCHITECTURE, WANT_GPU
from genofill_core.options import ReadOptions
from genofill_core.progress import Progress, Report
from models_store.panels import Panel, open_panel

_MASK_RATE_WIDTH = 0.001  # of the bin that stands for one mask rate


def with_panel(files: Sequence[Path], trial: TrialOptions, panel: Panel, scratch: Path, report: Report) -> Evaluation:
    """The baselines learn from the panel's haplotypes."""
    if AUTOENCODER in trial.methods:
        raise InputError(
            f"A panel holds no model for the method {AUTOENCODER}. Use `genofill evaluate cross-validate`."
        )
    experiment = _Experiment(files, trial, panel, scratch, report)
    if shared := set(experiment.samples) & set(panel.samples):
        raise InputError(
            f"Panel {panel.name} holds {len(shared)} of these samples, such as {min(shared)!r}, so their scores would "
            "flatter it. Leave them out, or use `genofill evaluate cross-validate`."
        )
    everyone = np.arange(len(experiment.samples))
    baselines, models = _methods(trial, "auto")
    if baselines:
        experiment.run_baselines(baselines, everyone, list(_panel_calls(panel, experiment.places)))
    experiment.run_models(models, everyone, panel)
    return experiment.evaluation()


def cross_validate(files: Sequence[Path], trial: TrialOptions, scratch: Path, report: Report) -> Evaluation:
    """Each fold is imputed by a panel that is built and trained on the others. Scores pool the folds."""
    experiment = _Experiment(files, trial, None, scratch, report)
    if len(experiment.samples) < 2 * trial.folds:
        raise InputError(f"{len(experiment.samples)} samples are too few for {trial.folds} folds. Use fewer folds.")
    fold_of = np.random.default_rng(trial.seed).permutation(len(experiment.samples)) % trial.folds
    baselines, models = _methods(trial, DEFAULT_ARCHITECTURE)
    mask_rates: list[float | None] = [*trial.mask_rates] or [None]
    # The autoencoder has a panel to itself, or it would be taken for the architecture that it is a form of.
    panels = [name for name in models if name != AUTOENCODER], [name for name in models if name == AUTOENCODER]
    for fold in range(trial.folds):
        report(Progress("Evaluating", message=f"Fold {fold + 1} of {trial.folds}"))
        targets, others = np.flatnonzero(fold_of == fold), np.flatnonzero(fold_of != fold)
        reference = [truth.calls[:, others] for truth in experiment.truths]
        experiment.run_baselines(baselines, targets, reference)
        for mask_rate, methods in product(mask_rates, filter(None, panels)):
            with TemporaryDirectory(dir=scratch) as folder:
                names = [experiment.samples[sample] for sample in others]
                file = write_vcf(
                    Path(folder) / "reference.vcf.gz", experiment.truths, reference, names, drop_empty=False
                )
                bins = (
                    [MissingRateBin(max(0, mask_rate - _MASK_RATE_WIDTH), mask_rate)]
                    if mask_rate
                    else experiment.bins()
                )
                panel = _train_panel(file, methods, bins, trial, report)
                experiment.run_models(methods, targets, panel, mask_rate)
    return experiment.evaluation()


def _methods(trial: TrialOptions, default: str) -> tuple[list[str], list[str]]:
    """Return the baselines and the models, each once."""
    methods: list[str] = [*dict.fromkeys(trial.methods)] or [default, "mode"]
    return [name for name in methods if name in BASELINES], [name for name in methods if name not in BASELINES]


def _form_of(method: str) -> tuple[str, dict[str, bool]]:
    return AUTOENCODER_FORM if method == AUTOENCODER else (method, {})


def _train_panel(
    file: Path, methods: list[str], bins: list[MissingRateBin], trial: TrialOptions, report: Report
) -> Panel:
    """The method "auto" chooses among the other methods, or is the default architecture if it stands alone."""
    settings = {"array_masks": trial.by == "array" or trial.array is not None} if trial.mask_rates else {}
    for method in [name for name in methods if name != "auto"] or [DEFAULT_ARCHITECTURE]:
        architecture, fixed = _form_of(method)
        options = {
            "panel": "fold",
            "architecture": architecture,
            "missing_rate": ",".join(map(str, bins)),
            "minutes": trial.minutes,
            "seed": trial.seed,
            "settings": settings | trial.settings | fixed if architecture in WANT_GPU else {},
        }
        job = TrainJob(
            inputs=[InputFile(path=file, name="the other folds")],
            genetic_maps=[InputFile(path=path, name=path.name) for path in existing_files(trial.maps)],
            options=TrainOptions.model_validate(options),
            panels_dir=file.parent / "panels",
            work_dir=new_folder(file.parent),
        )
        train(job, report)
    return open_panel(file.parent / "panels", "fold")


def _panel_calls(panel: Panel, places: list[tuple[str, NDArray[np.int32]]]) -> Iterator[Calls]:
    for chromosome, rows in places:
        if (haplotypes := panel.reference(chromosome).haplotypes) is None:
            raise InputError(f"Panel {panel.name} holds weights only, and the baselines need its genotypes.")
        yield haplotypes.calls(range(rows[0], rows[-1] + 1), haplotypes.samples)[rows - rows[0]]


class _Experiment:
    """The truth, what is hidden of it at each rate, and every method's sums. All methods get the same gaps."""

    def __init__(
        self, files: Sequence[Path], trial: TrialOptions, panel: Panel | None, scratch: Path, report: Report
    ) -> None:
        self._scratch, self._report = scratch, report
        self._sums: dict[tuple[str, float | None, float | None], ScoreSums] = defaultdict(ScoreSums)
        self.truths: list[Truth] = []
        self.places: list[tuple[str, NDArray[np.int32]]] = []  # each truth's chromosome and rows in the panel

        genotypes = read(files, scratch, trial)
        names = [one.name for one in genotypes.chromosomes]
        wanted = [Genome.of(None, None, names, trial.chromosomes).find(name, names) for name in trial.chromosomes] or [
            *names
        ]
        if None in wanted:
            absent = trial.chromosomes[wanted.index(None)]
            raise InputError(f"The genotypes have no chromosome {absent}. They have {', '.join(names[:30])}.")
        genotypes = replace(
            genotypes, chromosomes=[one for one in genotypes.chromosomes if one.name in wanted], table=None
        )
        cohort = harmonise(genotypes, panel_view(panel) if panel else None, new_folder(scratch)).cohort
        self.samples = cohort.samples
        for one in cohort.chromosomes:
            if one.panel_name is not None:
                variants = panel.reference(one.panel_name).variants_at(one.rows) if panel else one.typed
                self.truths.append(Truth(one.name, variants, one.calls(0, len(one.rows))))
                self.places.append((one.panel_name, one.rows))
        if not self.truths:
            raise InputError("None of these sites is in the panel. Check its species and its genome build.")
        self._hidden = self._choose_hidden(trial)

    def _choose_hidden(self, trial: TrialOptions) -> dict[float | None, list[NDArray[np.bool_]]]:
        if trial.array is None:
            rng = np.random.default_rng(trial.seed)
            rates = dict.fromkeys(trial.rates)
            return {rate: [choose_hidden(one, trial.by, rate, rng) for one in self.truths] for rate in rates}
        array = read(existing_files(trial.array), self._scratch, trial)
        typed = [observed_in(array, truth, np.arange(len(array.samples))).any(axis=1) for truth in self.truths]
        if not any(rows.any() for rows in typed):
            raise InputError(f"{trial.array} has none of these sites. Check that both are on the same build.")
        pairs = zip(self.truths, typed, strict=True)
        return {None: [whole_sites(truth, ~np.logical_or.reduceat(rows, truth.first_rows)) for truth, rows in pairs]}

    def bins(self) -> list[MissingRateBin]:
        """The default bins that jobs will ask for: gaps that the input had already count too."""
        rates = [
            np.median((hidden | ~IS_COMPLETE[truth.calls]).mean(axis=0))
            for masks in self._hidden.values()
            for truth, hidden in zip(self.truths, masks, strict=True)
        ]
        return [bin_ for bin_ in DEFAULT_BINS if any(map(bin_.holds, rates))]

    def run_baselines(self, methods: list[str], targets: NDArray[np.intp], reference: Sequence[Calls]) -> None:
        for rate in self._hidden if methods else []:
            given = self._given(rate, targets)
            for method in methods:
                self._report(Progress(f"Running {method}"))
                self._add((method, rate, None), targets, map(BASELINES[method], self.truths, reference, given))

    def run_models(
        self, methods: list[str], targets: NDArray[np.intp], panel: Panel, mask_rate: float | None = None
    ) -> None:
        names = [self.samples[sample] for sample in targets]
        for rate in self._hidden:
            for method in methods:
                with TemporaryDirectory(dir=self._scratch) as name:
                    folder = Path(name)
                    upload = write_vcf(folder / "in.vcf.gz", self.truths, self._given(rate, targets), names, True)
                    job = ImputeJob(
                        inputs=[InputFile(path=upload, name="the genotypes with gaps")],
                        options=ImputeOptions.model_validate(
                            {"panel": panel.name, "architecture": _form_of(method)[0], "fields": "GT,DS,GP"}
                        ),
                        panels_dir=panel.path.parent,
                        work_dir=new_folder(folder),
                        out_dir=new_folder(folder),
                    )
                    steps.run(job, self._report)
                    found = read_estimates(job.out_dir / "imputed.vcf.gz", self.truths, names, folder, ReadOptions())
                    self._add((method, rate, mask_rate), targets, iter(found))

    def evaluation(self) -> Evaluation:
        runs = [
            Run(method=method, missing_rate=rate, mask_rate=mask_rate, scores=scores_of(sums))
            for (method, rate, mask_rate), sums in self._sums.items()
        ]
        if not all(run.scores for run in runs):
            raise InputError("No known genotype was hidden, so there is nothing to score. Hide more of them.")
        return Evaluation(samples=len(self.samples), runs=sorted(runs, key=lambda run: run.missing_rate or 0))

    def _given(self, rate: float | None, targets: NDArray[np.intp]) -> list[Calls]:
        return [
            np.where(hidden[:, targets], hide(truth.calls[:, targets]), truth.calls[:, targets])
            for truth, hidden in zip(self.truths, self._hidden[rate], strict=True)
        ]

    def _add(
        self, run: tuple[str, float | None, float | None], targets: NDArray[np.intp], estimates: Iterator[Estimate]
    ) -> None:
        for truth, hidden, estimate in zip(self.truths, self._hidden[run[1]], estimates, strict=True):
            self._sums[run].add(truth, hidden[:, targets], estimate, targets)
