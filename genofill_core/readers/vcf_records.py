"""What VCF and BCF share: a header's facts, and records on their way into a parsed file."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.calls import Calls
from genofill_core.data.genotypes import NO_ALT
from genofill_core.errors import InputError
from genofill_core.readers import vcf_samples
from genofill_core.readers.parsed_file import ParsedFile, chromosome_set_in, shown
from genofill_core.readers.vcf_samples import TRUSTED, WEAKNESSES, Fault, layouts_of, read_samples, tag_roles
from genofill_core.readers.weak_calls import refuse_low_coverage

HEADINGS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]

_ANY_OTHER_ALLELE = r"<NON_REF>|<\*>|<X>"
_CORRECT = "Correct or remove the record."
_PHASE_SET_NOTE = "Its phase holds only within phase sets (PS), so those calls are phased afresh."


class VcfRecords:
    def __init__(self, name: str, kind: str, header: str, scratch: Path, keep_weak_calls: bool) -> None:
        """`header` ends in the #CHROM line. Of those above it, only the ##FORMAT and ##chrSet lines matter."""
        samples = _samples_of(header.rstrip("\r\n").rpartition("\n")[2], name)
        self.parsed = ParsedFile(name, kind, samples, scratch, chromosome_set=chromosome_set_in(header))
        self.roles, self._keep_weak_calls = tag_roles(header, keep_weak_calls), keep_weak_calls
        self._counts = np.zeros(1 + len(WEAKNESSES), np.int64)

    def add(self, records: pl.DataFrame, calls: Calls) -> None:
        """`calls` has a row for each real ALT, and one for a record with none."""
        records = _with_real_alts(records, self.parsed.name)
        self.parsed.add(records.drop("filter") if self._keep_weak_calls else records, calls)

    def count_plain(self, n_calls: int) -> None:
        """Calls that come with no evidence are trusted."""
        self._counts[TRUSTED] += n_calls

    def finish(self) -> ParsedFile:
        self.parsed.weak_calls.update(dict(zip(WEAKNESSES, self._counts[1:].tolist(), strict=True)))
        refuse_low_coverage(self.parsed.name, self.parsed.weak_calls, int(self._counts[TRUSTED]))
        return self.parsed

    def calls_in(
        self, text: bytes, spans: NDArray[np.int64], alts: pl.Series, place: Callable[[int], str]
    ) -> tuple[Calls, NDArray[np.int64]]:
        """Return the calls of records, and each one's number of rows.

        `spans` is (records, 2): where each FORMAT column starts in the text, and where its last sample ends.
        """
        formats = [text[start : text.index(b"\t", start)] for start in spans[:, 0].tolist()]
        numbers = {one: number for number, one in enumerate(dict.fromkeys(formats))}
        tags = [one.decode(errors="replace").split(":") for one in numbers]
        for one, own in zip(numbers, tags, strict=True):
            if "LEN" in own and alts[formats.index(one)] == "<*>":  # VCF 4.5 gives each sample a block of its own
                raise _block_error(self.parsed.name, place(formats.index(one)).rpartition(", ")[2])
            if "GT" not in own:
                raise InputError(
                    f"{place(formats.index(one))}: there is no GT field, only {shown(':'.join(own))}. Call genotypes "
                    "first (`bcftools call`, or `plink2 --vcf FILE dosage=DS --export vcf`), or remove such records."
                )
            if not all(tag.strip(".") for tag in own):
                raise InputError(f"{place(formats.index(one))}: FORMAT {shown(':'.join(own))} is malformed. {_CORRECT}")
        layouts = layouts_of(tags, self.roles)
        if not layouts.keeps_phase.all() and _PHASE_SET_NOTE not in self.parsed.notes:
            self.parsed.notes.append(_PHASE_SET_NOTE)

        n_listed, n_real = count_alts(alts)
        n_rows = np.maximum(n_real, 1)
        first = spans[:, 0] + [len(one) + 1 for one in formats]
        columns = first, spans[:, 1], [numbers[one] for one in formats], n_listed, n_real, np.cumsum(n_rows) - n_rows
        records, calls = np.stack(columns, axis=1), np.empty((n_rows.sum(), len(self.parsed.samples)), np.uint8)
        fault, index, sample = read_samples(np.frombuffer(text, np.uint8), records, layouts, calls, self._counts)
        if fault:
            cell = text[records[index, vcf_samples.FIRST] : spans[index, 1]].split(b"\t")[sample]
            own_tags = tags[numbers[formats[index]]]
            values = cell.decode(errors="replace").split(":")
            cause = _cause(Fault(fault), shown(self.parsed.samples[sample]), own_tags, values, alts[index])
            raise InputError(f"{place(index)}: {cause}")
        return calls, n_rows


