"""Records that cyvcf2 has parsed, as calls. It accepts allele numbers that don't exist, so they are checked here."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cyvcf2
import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.data.calls import ABSENT, ALT, MISSING, REF, UNPHASED, Calls
from genofill_core.data.genotypes import NO_ALT
from genofill_core.errors import InputError
from genofill_core.readers.parsed_file import ParsedFile, shown

_ANY_OTHER_ALLELE = ("<NON_REF>", "<*>", "<X>")
_NO_ALLELE = (NO_ALT, "0")
_PHASE_SET_TAGS = {"PS", "PID"}
_PHASE_SET_NOTE = "Its phase holds only within phase sets (PS), so those calls are phased afresh."
_LOG_OFF = 0
_NOT_CALLED, _NO_SUCH_COPY = -1, -2  # cyvcf2's allele numbers


@contextmanager
def open_records(path: Path) -> Iterator[Any]:
    """htslib finds URLs and options in file names, so it gets an open file."""
    cyvcf2.cyvcf2.set_htslib_log_level(_LOG_OFF)  # our own messages say more
    with path.open("rb") as file:
        records = cyvcf2.VCF(file.fileno())
        try:
            yield records
        finally:
            records.close()


def record_calls(record: Any, alts: list[str], parsed: ParsedFile, place: str) -> Calls:
    """Return a row for each ALT that `tidy_alts` keeps."""
    tags = record.FORMAT
    if "GT" not in tags:
        raise InputError(
            f"{place}: there is no GT field, only {shown(':'.join(tags))}. Call genotypes first (`bcftools call`, or "
            "`plink2 --vcf FILE dosage=DS --export vcf`), or remove such records."
        )
    keeps_phase = _PHASE_SET_TAGS.isdisjoint(tags)
    if not keeps_phase and _PHASE_SET_NOTE not in parsed.notes:
        parsed.notes.append(_PHASE_SET_NOTE)
    n_listed = 0 if len(alts) == 1 and alts[0] in _NO_ALLELE else len(alts)
    n_real = n_listed - (n_listed > 0 and alts[-1] in _ANY_OTHER_ALLELE)
    alleles = record.genotype.array()
    calls = np.empty((max(1, n_real), len(alleles)), np.uint8)
    faulty = split_alleles(alleles, n_listed, n_real, keeps_phase, calls)
    if faulty < 0:
        return calls
    sample, called = shown(parsed.samples[faulty]), alleles[faulty, :-1]
    if (ploidy := int((called != _NO_SUCH_COPY).sum())) > 2:
        raise InputError(
            f"{place}: unsupported ploidy. Sample {sample} has {ploidy} alleles in one call, and only haploid and "
            "diploid calls can be imputed. Remove the polyploid calls, or call the samples as diploid."
        )
    raise InputError(
        f"{place}: sample {sample} has an allele number that doesn't exist, as ALT is "
        f"{shown(','.join(alts))}. Correct or remove the record."
    )


def tidy_alts(records: pl.DataFrame, name: str) -> pl.DataFrame:
    """Drop the ALTs that stand for no allele, and refuse reference blocks."""
    placeholder = "|".join(_ANY_OTHER_ALLELE).replace("*", r"\*")
    records = records.with_columns(
        pl.col("alt").str.replace(f"^({placeholder}|0)$", NO_ALT).str.replace(f",({placeholder})$", "")
    )
    if records["end"].null_count() == len(records):
        return records
    blocks = records.filter(
        pl.col("alt") == NO_ALT, pl.col("end") >= pl.col("position") + pl.col("ref").str.len_bytes()
    )
    if len(blocks):
        # A block says 0/0 even where there were no reads, and only its maker's quality fields can tell.
        raise InputError(
            f"{name} is a gVCF: the record at {blocks['chromosome'][0]}:{blocks['position'][0]} is a reference block. "
            "Expand the blocks with `bcftools convert --gvcf2vcf --fasta-ref GENOME.fa FILE`, or genotype the file "
            "with `gatk GenotypeGVCFs --include-non-variant-sites`."
        )
    return records


@kernel
def split_alleles(alleles: NDArray[np.int16], n_listed: int, n_real: int, keeps_phase: bool, calls: Calls) -> int:
    """Fill `calls` from (samples, alleles and then a phase flag). Return the first faulty sample, or -1."""
    ploidy = alleles.shape[1] - 1
    for sample in range(len(alleles)):
        one = alleles[sample, 0]
        two = alleles[sample, 1] if ploidy > 1 else _NO_SUCH_COPY
        # cyvcf2 wraps a huge allele number round to a negative one.
        if (
            max(one, two) > n_listed
            or min(one, two) < _NO_SUCH_COPY
            or (ploidy > 2 and alleles[sample, 2] != _NO_SUCH_COPY)
        ):
            return sample
        ordered = keeps_phase and alleles[sample, ploidy] != 0
        for row in range(len(calls)):
            first = MISSING if one < 0 or one > n_real else ALT if one == row + 1 else REF
            second = MISSING if two == _NOT_CALLED or two > n_real else ALT if two == row + 1 else REF
            if two == _NO_SUCH_COPY:
                second = ABSENT
            unordered = not ordered and first != second and second != ABSENT
            calls[row, sample] = first | second << 2 | (UNPHASED if unordered else 0)
    return -1
