"""Small seeded populations with real linkage, and a VCF writer for them."""

import gzip
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genofill_core.data.alleles import pack
from genofill_core.data.calls import ABSENT, MISSING, N_CODES, UNPHASED, encode, haplotype_alleles, hide
from genofill_core.data.genotypes import VARIANT_SCHEMA
from genofill_core.data.reference import Haplotypes, Reference

# No A/T or C/G pair, so that only the tests that ask for one meet an ambiguous strand.
PLAIN_PAIRS = ["AC", "AG", "CA", "CT", "GA", "GT", "TC", "TG"]


def _spell(call):
    alleles = ["01."[allele] for allele in (call & 3, call >> 2 & 3) if allele != ABSENT]
    return ("/" if call & UNPHASED else "|").join(alleles) or "."


_GT = np.array([_spell(call) for call in range(N_CODES)])


@dataclass(frozen=True, eq=False)
class Population:
    chromosome: str
    variants: pl.DataFrame  # VARIANT_SCHEMA
    samples: list[str]
    calls: np.ndarray  # (sites, samples), as in genofill_core.data.calls

    @property
    def alleles(self):
        return haplotype_alleles(self.calls)

    @property
    def alt_counts(self):
        return (self.alleles == 1).reshape(len(self.calls), -1, 2).sum(axis=2)

    def take(self, sites=slice(None), samples=slice(None)):
        """Each argument is a slice, a mask or indexes."""
        rows, columns = np.arange(len(self.calls))[sites], np.arange(len(self.samples))[samples]
        names = [self.samples[column] for column in columns]
        return Population(self.chromosome, self.variants[rows], names, self.calls[np.ix_(rows, columns)])

    def split(self, n_targets):
        """Return (reference, targets)."""
        return self.take(samples=slice(None, -n_targets)), self.take(samples=slice(-n_targets, None))

    def array(self, every=5):
        return self.take(sites=slice(None, None, every))

    def with_gaps(self, rate, seed=0):
        gaps = np.random.default_rng(seed).random(self.calls.shape) < rate
        return replace(self, calls=np.where(gaps, hide(self.calls), self.calls))

    def unphased(self):
        pairs = np.sort(self.alleles.reshape(len(self.calls), -1, 2), axis=2)
        return replace(self, calls=encode(pairs[..., 0], pairs[..., 1], False))

    def haploid(self):
        return replace(self, calls=encode(self.calls & 3, ABSENT))

    def reference(self):
        """As a panel would give it, at 1 cM a megabase."""
        alleles = self.alleles
        known = (alleles < MISSING).sum(axis=1)
        variants = self.variants.with_columns(
            cm=pl.col("position") / 1e6, frequency=((alleles == 1).sum(axis=1) / known).astype(np.float32)
        )
        ploidy = 1 + (alleles[:, 1::2] != ABSENT).any(axis=0).astype(np.uint8)
        alleles = np.where(alleles == ABSENT, np.repeat(alleles[:, 0::2], 2, axis=1), alleles)
        samples = np.arange(len(self.samples), dtype=np.int32)
        haplotypes = Haplotypes(alt=pack(alleles == 1), missing=None, ploidy=ploidy, phased=True, samples=samples)
        return Reference(chromosome=self.chromosome, variants=variants, haplotypes=haplotypes)


def simulate(n_samples=120, n_sites=400, seed=0, chromosome="1", spacing=1000, start=10_000, pairs=PLAIN_PAIRS):
    """Each haplotype is a mosaic of a few founders, which share mutations along trees that change slowly."""
    rng = np.random.default_rng(seed)
    n_founders, n_haplotypes = 16, 2 * n_samples
    founders = np.zeros((n_sites, n_founders), np.uint8)
    order = rng.permutation(n_founders)
    for site in range(n_sites):
        if rng.random() < 0.1:
            order = rng.permutation(n_founders)
        size = rng.choice([1, 2, 4, 8])
        founders[site, order[size * rng.integers(n_founders // size) :][:size]] = 1
    founders[rng.random(n_sites) < 0.2] ^= 1
    stretch = np.cumsum(rng.random((n_sites, n_haplotypes)) < 0.005, axis=0)
    copied = np.take_along_axis(rng.integers(n_founders, size=(stretch.max() + 1, n_haplotypes)), stretch, axis=0)
    alleles = np.take_along_axis(founders, copied, axis=1) ^ (rng.random(copied.shape) < 0.0005)
    letters = rng.choice(pairs, n_sites)
    variants = pl.DataFrame(
        {
            **{name: [None] * n_sites for name in VARIANT_SCHEMA},
            "position": start + spacing * np.arange(n_sites) + rng.integers(max(1, spacing // 2), size=n_sites),
            "id": [f"rs{chromosome}x{site}" for site in range(n_sites)],
            "ref": [pair[0] for pair in letters],
            "alt": [pair[1] for pair in letters],
            "site": np.arange(n_sites),
        },
        schema=VARIANT_SCHEMA,
    )
    samples = [f"S{index}" for index in range(n_samples)]
    return Population(chromosome, variants, samples, encode(alleles[:, 0::2], alleles[:, 1::2]))


def vcf_text(*populations):
    """One chromosome for each population. They have the same samples."""
    lines = ["##fileformat=VCFv4.2"]
    lines += [f"##contig=<ID={name}>" for name in dict.fromkeys(one.chromosome for one in populations)]
    lines += [
        '##INFO=<ID=END,Number=1,Type=Integer,Description="End">',
        '##INFO=<ID=SVTYPE,Number=1,Type=String,Description="Type">',
        '##INFO=<ID=SVLEN,Number=A,Type=Integer,Description="Length">',
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *populations[0].samples]),
    ]
    for one in populations:
        for site, calls in zip(one.variants.iter_rows(named=True), one.calls, strict=True):
            info = ";".join(f"{tag.upper()}={site[tag]}" for tag in ("end", "svtype", "svlen") if site.get(tag)) or "."
            fixed = [one.chromosome, str(site["position"]), site["id"] or ".", site["ref"], site["alt"]]
            lines.append("\t".join([*fixed, ".", "PASS", info, "GT", *_GT[calls].tolist()]))
    return "\n".join(lines) + "\n"


def write_vcf(path, *populations):
    """Gzipped if the name ends in .gz. Returns the path."""
    text = vcf_text(*populations).encode()
    path.write_bytes(gzip.compress(text, 1) if path.suffix == ".gz" else text)
    return path
