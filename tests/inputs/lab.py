"""A small human panel with every kind of site and chromosome, and a way to run uploads through the pipeline."""

import gzip
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from genofill.imputation import steps
from genofill.quality import Quality
from genofill.spec import ImputeJob, ImputeOptions, InputFile
from genofill.training import train
from genofill.training.spec import TrainJob, TrainOptions
from genofill_core.data.calls import ABSENT, encode
from genofill_core.genome.species import Genome
from tests.inputs.formats import edited
from tests.simulate import PLAIN_PAIRS, Population, simulate, write_vcf

N_SAMPLES, N_TARGETS = 150, 30
IS_MALE = np.arange(N_SAMPLES) % 2 == 0
UNPAIRED = (2_699_521, 154_931_043)

# Rows of chromosome 3. Rows that share a position never share a haplotype.
ODD_SITES = {
    10: ("A", "C", None, None),
    11: ("A", "G", None, None),
    20: ("AT", "A", None, None),
    21: ("A", "AT", None, None),
    30: ("G", "GCC", None, None),
    40: ("C", "<DEL>", 90_000, "DEL"),
    41: ("C", "<DEL>", 95_000, "DEL"),
    50: ("T", "C", None, None),
    51: ("T", "*", None, None),
}


def _odd_sites():
    plain = simulate(N_SAMPLES, 80, seed=3, chromosome="3")
    rows, alleles = plain.variants.to_dicts(), plain.alleles
    for row, (ref, alt, end, svtype) in ODD_SITES.items():
        rows[row] |= {"ref": ref, "alt": alt, "end": end, "svtype": svtype}
        alleles[row] = np.random.default_rng(row).random(2 * N_SAMPLES) < 0.3
        if row - 1 in ODD_SITES:
            rows[row]["position"] = rows[row - 1]["position"]
            alleles[row] &= 1 - alleles[row - 1]
    variants = pl.DataFrame(rows, plain.variants.schema)
    return replace(plain, variants=variants, calls=encode(alleles[:, 0::2], alleles[:, 1::2]))


def _x():
    x = simulate(N_SAMPLES, 700, seed=4, chromosome="X")
    ends = [(100_000, 2_600_000, 40), (2_700_000, 154_900_000, 640), (154_940_000, 155_200_000, 20)]
    positions = np.concatenate([np.linspace(*end) for end in ends]).astype(np.int32)
    is_single = ((positions >= UNPAIRED[0]) & (positions <= UNPAIRED[1]))[:, None] & IS_MALE
    return replace(edited(x, position=positions), calls=np.where(is_single, x.haploid().calls, x.calls))


def genome():
    y = simulate(N_SAMPLES, 40, seed=5, chromosome="Y", start=3_000_000).haploid()
    return {
        "1": simulate(N_SAMPLES, 300, seed=1, chromosome="1", pairs=[*PLAIN_PAIRS, "AT", "GC"]),
        "2": simulate(N_SAMPLES, 200, seed=2, chromosome="2"),
        "3": _odd_sites(),
        "X": _x(),
        "Y": replace(y, calls=np.where(IS_MALE, y.calls, encode(ABSENT, ABSENT))),
        "MT": simulate(N_SAMPLES, 40, seed=6, chromosome="MT", start=100, spacing=300).haploid(),
    }


def _inputs(paths):
    return [InputFile(path=path, name=path.name) for path in paths]


@dataclass(eq=False)
class Result:
    folder: Path

    @cached_property
    def quality(self):
        return Quality.model_validate_json((self.folder / "quality.json").read_bytes())

    @cached_property
    def lines(self):
        return gzip.decompress((self.folder / "imputed.vcf.gz").read_bytes()).decode().splitlines()

    @cached_property
    def samples(self):
        return next(line for line in self.lines if line.startswith("#CHROM")).split("\t")[9:]

    @cached_property
    def records(self):
        """By (chromosome, position, REF, ALT, END), with the chromosome in one spelling."""
        records = {}
        for fields in (line.split("\t") for line in self.lines if not line.startswith("#")):
            info = dict(item.partition("=")[::2] for item in fields[7].split(";"))
            site = (
                Genome.of("human", None, []).key(fields[0]),
                int(fields[1]),
                fields[3],
                fields[4],
                int(info["END"]) if "END" in info else None,
            )
            assert site not in records
            cells = [cell.split(":") for cell in fields[9:]]
            records[site] = {
                "chromosome": fields[0],
                "id": fields[2],
                "info": info,
                "GT": [cell[0] for cell in cells],
                "DS": [float(cell[1].replace(".", "nan") if cell[1] == "." else cell[1]) for cell in cells],
            }
        return records

    def at(self, population, field="DS"):
        """Return (sites, samples), in the population's order."""
        columns = [self.samples.index(sample) for sample in population.samples]
        return np.array([self.records[site][field] for site in sites_of(population)])[:, columns]

    def error(self, truth):
        return float(np.mean((self.at(truth) - truth.alt_counts) ** 2))

    @cached_property
    def listed(self):
        """The positions in excluded.tsv, by reason."""
        table = pl.read_csv(self.folder / "excluded.tsv", separator="\t", schema_overrides={"chromosome": pl.String})
        return {reason: sorted(rows["position"]) for (reason,), rows in table.group_by("reason")}

    @property
    def findings(self):
        return {finding.code: finding.message for finding in self.quality.findings}

    def flagged(self, flag):
        return [sample.name for sample in self.quality.samples if flag in sample.flags]


def sites_of(population):
    rows = population.variants.select("position", "ref", "alt", "end").rows()
    return [(Genome.of("human", None, []).key(population.chromosome), *row) for row in rows]


def positions_of(population, sites=slice(None)):
    return sorted(population.variants["position"].to_numpy()[sites].tolist())


class Lab:
    def __init__(self, folder):
        self.folder, self.panels_dir = folder, folder / "panels"
        halves = {name: one.split(N_TARGETS) for name, one in genome().items()}
        self.reference: dict[str, Population] = {name: pair[0] for name, pair in halves.items()}
        self.truth: dict[str, Population] = {name: pair[1] for name, pair in halves.items()}
        self.is_male = IS_MALE[-N_TARGETS:]
        self.train("people", *self.reference.values(), species="human", build="GRCh37")

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def train(self, panel, *references, **options):
        folder = self.new_folder()
        paths = references if isinstance(references[0], Path) else [write_vcf(folder / "reference.vcf", *references)]
        options = TrainOptions(panel=panel, architecture="mosaic", missing_rate="0-1", **options)
        train(TrainJob(inputs=_inputs(paths), options=options, panels_dir=self.panels_dir, work_dir=folder))

    def run(self, *uploads, panel="people", out=None, **options):
        """Impute files, or populations as one VCF."""
        work, out = self.new_folder(), out or self.new_folder()
        paths = uploads if isinstance(uploads[0], Path) else [write_vcf(self.new_folder() / "upload.vcf", *uploads)]
        options = ImputeOptions(panel=panel, **options)
        steps.run(
            ImputeJob(inputs=_inputs(paths), options=options, panels_dir=self.panels_dir, work_dir=work, out_dir=out)
        )
        return Result(out)

    def run_text(self, text, **options):
        path = self.new_folder() / "upload.vcf"
        path.write_text(text, encoding="utf-8")
        return self.run(path, **options)
