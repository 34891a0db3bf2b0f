"""Chromosome names: which spellings mean the same in any species, and their order."""

import re

_SYNONYMS = {"M": "MT", "MITO": "MT", "PAR1": "XY", "PAR2": "XY", "PAR": "XY"}
_PREFIX = re.compile(r"^(CHROMOSOME|CHROM|CHR)[_ ]?(?=.)")
_ACCESSION = re.compile(r"(NC_|CM|J)(\d+)(\.\d+)?")
_HUMAN_ORDER = [*map(str, range(1, 23)), "X", "Y"]
_YEAST_ORDER = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII", "XIII", "XIV", "XV", "XVI"]
# An accession names one species' chromosome, so these hold whatever the panel is.
_ACCESSIONS = {
    **{("NC_", 1 + index): name for index, name in enumerate(_HUMAN_ORDER)},  # RefSeq, GRCh37 and GRCh38
    **{("NC_", 60925 + index): name for index, name in enumerate(_HUMAN_ORDER)},  # RefSeq, T2T-CHM13
    **{("CM", 663 + index): name for index, name in enumerate(_HUMAN_ORDER)},  # GenBank
    **{("NC_", 1133 + index): name for index, name in enumerate(_YEAST_ORDER)},
    ("NC_", 12920): "MT",
    ("J", 1415): "MT",
}


def key(name: str) -> str:
    """Return a spelling that is the same for all names of one chromosome."""
    bare = _PREFIX.sub("", name.strip().upper())
    if accession := _ACCESSION.fullmatch(bare):
        return _ACCESSIONS.get((accession[1], int(accession[2])), accession[1] + accession[2])
    if bare.isascii() and bare.isdigit():
        bare = bare.lstrip("0") or "0"
    return _SYNONYMS.get(bare, bare)


def natural_order(name: str) -> list[tuple[int, int, str]]:
    """A sort key that puts 2 before 10, and X, Y and MT after the numbers."""
    bare = key(name)
    if bare in ("X", "Y", "XY", "MT"):
        return [(1, ("X", "Y", "XY", "MT").index(bare), "")]
    return [(0, int(part), "") if part.isdecimal() else (2, 0, part) for part in re.findall(r"\d+|\D+", bare)]
