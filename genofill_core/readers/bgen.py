"""BGEN 1.1 to 1.3, through the bgen library."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill_core.errors import InputError
from genofill_core.progress import Progress, Report
from genofill_core.readers import limits
from genofill_core.readers.oxford_sites import Site, Sites
from genofill_core.readers.parsed_file import ParsedFile, shown
from genofill_core.readers.pedigree import Samples
from genofill_core.readers.probabilities import Probabilities, genotype_calls, haplotype_calls
from genofill_core.readers.sources import COPY_AGAIN, Source, new_path
from genofill_core.readers.words import in_blocks

if TYPE_CHECKING:
    from bgen import BgenReader

_START = struct.Struct("<4I4s")  # where the variants start, the header's length, the variants, the samples, the magic
_FLAGS = [bytes([layout << 2 | compression]) for layout in (1, 2) for compression in (0, 1, 2)]
_MOST_ALLELES = 255  # the probabilities of a sample grow with the square of this


class _Variant(NamedTuple):
    site: Site
    chances: Probabilities
    ploidy: NDArray[np.uint8]
    shape: tuple[bool, int, int]  # whether it is phased, its alleles, and its probabilities for each sample


def is_bgen(head: bytes) -> bool:
    if len(head) < _START.size:
        return False
    offset, length, _, n_samples, magic = _START.unpack_from(head)
    flags = head[length : length + 4]  # the oldest files have zeros for a magic number, so the flags must tell
    return bool(
        magic == b"bgen" or (magic == bytes(4) and 20 <= length <= offset and n_samples and flags[:1] in _FLAGS)
    )


def has_names(head: bytes) -> bool:
    """Only a block of names can lie between the header and the variants."""
    offset, length, *_ = _START.unpack_from(head)
    return bool(offset > length)


def read_bgen(
    source: Source, samples: Samples | None, scratch: Path, report: Report, keep_weak_calls: bool
) -> ParsedFile:
    from bgen import BgenReader

    path = new_path(scratch)  # under its own name, the library would also open any index that lies beside it
    path.symlink_to(source.unpacked_path(scratch).resolve())
    offset, _, n_sites, n_samples, _ = _START.unpack_from(source.head())
    if offset > path.stat().st_size:  # the library would set that much memory aside
        raise InputError(f"{source.name} is truncated or damaged within its header. {COPY_AGAIN}")
    limits.SAMPLES.check(n_samples, source.name)
    with _explaining_damage(source.name, "within its header"):
        reader = BgenReader(path, delay_parsing=True)
    with reader:
        with _explaining_damage(source.name, "within its header"):
            embedded = reader.samples if reader.header.has_sample_ids else None
        parsed = _parsed(source.name, n_samples, embedded, samples, scratch)
        sites = Sites(parsed)
        for (is_phased, n_alleles, width), alike in groupby(_variants(reader, parsed), lambda one: one.shape):
            for block in in_blocks(alike, width * n_samples):
                chances, ploidy = np.stack([one.chances for one in block]), np.stack([one.ploidy for one in block])
                to_calls = haplotype_calls if is_phased else genotype_calls
                calls = to_calls(chances, ploidy, n_alleles, parsed, keep_weak_calls)
                sites.add([one.site for one in block], calls)
                report(Progress("read", sites.count, n_sites, "sites"))
    return sites.finish()


def _parsed(
    name: str, n_samples: int, embedded: list[str] | None, samples: Samples | None, scratch: Path
) -> ParsedFile:
    """A sample file overrides the names within, which PLINK writes as FID_IID and QCTOOL may make up."""
    if samples is None:
        names = embedded or [f"sample_{number}" for number in range(1, n_samples + 1)]
        notes = [] if embedded else ["It names no samples and no .sample file came with it, so they are numbered."]
        return ParsedFile(name, "BGEN", names, scratch, names_reference=False, notes=notes)
    if len(samples.names) != n_samples:
        raise InputError(
            f"{name} has {n_samples:,} samples, but its sample file lists {len(samples.names):,}. Send the .sample "
            "file that was written with it."
        )
    table = samples.pedigree
    spellings = [table["IID"], table["FID"] + "_" + table["IID"]] if "FID" in table.columns else [table["IID"]]
    for listed in spellings:
        if embedded and listed.to_list() != embedded and set(listed) == set(embedded):
            raise InputError(
                f"{name} and its sample file list the same samples in different orders. Send it without the sample "
                "file, or with the one that was written with it."
            )
    parsed = ParsedFile(name, "BGEN", samples.names, scratch, names_reference=False)
    parsed.declared_sex, parsed.pedigree = samples.declared_sex, samples.pedigree
    return parsed


def _variants(reader: "BgenReader", parsed: ParsedFile) -> Iterator[_Variant]:
    with _explaining_damage(parsed.name, "among its variants"):
        for number, variant in enumerate(reader, 1):
            alleles, ploidy = variant.alleles, variant.ploidy
            place = f"{parsed.name}, variant {number}"
            if ploidy.max() > 2:
                raise InputError(
                    f"{place}: unsupported ploidy. Sample {shown(parsed.samples[ploidy.argmax()])} has {ploidy.max()} "
                    "alleles in one call, and only haploid and diploid calls can be imputed. Remove such variants."
                )
            if not 2 <= len(alleles) <= _MOST_ALLELES or "," in "".join(alleles):
                raise InputError(
                    f"{place} should have 2 to {_MOST_ALLELES} alleles with no commas, but has "
                    f"{shown(' '.join(alleles))}. Remove it."
                )
            if variant.pos >= 1 << 31:
                raise InputError(f"{place} has the position {variant.pos}, which is past 2147483647. {COPY_AGAIN}")
            is_phased = variant.is_phased
            most = 2 * len(alleles) if is_phased else len(alleles) * (len(alleles) + 1) // 2
            chances = variant.probabilities[:, :most]
            if chances.shape[1] < most:  # no sample is diploid here
                chances = np.pad(chances, [(0, 0), (0, most - chances.shape[1])], constant_values=np.nan)
            site = (variant.chrom, variant.varid, variant.rsid, str(variant.pos), alleles[0], ",".join(alleles[1:]))
            yield _Variant((*site, number), chances, ploidy, (is_phased, len(alleles), most))


@contextmanager
def _explaining_damage(name: str, where: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, IndexError, OverflowError, RuntimeError, MemoryError) as error:  # as Cython renames C++'s
        raise InputError(f"{name} is truncated or damaged {where} ({error}). {COPY_AGAIN}") from error
