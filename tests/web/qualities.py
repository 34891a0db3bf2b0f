"""Made-up contents of quality.json, of any size."""

import random
from datetime import UTC, datetime
from itertools import pairwise

from genofill import quality as q
from genofill_core.models.bins import MAF_EDGES

DIGEST = "5e" * 32


def make_quality(*, r2=0.93, n_samples=200, n_chromosomes=3, n_flagged=0, name="{}".format, **changes):
    """`name` turns a plain name into the one that a user gave."""
    rng = random.Random(1)
    chromosomes = [name(number + 1) for number in range(n_chromosomes)]
    samples = [
        q.SampleQuality(
            name=name(f"S{number}"),
            call_rate=1 - rng.random() * (0.3 if number < n_flagged else 0.02),
            concordance=1 - rng.random() * (0.2 if number < n_flagged else 0.04),
            heterozygosity=rng.gauss(0.3, 0.01),
            flags=[name("low call rate")] * (number < n_flagged),
        )
        for number in range(n_samples)
    ]
    points = max(q.MAX_GENOME_POINTS // n_chromosomes, 1)
    plots = q.Plots(
        genome=[
            q.GenomePoint(
                chromosome=chromosome,
                start=1 + 100_000 * i,
                end=100_000 * (i + 1),
                typed_sites=rng.randrange(10, 40),
                imputed_sites=900,
                mean_r2=r2 * rng.uniform(0.6, 0.7),
                mean_r2_common=r2 * rng.uniform(0.92, 1),
            )
            for chromosome in chromosomes
            for i in range(points)
        ],
        r2_histogram=[500 + (bar - 7) ** 2 * 30 for bar in range(q.R2_HISTOGRAM_BARS)],
        frequency_cells=[(x, y, 60 // (1 + abs(x - y))) for x in range(50) for y in range(50) if abs(x - y) < 4],
        frequency_correlation=0.99,
    )
    fields = {
        "outcome": "imputed",
        "summary": q.Summary(
            samples=n_samples,
            uploaded_sites=2200,
            typed_sites=2100,
            imputed_sites=22_000,
            repaired_sites=31,
            overlap=0.95,
            call_rate=0.99,
            mean_r2=r2 * 0.7,
            sites_r2_03=18_000,
            sites_r2_08=12_000,
        ),
        "accuracy": q.MeasuredAccuracy(genotypes=5000, concordance=0.97, r2=r2, baseline_concordance=0.6),
        "site_actions": [q.SiteAction(action="repaired", reason="strand flipped", count=31)],
        "maf_bins": [
            q.MafBin(low=low, high=high, mean_r2=r2 * (i + 1) / 4, held_out_r2=0.2 * (i + 1))
            for i, (low, high) in enumerate(pairwise(MAF_EDGES))
        ],
        "models": [
            q.ModelUse(
                id="m1",
                pin=f"m1@{chromosome}",
                architecture="mosaic",
                region=f"{chromosome}:1-1000",
                missing_rate_bin="0.9-0.97",
                missing_rate=0.91,
                why=name("the best held-out score"),
            )
            for chromosome in chromosomes
        ],
        "regions": [
            q.RegionQuality(
                chromosome=chromosome,
                start=1,
                end=1000,
                typed_sites=2,
                imputed_sites=90,
                flags=[name("few typed sites")] * (number < n_flagged),
            )
            for number, chromosome in enumerate(chromosomes)
        ],
        "samples": samples,
        "plots": plots,
        "provenance": q.Provenance(
            created=datetime(2026, 1, 2, tzinfo=UTC),
            versions={"genofill": "1.2.3"},
            options={"panel": name("lab"), "min_r2": None},
            panel=q.PanelRecord(name=name("lab"), species=name("human"), build=name("GRCh37"), samples=300),
            inputs=[q.FileRecord(name=name(f"chr{i}.vcf"), size=1, sha256=DIGEST) for i in range(n_chromosomes)],
        ),
        "files": [q.FileRecord(name=f"imputed.{each}.vcf.gz", size=1, sha256=DIGEST) for each in chromosomes],
    }
    return q.Quality(**fields | changes)
