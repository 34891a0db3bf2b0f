"""Score any tool's result against a case's truth. It shares no code with genofill, so that it can judge it.

Scored are the genotypes that the target hides, at biallelic sites that vary in the reference.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cyvcf2
import numpy as np
from numpy.typing import NDArray

from benchmarks.vcf_text import is_phased, read_header, read_lines

MAF_EDGES = (0.0, 0.005, 0.01, 0.05, 0.5)
cyvcf2.cyvcf2.set_htslib_log_level(1)  # errors only: Beagle declares no contigs
Site = tuple[str, int, str, str]


@dataclass(frozen=True)
class Scores:
    hidden: int
    mse: float  # of the ALT dosage
    error_rate: float  # of GT
    r2: dict[str, float]  # of the minor allele's dosage, pooled in each bin of the reference's MAF
    unanswered: int  # hidden genotypes that the result lacks; each is scored as twice the frequency
    changed: int  # observed genotypes that the result alters
    switch_error: float | None  # between a sample's neighbouring heterozygous calls, if the target is unphased


def _biallelic(path: Path) -> Iterator[tuple[Site, NDArray[np.int8]]]:
    for line in read_lines(path):
        _, ref, alt, *_ = line.description.split("\t")
        if "," not in alt:
            yield (line.chromosome.removeprefix("chr"), line.position, ref, alt), line.alleles


def _alt_counts(alleles: NDArray[np.integer]) -> NDArray[np.int8]:
    """-1 where an allele is missing."""
    first, second = alleles[:, 0], alleles[:, 1]
    return np.where((first < 0) | (second < 0), -1, first + second).astype(np.int8)


class Judge:
    """Holds one case's truth, so that several results can be scored."""

    def __init__(self, truth: Path, target: Path, reference: Path | None) -> None:
        self._samples = read_header(truth)[1]
        self._judges_phase = is_phased(truth) and not is_phased(target)
        self._truth = dict(_biallelic(truth))
        order = self._columns(read_header(target)[1])
        self._given = {site: _alt_counts(alleles[order]) for site, alleles in _biallelic(target)}
        self._frequency = dict.fromkeys(self._truth, 0.0)
        for site, alleles in _biallelic(reference or target):
            counts = _alt_counts(alleles)
            self._frequency[site] = np.maximum(counts, 0).sum() / max(1, 2 * np.count_nonzero(counts >= 0))

    def score(self, result: Path) -> Scores:
        sums = _Sums(len(self._samples))
        vcf = cyvcf2.VCF(str(result))
        columns = self._columns(vcf.samples)
        waiting = set(self._truth)
        for record in vcf:
            site = (record.CHROM.removeprefix("chr"), record.POS, record.REF, ",".join(record.ALT))
            if site not in self._truth:
                continue
            if site not in waiting:
                raise ValueError(f"{result.name} has {site} twice")
            waiting.remove(site)
            alleles = record.genotype.array()[columns, :2]
            if "DS" in record.FORMAT:
                dosage = record.format("DS")[columns, 0]
            else:
                dosage = np.where(_alt_counts(alleles) < 0, np.nan, _alt_counts(alleles))
            self._add(sums, site, dosage, alleles)
        for site in waiting:
            self._add(sums, site, np.full(len(columns), np.nan), np.full((len(columns), 2), -1))
        return sums.scores()

    def _columns(self, samples: list[str]) -> NDArray[np.intp]:
        column_of = {sample: column for column, sample in enumerate(samples)}
        return np.array([column_of[sample] for sample in self._samples])

    def _add(self, sums: "_Sums", site: Site, dosage: NDArray, alleles: NDArray) -> None:
        truth, called = _alt_counts(self._truth[site]), _alt_counts(alleles)
        hidden = truth >= 0
        if (given := self._given.get(site)) is not None:
            sums.changed += np.count_nonzero((given >= 0) & ((called != given) | (np.rint(dosage) != given)))
            hidden &= given < 0
            if self._judges_phase:
                heterozygous = (given == 1) & (truth == 1) & (called == 1)
                sums.add_phase(site[0], heterozygous, alleles[:, 0] == self._truth[site][:, 0])
        if 0 < self._frequency[site] < 1:
            guess = np.where(called < 0, np.rint(2 * self._frequency[site]), called)
            sums.wrong += np.count_nonzero(hidden & (guess != truth))
            sums.add_dosages(self._frequency[site], dosage[hidden].astype(np.float64), truth[hidden].astype(np.float64))


class _Sums:
    def __init__(self, n_samples: int) -> None:
        self.changed = self._unanswered = self.wrong = self._switches = self._pairs = 0
        self._squared_error = 0.0
        self._moments = np.zeros((len(MAF_EDGES) - 1, 3, 3))  # in each bin, the products of 1, dosage and truth
        self._chromosome = ""
        self._last_agreement = np.full(n_samples, -1)

    def add_dosages(self, frequency: float, dosage: NDArray, truth: NDArray) -> None:
        lacking = np.isnan(dosage)
        dosage[lacking] = 2 * frequency
        self._unanswered += np.count_nonzero(lacking)
        self._squared_error += (dosage - truth) @ (dosage - truth)
        if frequency > 0.5:
            frequency, dosage, truth = 1 - frequency, 2 - dosage, 2 - truth
        terms = np.array([np.ones(len(truth)), dosage, truth])
        self._moments[np.searchsorted(MAF_EDGES, frequency) - 1] += terms @ terms.T

    def add_phase(self, chromosome: str, heterozygous: NDArray, agrees: NDArray) -> None:
        if chromosome != self._chromosome:
            self._chromosome, self._last_agreement[:] = chromosome, -1
        paired = heterozygous & (self._last_agreement >= 0)
        self._pairs += np.count_nonzero(paired)
        self._switches += np.count_nonzero(paired & (self._last_agreement != agrees))
        self._last_agreement[heterozygous] = agrees[heterozygous]

    def scores(self) -> Scores:
        r2 = {}
        for (low, high), moments in zip(pairwise(MAF_EDGES), self._moments, strict=True):
            spread = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:]) / max(1, moments[0, 0])
            if spread.diagonal().min() > 1e-9:
                r2[f"{low:g}-{high:g}"] = float(spread[0, 1] ** 2 / spread.diagonal().prod())
        hidden = int(self._moments[:, 0, 0].sum())
        return Scores(
            hidden=hidden,
            mse=float(self._squared_error / hidden),
            error_rate=float(self.wrong / hidden),
            r2=r2,
            unanswered=int(self._unanswered),
            changed=int(self.changed),
            switch_error=float(self._switches / self._pairs) if self._pairs else None,
        )
