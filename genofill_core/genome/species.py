"""What a species and a genome build say about chromosomes. Nothing is assumed of one that we don't know."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from genofill_core.genome import chromosomes

HUMAN = "human"
# For each species: its pairs of autosomes, and its other names.
_SPECIES = {
    HUMAN: (22, "homo sapiens|h sapiens|hsapiens"),
    "cattle": (29, "cow|bovine|bos taurus|bos indicus"),
    "dog": (38, "canine|canis familiaris|canis lupus familiaris"),
    "goat": (29, "capra hircus"),
    "horse": (31, "equine|equus caballus"),
    "mouse": (19, "mus musculus"),
    "pig": (18, "swine|porcine|sus scrofa"),
    "sheep": (26, "ovine|ovis aries"),
}
_NAMES = {name: species for species, (_, others) in _SPECIES.items() for name in (species, *others.split("|"))}
_HUMAN_BUILD = re.compile(r"(grch|hg|hs|b|ncbi)(18|19|36|37|38)(?!\d)|(t2t.)?chm13")
_BUILD_NAMES = {38: "38", 37: "37|hg19", 36: "36|hg18"}
# The first and last positions of the human X that have no partner on Y.
UNPAIRED_X = {36: (2_709_521, 154_584_237), 37: (2_699_521, 154_931_043), 38: (2_781_480, 155_701_382)}

_AFTER_AUTOSOMES = ("X", "Y", "XY", "MT")  # in the order in which PLINK numbers them
_HUMAN_AUTOSOMES = _SPECIES[HUMAN][0]


def species_named(species: str | None, build: str | None = None) -> str | None:
    """Return our name for a species that we know. With none given, a human build's name says it."""
    if species:
        return _NAMES.get(re.sub(r"[\s._]+", " ", species.lower()).strip())
    return HUMAN if _HUMAN_BUILD.match((build or "").strip().lower()) else None


def human_build(species: str | None, build: str | None) -> int | None:
    """Return 36, 37 or 38, if it is one of those."""
    if species_named(species, build) != HUMAN:
        return None
    return next((number for number, name in _BUILD_NAMES.items() if re.search(name, (build or "").lower())), None)


@dataclass(frozen=True, kw_only=True)
class Genome:
    is_human: bool = False
    autosomes: int | None = None  # PLINK gives the next four numbers to X, Y, XY and MT
    unpaired_x: tuple[int, int] | None = None
    has_roman_numerals: bool = False  # then X is the tenth chromosome

    @classmethod
    def of(
        cls,
        species: str | None,
        build: str | None,
        names: Collection[str],
        uploaded_names: Collection[str] = (),
        chromosome_set: str | None = None,
    ) -> Self:
        """`names` are the chromosomes of the panel, if there is one."""
        known, number = species_named(species, build), human_build(species, build)
        own, uploaded = ({chromosomes.key(name) for name in group} for group in (names, uploaded_names))
        autosomes = _SPECIES[known][0] if known else None
        if declared := re.search(r"autosomePairCt=(\d+)", chromosome_set or ""):
            autosomes = int(declared[1])
        elif not species and _leaves_one_reading(own, uploaded):
            autosomes = _HUMAN_AUTOSOMES
        return cls(
            is_human=known == HUMAN,
            autosomes=autosomes,
            unpaired_x=UNPAIRED_X[number] if number else None,
            has_roman_numerals="IX" in own | uploaded,
        )

    def key(self, name: str) -> str:
        """Return a spelling that is the same for all names of one chromosome."""
        key = chromosomes.key(name)
        if key == "X" and self.has_roman_numerals:
            return "the tenth"
        if self.autosomes and key.isdecimal() and len(key) < 4 and int(key) > self.autosomes:
            # Unless it is told the species, PLINK writes the human numbers.
            for last in (self.autosomes, _HUMAN_AUTOSOMES):
                if 0 < int(key) - last <= len(_AFTER_AUTOSOMES):
                    return _AFTER_AUTOSOMES[int(key) - last - 1]
        return key

    def find(self, name: str, among: Iterable[str]) -> str | None:
        """Return the name in `among` that means the same chromosome. The pseudo-autosomal XY is part of X."""
        names = list(among)
        if name in names:
            return name
        by_key = {self.key(other): other for other in reversed(names)}
        wanted = self.key(name)
        return by_key.get(wanted, by_key.get("X") if wanted == "XY" else None)


def _leaves_one_reading(panel: set[str], upload: set[str]) -> bool:
    """Whether 23 to 26 can only be PLINK's codes: the panel names one of those four, and no number says otherwise."""
    autosomes = {*map(str, range(_HUMAN_AUTOSOMES + 1))}
    coded = {str(_HUMAN_AUTOSOMES + 1 + index): name for index, name in enumerate(_AFTER_AUTOSOMES)}
    numbers = {key for key in upload if key.isdecimal()} - autosomes
    return (
        panel <= autosomes | set(_AFTER_AUTOSOMES)
        and not panel <= autosomes
        and all(number in coded and coded[number] not in upload for number in numbers)
    )
