"""Chromosome names: which spellings mean the same, and where the sex chromosomes pair."""

import re
from collections.abc import Iterable

_HUMAN = {"human", "homo sapiens", "h sapiens", "hsapiens"}
_PLINK_HUMAN_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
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

# The first and last positions of X that have no partner on Y.
UNPAIRED_X = {36: (2_709_521, 154_584_237), 37: (2_699_521, 154_931_043), 38: (2_781_480, 155_701_382)}
X_LENGTH = {37: 155_270_560, 38: 156_040_895}
_BUILD_NAMES = {38: "38", 37: "37|hg19", 36: "36|hg18"}


def is_human(species: str | None, build: str | None, chromosomes: Iterable[str]) -> bool:
    """A panel that names no species is human if its build is, or if its chromosomes leave no other reading."""
    if species:
        return re.sub(r"[\s._]+", " ", species.lower()).strip() in _HUMAN
    if build:
        return re.match(r"(grch|hg|hs|b|ncbi)?(18|19|36|37|38)|t2t|chm13", build.lower()) is not None
    return {key(name) for name in chromosomes} <= {*_HUMAN_ORDER, "XY", "MT"}


def key(name: str, human: bool = False) -> str:
    """Return a spelling that is the same for all names of one chromosome."""
    bare = _PREFIX.sub("", name.strip().upper())
    if accession := _ACCESSION.fullmatch(bare):
        return _ACCESSIONS.get((accession[1], int(accession[2])), accession[1] + accession[2])
    if bare.isascii() and bare.isdigit():
        bare = bare.lstrip("0") or "0"
    return _PLINK_HUMAN_CODES[bare] if human and bare in _PLINK_HUMAN_CODES else _SYNONYMS.get(bare, bare)


def find(name: str, among: Iterable[str], human: bool = False) -> str | None:
    """Return the name in `among` that means the same chromosome. The pseudo-autosomal XY is part of X."""
    names = list(among)
    if name in names:
        return name
    by_key = {key(other, human): other for other in reversed(names)}
    wanted = key(name, human)
    return by_key.get(wanted, by_key.get("X") if wanted == "XY" else None)


def natural_order(name: str) -> list[tuple[int, int, str]]:
    """A sort key that puts 2 before 10, and X, Y and MT after the numbers."""
    bare = key(name)
    if bare in ("X", "Y", "XY", "MT"):
        return [(1, ("X", "Y", "XY", "MT").index(bare), "")]
    return [(0, int(part), "") if part.isdecimal() else (2, 0, part) for part in re.findall(r"\d+|\D+", bare)]


def human_build(build: str | None) -> int | None:
    """Return 36, 37 or 38, if the name is one of theirs."""
    return next((number for number, name in _BUILD_NAMES.items() if re.search(name, (build or "").lower())), None)
