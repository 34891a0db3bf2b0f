"""Formats that come as several files: pair them up, and give each set to its reader."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from genofill_core.data.genotypes import Sex
from genofill_core.errors import InputError
from genofill_core.progress import Report
from genofill_core.readers import plink
from genofill_core.readers.bgen import has_names, read_bgen
from genofill_core.readers.companions import Companions
from genofill_core.readers.oxford import read_oxford
from genofill_core.readers.oxford_samples import read_oxford_samples
from genofill_core.readers.parsed_file import ParsedFile
from genofill_core.readers.ped import read_ped, read_tped
from genofill_core.readers.pedigree import Samples
from genofill_core.readers.recognition import Kind
from genofill_core.readers.sources import Source

_COMPANIONS = (Kind.PLINK_VARIANTS, Kind.PLINK_SAMPLES, Kind.MAP, Kind.LEGEND, Kind.OXFORD_SAMPLES, Kind.BYSTANDER)


class FileSets:
    def __init__(self, sources: Sequence[Source], files: dict[Kind, list[Source]]) -> None:
        self._files = files
        self._companions = Companions(sources, [one for kind in _COMPANIONS for one in files[kind]])

    def readers(self, scratch: Path, report: Report, keep_weak_calls: bool) -> Iterator[Callable[[], ParsedFile]]:
        """Nothing large is read yet, so that a missing file is named at once."""
        files, require = self._files, self._companions.require
        for source in files[Kind.PLINK_CALLS]:
            suffixes = (".bim", ".fam") if source.head().startswith(plink.MAGIC + b"\x01") else (".pvar", ".psam")
            variants = require(source, files[Kind.PLINK_VARIANTS], suffixes[0])
            listed = require(source, files[Kind.PLINK_SAMPLES], suffixes[1], borrows=True)
            yield partial(plink.read_plink, plink.FileSet(source, variants, listed), scratch, report, keep_weak_calls)
        for source in files[Kind.PED]:
            yield partial(read_ped, source, require(source, files[Kind.MAP], ".map"), scratch, report)
        for source in files[Kind.TPED]:
            listed = require(source, files[Kind.PLINK_SAMPLES], ".tfam", borrows=True)
            yield partial(read_tped, source, plink.read_samples(listed), scratch, report)
        for source in files[Kind.OXFORD] + files[Kind.BARE_HAPS]:
            samples = read_oxford_samples(require(source, files[Kind.OXFORD_SAMPLES], ".sample", borrows=True))
            legend = require(source, files[Kind.LEGEND], ".legend") if source in files[Kind.BARE_HAPS] else None
            yield partial(read_oxford, source, samples, legend, scratch, report, keep_weak_calls)
        for source in files[Kind.BGEN]:
            yield partial(read_bgen, source, self._bgen_samples(source), scratch, report, keep_weak_calls)

    def sheets(self) -> list[tuple[str, dict[str, Sex]]]:
        """Lists of samples that belong to no set still give their sex."""
        unused = self._companions.unused
        return [(one.name, plink.read_samples(one).declared_sex) for one in unused(self._files[Kind.PLINK_SAMPLES])] + [
            (one.name, read_oxford_samples(one).declared_sex) for one in unused(self._files[Kind.OXFORD_SAMPLES])
        ]

    def marker_maps(self) -> list[Source]:
        """Lists of markers that belong to no set may place those of a table."""
        strays = self._companions.strays
        for one in strays(self._files[Kind.LEGEND] + self._files[Kind.PLINK_VARIANTS]):
            if one.suffix != ".bim" or not self._files[Kind.TEXT]:
                calls = ".hap" if one in self._files[Kind.LEGEND] else ".bed or .pgen"
                raise InputError(
                    f"{one.name} lists variants, but its {calls} did not come with it. Send the whole set."
                )
        return strays(self._files[Kind.MAP] + self._files[Kind.PLINK_VARIANTS])

    def _bgen_samples(self, source: Source) -> Samples | None:
        candidates = self._files[Kind.OXFORD_SAMPLES]
        n_files = sum(len(own) for kind, own in self._files.items() if kind != Kind.BYSTANDER)
        if has_names(source.head()) or n_files == 1:  # numbered samples could not be matched with another file's
            listed = self._companions.find(source, candidates, ".sample")
        else:
            listed = self._companions.require(source, candidates, ".sample", borrows=True)
        return read_oxford_samples(listed) if listed else None
