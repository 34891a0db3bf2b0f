"""qtl2's control file, which says what each file of a cross holds and how its genotypes are coded."""

import json
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import yaml  # type: ignore[import-untyped]

from genofill_core.data.calls import NO_CALL
from genofill_core.data.genotypes import Sex
from genofill_core.errors import InputError
from genofill_core.readers.sources import Source
from genofill_core.readers.table_coding import HAS_ALT, HAS_REF, HET, HOM_ALT, HOM_REF, Codes, normal

SUFFIXES = (".yaml", ".yml", ".json")
_LONGEST = 1 << 18
_FILES = ("geno", "pmap", "gmap", "covar", "pheno", "phenocovar", "founder_geno", "sex", "cross_info")
_TWO_HOMOZYGOTES = ("riself", "risib", "dh")  # the crosses whose second genotype is BB
_CALLS = {"1": HOM_REF, "2": HET, "3": HOM_ALT, "4": HAS_REF, "5": HAS_ALT}


@dataclass(frozen=True, eq=False)
class Control:
    name: str
    roles: dict[str, str]  # by a file's name without its folder: one of _FILES
    is_transposed: bool
    codes: Codes | None
    sex_heading: str | None  # its column among the covariates
    sex_codes: dict[str, Sex]

    def role_of(self, source: Source) -> str | None:
        return self.roles.get(source.plain_name.name)


def read_control(source: Source) -> Control:
    with source.open() as stream:
        text = stream.read(_LONGEST).decode("utf-8-sig")
    try:
        # Both leave numbers as text, and YAML's base loader doesn't take the code N for "no".
        is_json = source.suffix == ".json"
        given = json.loads(text, parse_int=str) if is_json else yaml.load(text, yaml.BaseLoader)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{source.name} can't be read as qtl2's control file ({cause}). Correct it.") from error
    if not isinstance(given, dict) or not _words(given.get("geno")):
        raise InputError(f"{source.name} is not qtl2's control file: it names no 'geno'. Leave it out.")
    sex = _mapping(given.get("sex"))
    files = {role: _words(_mapping(given.get(role)).get("file", given.get(role))) for role in _FILES}
    meanings = {"f": Sex.FEMALE, "m": Sex.MALE}
    return Control(
        name=source.name,
        roles={PurePosixPath(name.removesuffix(".gz")).name: role for role in _FILES[::-1] for name in files[role]},
        is_transposed=given.get("geno_transposed") is True or _word(given.get("geno_transposed")) in ("true", "yes"),
        codes=_codes(given),
        sex_heading=sex.get("covar"),
        sex_codes={
            code: meanings[meant[:1].lower()]
            for code, meant in sex.items()
            if code not in ("covar", "file") and meant[:1].lower() in meanings
        },
    )


def _codes(given: dict[str, Any]) -> Codes | None:
    cross = _word(given.get("crosstype"))
    numbers = {normal(code): number for code, number in _mapping(given.get("genotypes")).items() if number in _CALLS}
    numbers = numbers or {number: number for number in _CALLS}
    one, two, three = (next((code for code in numbers if numbers[code] == number), None) for number in "123")
    if not one or not two:
        return None
    gaps = dict.fromkeys(map(normal, _words(given.get("na.strings"))), NO_CALL)
    if cross == "haploid":
        return Codes((one, two))
    if cross in _TWO_HOMOZYGOTES:  # a line may still be heterozygous here and there, though qtl2 reads that as missing
        calls = {code: HOM_REF if number == "1" else HOM_ALT for code, number in numbers.items() if number in "12"}
        return Codes((one, None, two), {"H": HET} | gaps | calls)
    return Codes((one, two, three or two), gaps | {code: _CALLS[number] for code, number in numbers.items()})


def _word(value: object) -> str:
    return value.lower() if isinstance(value, str) else ""


def _words(value: object) -> list[str]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)]


def _mapping(value: object) -> dict[str, str]:
    return {key: one for key, one in value.items() if isinstance(one, str)} if isinstance(value, dict) else {}
