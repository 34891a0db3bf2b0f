"""Every format that we read, in one form: each file goes to the reader of its kind."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from genofill_core.data.genotypes import Genotypes
from genofill_core.errors import InputError
from genofill_core.options import ReadOptions
from genofill_core.progress import Progress, Report, ignore
from genofill_core.readers.archives import unpack
from genofill_core.readers.assembly import assemble
from genofill_core.readers.bcf import read_bcf
from genofill_core.readers.delimited import read_delimited
from genofill_core.readers.file_sets import FileSets
from genofill_core.readers.recognition import FORMATS, Kind, recognise
from genofill_core.readers.vcf import read_vcf

__all__ = ["read_genotypes"]

_DEFAULTS = ReadOptions()


def read_genotypes(
    files: Sequence[tuple[Path, str]], scratch: Path, options: ReadOptions = _DEFAULTS, report: Report = ignore
) -> Genotypes:
    """Read files, each given as its path and the user's name for it. The calls stay in `scratch`."""
    scratch.mkdir(parents=True, exist_ok=True)
    report(Progress("read"))
    sources = unpack(files, scratch)
    by_kind = recognise(sources)
    sets = FileSets(sources, by_kind)
    set_readers = list(sets.readers(scratch, report, options.keep_weak_calls))
    texts = {*by_kind[Kind.TEXT], *sets.marker_maps()}

    parsed_files = [read_vcf(source, scratch, report, options.keep_weak_calls) for source in by_kind[Kind.VCF]]
    for source in by_kind[Kind.BCF]:  # htslib knows no other compression than bgzip
        readable = source if source.is_bgzf() else replace(source, path=source.unpacked_path(scratch))
        parsed_files.append(read_bcf(readable, scratch, report, options.keep_weak_calls))
    parsed_files += [read() for read in set_readers]
    delimited = read_delimited(
        [one for one in sources if one in texts], scratch, options, report, beside_genotypes=bool(parsed_files)
    )
    parsed_files += delimited.parsed_files
    if not parsed_files:
        raise InputError(f"None of the files holds genotypes. Send {FORMATS}.")

    order = {source.name: index for index, source in enumerate(sources)}
    parsed_files.sort(key=lambda parsed: order.get(parsed.name, len(order)))
    notes = [f"{source.name} holds no genotypes, and was not read." for source in by_kind[Kind.BYSTANDER]]
    return assemble(parsed_files, sets.sheets() + delimited.sheets, notes + delimited.notes, scratch)
