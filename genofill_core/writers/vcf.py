"""Indexed, bgzipped VCF."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.calls import ABSENT
from genofill_core.writers.format import ChunkFile, Piece, Written
from genofill_core.writers.indexed import Header, compress_records, join_indexed
from genofill_core.writers.lookup import Tables, line_heads, make_tables
from genofill_core.writers.records import INFO_TAGS, PRECISION, Field, Records, Tag, pair_field, pair_genotypes


@dataclass(frozen=True)
class Vcf:
    header: Header

    def encode(self, records: Records) -> Piece:
        text = site_text(records, ":".join(self.header.fields))
        heads = line_heads(text, records.variants["phased"].to_numpy().astype(np.uint8))
        return compress_records(self.header, records, heads, _tables(self.header.fields))

    def join(self, chunks: Sequence[ChunkFile], folder: Path, stem: str) -> list[Written]:
        return join_indexed(folder / f"{stem}.vcf.gz", self.header.text(), self.header.contigs, chunks, is_text=True)


def site_text(records: Records, *more: str) -> bytes:
    """Return a line of the eight fixed columns for each record, and then `more`."""
    columns = [pl.col("chromosome") if "chromosome" in records.variants else pl.lit(records.chromosome)]
    columns += [*map(pl.col, ["position", "id", "ref", "alt"]), pl.lit(".")]
    columns.append(pl.lit(records.column("filter")).cast(pl.String).fill_null("PASS"))
    infos = [_info(tag, own) for tag in INFO_TAGS if (own := records.column(tag.name)).count() or tag.always]
    columns += [pl.concat_str(infos, separator=";", ignore_nulls=True), *map(pl.lit, more)]
    text = BytesIO()
    lines = records.variants.select(column.alias(str(number)) for number, column in enumerate(columns))
    lines.write_csv(text, include_header=False, separator="\t", null_value=".", quote_style="never")
    return text.getvalue()


def _info(tag: Tag, column: pl.Series) -> pl.Expr:
    if tag.type == "Flag":
        return pl.when(pl.lit(column)).then(pl.lit(tag.name))
    value = pl.lit(column).cast(pl.String)
    return f"{tag.name}=" + (value.fill_null(".") if tag.always else value)


@cache
def _tables(fields: tuple[str, ...]) -> Tables:
    """The text of every pair, unphased and then phased."""
    genotypes = [
        f"\t{'01..'[first]}" + ("" if second == ABSENT else separator + "01."[second])
        for separator, first, second in product("/|", range(4), range(4))
    ]
    texts = []
    for phased_row in (False, True):
        alleles, phased = pair_genotypes(phased_row)
        text = np.array(genotypes, np.bytes_).reshape(2, 4, 4)[phased.astype(np.intp), *alleles.T]
        for name in fields[1:]:
            text = _append_field(text, pair_field(name, phased_row))
        texts.append(text)
    return make_tables(texts, [np.strings.str_len(text) for text in texts])


def _append_field(text: NDArray[np.bytes_], field: Field) -> NDArray[np.bytes_]:
    for place, values in enumerate(field.values.T):
        used = np.flatnonzero(np.bincount(values))
        numbers = [f"{',' if place else ':'}{value / PRECISION:g}" for value in used.tolist()]
        number_of_value = np.zeros(used[-1] + 1, np.intp)
        number_of_value[used] = np.arange(len(used))
        choices = np.array([*numbers, "" if place else ":."], np.bytes_)
        text = np.strings.add(text, choices[np.where(place < field.length, number_of_value[values], -1)])
    return text
