"""Between files and the in-memory form that is scored."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import polars as pl

from genofill_core.data.calls import KNOWN_COUNT, UNPHASED, Calls
from genofill_core.data.genotypes import Genotypes
from genofill_core.evaluation.matching import columns_of, estimates_in
from genofill_core.evaluation.truth import Estimate, Truth
from genofill_core.options import ReadOptions
from genofill_core.readers import read_genotypes
from genofill_core.writers import bgzf
from genofill_core.writers.indexed import Header
from genofill_core.writers.records import Records, pairs_of
from genofill_core.writers.vcf import Vcf


def new_folder(scratch: Path) -> Path:
    return Path(mkdtemp(dir=scratch))


def read(paths: Sequence[Path], scratch: Path, options: ReadOptions) -> Genotypes:
    return read_genotypes([(path, path.name) for path in paths], new_folder(scratch), options)


def read_estimates(
    path: Path, truths: Sequence[Truth], samples: Sequence[str], scratch: Path, options: ReadOptions
) -> list[Estimate]:
    result = read([path], scratch, options)
    return estimates_in(path, result, truths, columns_of(samples, result, path.name), new_folder(scratch))


def write_vcf(
    path: Path, truths: Sequence[Truth], calls: Sequence[Calls], samples: Sequence[str], drop_empty: bool
) -> Path:
    """Write other calls for the truths' rows. `drop_empty` leaves out rows without any, as an array does."""
    header = Header(samples=samples, contigs=[truth.chromosome for truth in truths], fields=("GT",))
    with path.open("wb") as file:
        file.write(bgzf.compress(header.text()))
        for truth, matrix in zip(truths, calls, strict=True):
            variants = truth.variants.rename({"end": "END", "svtype": "SVTYPE", "svlen": "SVLEN"}, strict=False)
            variants = variants.with_columns(phased=pl.Series(matrix.max(axis=1) < UNPHASED))
            for block in truth.blocks():
                rows = block.start + np.flatnonzero(KNOWN_COUNT[matrix[block]].any(axis=1) | (not drop_empty))
                if len(rows):
                    records = Records(
                        chromosome=truth.chromosome, variants=variants[rows], pairs=pairs_of(matrix[rows])
                    )
                    file.write(Vcf(header).encode(records).data)
        file.write(bgzf.EOF_BLOCK)
    return path