def count_alts(alts: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return how many ALTs each record lists, and how many of them are real alleles."""
    n_listed = np.where(alts.is_in([NO_ALT, "0"]), 0, alts.str.count_matches(",", literal=True).cast(pl.Int64) + 1)
    return n_listed, n_listed - alts.str.contains(f"(^|,)({_ANY_OTHER_ALLELE})$").to_numpy()


def _cause(fault: Fault, sample: str, tags: list[str], values: list[str], alts: str) -> str:
    if fault == Fault.POLYPLOID:
        ploidy = len(values[tags.index("GT")].replace("|", "/").strip("/").split("/"))
        return (
            f"unsupported ploidy. Sample {sample} has {ploidy} alleles in one call, and only haploid and "
            "diploid calls can be imputed. Remove the polyploid calls, or call the samples as diploid."
        )
    causes = {
        Fault.SURPLUS_FIELDS: f"sample {sample} has {len(values)} fields, but FORMAT {shown(':'.join(tags))} "
        f"names {len(tags)}",
        Fault.MALFORMED: f"the GT of sample {sample} is malformed: it should look like 0/1, 0|1, 1 or ./.",
        Fault.NO_SUCH_ALLELE: f"sample {sample} has an allele number that doesn't exist, as ALT is {shown(alts)}",
    }
    return f"{causes[fault]}. {_CORRECT}"


def _samples_of(line: str, name: str) -> list[str]:
    headings = line.rstrip("\t ").split("\t")
    if [heading.upper() for heading in headings[:9]] not in (HEADINGS, HEADINGS[:8]):
        raise InputError(
            f"{name}: the header line {shown(line)} should hold {', '.join(HEADINGS)} and the samples, with tabs "
            "between them. Export the file again, without passing it through an editor or a spreadsheet."
        )
    return headings[9:]


def _with_real_alts(records: pl.DataFrame, name: str) -> pl.DataFrame:
    """Drop the ALTs that stand for no allele, and refuse reference blocks."""
    records = records.with_columns(
        pl.col("alt").str.replace(f"^({_ANY_OTHER_ALLELE}|0)$", NO_ALT).str.replace(f",({_ANY_OTHER_ALLELE})$", "")
    )
    if records["end"].null_count() == len(records):
        return records
    blocks = records.filter(
        pl.col("alt") == NO_ALT, pl.col("end") >= pl.col("position") + pl.col("ref").str.len_bytes()
    )
    if len(blocks):
        raise _block_error(name, f"the record at {blocks['chromosome'][0]}:{blocks['position'][0]}")
    return records


def _block_error(name: str, record: str) -> InputError:
    """A block says 0/0 even where there were no reads, and only its maker's quality fields can tell."""
    return InputError(
        f"{name} is a gVCF: {record} is a reference block. "
        "Expand the blocks with `bcftools convert --gvcf2vcf --fasta-ref GENOME.fa FILE`, or genotype the file "
        "with `gatk GenotypeGVCFs --include-non-variant-sites`."
    )
