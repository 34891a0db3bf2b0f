"""Uploads that several tests send."""

import numpy as np


def ambiguous_table():
    """Its 0 may count an allele, or mark a missing call among haploid alleles 1 and 2."""
    codes = np.random.default_rng(0).choice(3, (30, 60), p=[0.05, 0.5, 0.45])
    lines = [["sample", *(f"rs{number}" for number in range(1, 61))], *([f"S{n}", *row] for n, row in enumerate(codes))]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)
