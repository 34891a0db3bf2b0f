"""PLINK 2's pgen, pvar and psam files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
import pgenlib
import polars as pl

from genofill_core.data.calls import ABSENT, MISSING
from genofill_core.data.genotypes import Sex
from genofill_core.errors import InputError
from genofill_core.genome import chromosomes
from genofill_core.writers.format import ChunkFile, Piece, Written, describe_file, write_file
from genofill_core.writers.indexed import FIXED_COLUMNS, Header
from genofill_core.writers.records import Records, pair_dosage, pair_genotypes
from genofill_core.writers.spool import spool, unspool
from genofill_core.writers.vcf import site_text

_MISSING = -9
_SEX_CODES = {Sex.MALE: "1", Sex.FEMALE: "2", Sex.UNKNOWN: "NA"}


@dataclass(frozen=True)
class Pgen:
    """Holds dosages, or phased calls if GT is the only field: pgenlib can't write both at once."""

    header: Header
    sex: Sequence[Sex]
    pedigree: pl.DataFrame | None = None  # an uploaded PLINK set's own columns, which then name the samples
    unpaired_x: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # see `Cohort.unpaired_x`

    def __post_init__(self) -> None:
        for name in self.header.samples:
            if name.split() != [name] or name.startswith("#") or name == "0":
                raise InputError(
                    f"PLINK 2 can't hold the sample name {name!r}: it allows no spaces, no leading # and no '0'. "
                    "Rename the sample, or ask for VCF or BCF output."
                )

    def encode(self, records: Records) -> Piece:
        return spool(records)

    def join(self, chunks: Sequence[ChunkFile], folder: Path, stem: str) -> list[Written]:
        if not any(chunk.n_records for chunk in chunks):
            return []
        pgen = folder / f"{stem}.pgen"
        pvar = write_file(folder / f"{stem}.pvar", self._write_genotypes(chunks, pgen))
        return [describe_file(pgen), pvar, write_file(folder / f"{stem}.psam", [self._psam()])]

    def _psam(self) -> bytes:
        names = pl.Series("IID", self.header.samples)
        people = pl.DataFrame(names) if self.pedigree is None else self.pedigree
        identity = [name for name in ("FID", "IID", "SID", "PAT", "MAT") if name in people.columns]
        table = people.with_columns(people["IID"].fill_null(names)).select(
            pl.col(identity).fill_null("0"),
            pl.Series("SEX", [_SEX_CODES[sex] for sex in self.sex]),
            pl.exclude(identity),
        )
        return b"#" + table.write_csv(separator="\t", null_value="NA", quote_style="never").encode()

    def _write_genotypes(self, chunks: Sequence[ChunkFile], path: Path) -> Iterator[bytes]:
        """Yield the text of the pvar file on the way."""
        yield "\n".join([*self.header.site_lines(), "\t".join(FIXED_COLUMNS), ""]).encode()
        has_dosages = self.header.fields != ("GT",)
        dosage = np.nan_to_num(pair_dosage(), nan=_MISSING)
        alleles = pair_genotypes(True)[0].astype(np.int32)
        alleles = np.where(alleles == ABSENT, alleles[:, :1], alleles)
        alleles[alleles.max(axis=1) >= MISSING] = _MISSING
        keeps_phase = pair_genotypes(False)[1]
        writer = pgenlib.PgenWriter(
            bytes(path),
            len(self.header.samples),
            variant_ct=sum(chunk.n_records for chunk in chunks),
            nonref_flags=False,
            hardcall_phase_present=not has_dosages,
            dosage_present=has_dosages,
        )
        for records in unspool(chunks):
            if has_dosages:
                writer.append_dosages_batch(dosage.take(records.pairs))
            else:
                phased = records.variants["phased"].to_numpy()[:, None] | keeps_phase.take(records.pairs)
                both = alleles.take(records.pairs, axis=0).reshape(len(records.pairs), -1)
                writer.append_partially_phased_batch(both, phased.view(np.uint8))
            yield from map(site_text, self._with_pars_apart(records))
        writer.close()

    def _with_pars_apart(self, records: Records) -> Iterator[Records]:
        """PLINK takes males for haploid on all that is called X, and drops their heterozygous calls."""
        if records.chromosome not in self.unpaired_x:
            yield records
            return
        borders = np.searchsorted(records.variants["position"].to_numpy(), self.unpaired_x[records.chromosome])
        middle = "X" if chromosomes.key(records.chromosome) == "XY" else records.chromosome
        for name, (start, stop) in zip(
            ("PAR1", middle, "PAR2"), pairwise([0, *borders, len(records.variants)]), strict=True
        ):
            if stop > start:
                rows = slice(int(start), int(stop))
                yield Records(chromosome=name, variants=records.variants[rows], pairs=records.pairs[rows])
