"""What each file is. Its content decides, and its suffix counts only where formats look alike."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from enum import Enum, auto
from itertools import islice

from genofill_core.errors import InputError
from genofill_core.readers import bcf, foreign, plink
from genofill_core.readers.bgen import is_bgen
from genofill_core.readers.oxford import GEN_SUFFIXES, HAPS_SUFFIXES, POSITION
from genofill_core.readers.oxford_samples import has_type_line
from genofill_core.readers.ped import PED_HEADER
from genofill_core.readers.sources import COPY_AGAIN, Source
from genofill_core.readers.words import data_lines

FORMATS = "VCF, BCF, PLINK, Oxford gen or haps, BGEN, a genotyping service's report or a genotype table"

_VCF = re.compile(rb"\s*(##fileformat=VCF|(#.*\n)*#CHROM\s+POS\s+ID\s+REF\s+ALT\s+QUAL)", re.IGNORECASE)
_BYSTANDER_SUFFIXES = {".tbi", ".csi", ".idx", ".bgi", ".gzi", ".log", ".nosex", ".hh", ".md5", ".sha256"}
_BYSTANDER = re.compile(r"(?i)(readme|licen[cs]e|thumbs\.db|md5sum).*|.*\.(md|pdf|html)")
_NUMBER = r"(-?[\d.]+(e[+-]\d+)?|NA)"
# These match a line's first words, joined by spaces.
_PED = re.compile(rf"(\S+ ){{4}}[012] {_NUMBER}( [ACGTDI0]+){{2,}}")
_TPED = re.compile(rf"\S+ \S+ {_NUMBER} {_NUMBER}( [ACGTDI0-4]+){{2,}}")
_MAP = re.compile(rf"\S+ \S+( {_NUMBER}){{1,2}}")
_OXFORD = re.compile(rf"(\S+ ){{2,3}}{POSITION.pattern} (?P<alleles>\S+ \S+)( ([01.][\d.e*-]*|\?|-1?|NA)){{2,}}")
_HAP = re.compile(r"([01?.-]\*? ?|-1 ?)+")
_LEGEND = re.compile(r"(?i)\w*id pos\w* (a|x|allele_?)0 (a|x|allele_?)1\b.*")
_MOST_WORDS = 40


class Kind(Enum):
    VCF = auto()
    BCF = auto()
    PLINK_CALLS = auto()  # .bed, .pgen
    PLINK_VARIANTS = auto()  # .bim, .pvar
    PLINK_SAMPLES = auto()  # .fam, .psam, .tfam, or a .ped with no genotypes
    PED = auto()
    TPED = auto()
    MAP = auto()
    OXFORD = auto()  # .gen, .haps
    BARE_HAPS = auto()  # its sites are in a legend
    LEGEND = auto()
    OXFORD_SAMPLES = auto()
    BGEN = auto()
    BYSTANDER = auto()  # an index, a log, a README
    TEXT = auto()  # for the readers of delimited layouts to recognise or refuse


# Some lines tell their format only beside a file of another kind. Tables of 0 and 1 can look like them.
_NEEDS = {
    Kind.PED: Kind.MAP,
    Kind.TPED: Kind.PLINK_SAMPLES,
    Kind.OXFORD: Kind.OXFORD_SAMPLES,
    Kind.BARE_HAPS: Kind.LEGEND,
}


def recognise(sources: Sequence[Source]) -> dict[Kind, list[Source]]:
    guesses = [_kind(source, len(sources) == 1) for source in sources]
    present = {kind for kind, _ in guesses}
    files: dict[Kind, list[Source]] = {kind: [] for kind in Kind}
    for source, (kind, is_sure) in zip(sources, guesses, strict=True):
        files[kind if is_sure or _NEEDS[kind] in present else Kind.TEXT].append(source)
    return files


def _kind(source: Source, is_alone: bool) -> tuple[Kind, bool]:
    """Return the kind, and whether the file shows it by itself."""
    head = source.head()
    if not is_alone and source.suffix in _BYSTANDER_SUFFIXES and not _marked_kind(head):
        return Kind.BYSTANDER, True
    if source.suffix in (*plink.VARIANT_SUFFIXES, *plink.SAMPLE_SUFFIXES, ".tfam"):  # a .pvar can be a VCF
        if is_alone:
            raise InputError(
                f"{source.name} is one part of a PLINK set. Send all its files together, or a zip of them."
            )
        return Kind.PLINK_VARIANTS if source.suffix in plink.VARIANT_SUFFIXES else Kind.PLINK_SAMPLES, True
    other = foreign.LGEN if source.suffix == ".lgen" else foreign.identify(head)
    if kind := not other and _marked_kind(head):
        return kind, True
    if not is_alone and _BYSTANDER.fullmatch(source.plain_name.name):
        return Kind.BYSTANDER, True
    if other:
        raise other.refusal(source.name)
    if not head:
        raise InputError(f"{source.name} is empty. {COPY_AGAIN}")
    if b"\0" in head and not head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise InputError(f"{source.name} is not in a format that we read. Send {FORMATS}.")
    lines = [line.split(None, _MOST_WORDS)[:_MOST_WORDS] for _, line in islice(data_lines(source), 2)]
    return _text_kind(lines, source.suffix)


def _marked_kind(head: bytes) -> Kind | None:
    """These formats name themselves in their first bytes."""
    if is_bgen(head):  # first, as it starts with a number, which may look like any other magic
        return Kind.BGEN
    if head.startswith(plink.MAGIC):
        return Kind.PLINK_CALLS
    if head.startswith(bcf.MAGIC):
        return Kind.BCF
    return Kind.VCF if _VCF.match(head.removeprefix(BOM_UTF8)) else None


def _text_kind(lines: list[list[str]], suffix: str) -> tuple[Kind, bool]:
    if not lines:
        return Kind.TEXT, True
    first = " ".join(lines[0])
    if suffix in (".sample", ".samples") or (has_type_line(lines) and (lines[0][0] == "ID_1" or "D" in lines[1])):
        return Kind.OXFORD_SAMPLES, True
    if suffix in (".legend", ".leg") or _LEGEND.fullmatch(first):
        return Kind.LEGEND, True
    if suffix == ".ped" and PED_HEADER.match(first):  # or else it lists people, as that of 1000 Genomes does
        return (Kind.PED, False) if _PED.fullmatch(" ".join(lines[-1])) else (Kind.TEXT, True)
    if suffix == ".ped":
        has_calls = len(lines[0]) != 6 or all(word.isalpha() for word in lines[0][-2:])
        return Kind.PED if has_calls else Kind.PLINK_SAMPLES, True
    if suffix == ".tped":
        return Kind.TPED, True
    if suffix == ".map" or (_MAP.fullmatch(first) and not _HAP.fullmatch(first)):
        return Kind.MAP, True
    if _HAP.fullmatch(first):
        return Kind.BARE_HAPS, suffix in HAPS_SUFFIXES
    if oxford := _OXFORD.fullmatch(first):
        return Kind.OXFORD, suffix in (*GEN_SUFFIXES, *HAPS_SUFFIXES) and not oxford["alleles"][0].isdigit()
    if suffix in (*GEN_SUFFIXES, *HAPS_SUFFIXES):  # beside a sample file, its reader can say what is wrong with it
        return Kind.BARE_HAPS if suffix == ".hap" else Kind.OXFORD, False
    for kind, pattern in ((Kind.PED, _PED), (Kind.TPED, _TPED)):
        if pattern.fullmatch(first):
            return kind, False
    return Kind.TEXT, True
