"""Indexed BCF 2.2."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.calls import ABSENT
from genofill_core.writers.format import ChunkFile, Piece, Written
from genofill_core.writers.indexed import Header, compress_records, join_indexed
from genofill_core.writers.lookup import Heads, Tables, make_tables
from genofill_core.writers.records import INFO_TAGS, PRECISION, Records, Tag, pair_field, pair_genotypes

_INT8, _INT32, _FLOAT, _CHARACTER = 1, 3, 5, 7
_MISSING_FLOAT, _END_OF_FLOATS, _END_OF_INT8S = 0x7F800001, 0x7F800002, 0x81
_RECORD_HEAD = struct.Struct("<IIiiiIHHI")


@dataclass(frozen=True)
class Bcf:
    header: Header

    def encode(self, records: Records) -> Piece:
        fields, n_samples = self.header.fields, len(self.header.samples)
        tables = _tables(fields)
        widths = tables.lengths[: len(fields), 0].tolist()
        numbers = self.header.dictionary()
        keys = [
            _integers(numbers[name]) + bytes([width << 4 | _INT8 if name == "GT" else width // 4 << 4 | _FLOAT])
            for name, width in zip(fields, widths, strict=True)
        ]
        genotype_bytes = sum(map(len, keys)) + n_samples * sum(widths)
        contigs, shape = self.header.contigs_of(records).tolist(), len(fields) << 24 | n_samples
        start, end = records.spans()
        infos = [_info(numbers[tag.name], tag, records.column(tag.name)) for tag in INFO_TAGS]
        failed = records.column("filter").to_list()
        filters = {text: _integers(*(numbers[name] for name in (text or "PASS").split(";"))) for text in set(failed)}
        heads: list[bytes] = []
        for contig, place, length, name, ref, alt, text, *info in zip(
            contigs,
            start.tolist(),
            (end - start).tolist(),
            *records.variants.select("id", "ref", "alt"),
            failed,
            *infos,
            strict=True,
        ):
            alleles = [ref] if alt in (None, ".") else [ref, alt]
            site = b"".join([_string(name or ""), *map(_string, alleles), filters[text], *info])
            counts = len(info) - info.count(b""), len(alleles), shape
            sizes = _RECORD_HEAD.size - 8 + len(site), genotype_bytes
            heads += (
                _RECORD_HEAD.pack(*sizes, contig, place, length, _MISSING_FLOAT, *counts) + site + keys[0],
                *keys[1:],
            )
        table = records.variants["phased"].to_numpy()[:, None] * len(fields) + np.arange(len(fields))
        data, bounds = np.frombuffer(b"".join(heads), np.uint8), np.cumsum([0, *map(len, heads)])
        return compress_records(self.header, records, Heads(data, bounds, table.astype(np.uint8), tail=0), tables)

    def join(self, chunks: Sequence[ChunkFile], folder: Path, stem: str) -> list[Written]:
        text = self.header.text() + b"\0"
        head = b"BCF\2\2" + struct.pack("<I", len(text)) + text
        return join_indexed(folder / f"{stem}.bcf", head, self.header.contigs, chunks, is_text=False)


def _typed(count: int, kind: int) -> bytes:
    return bytes([count << 4 | kind]) if count < 15 else bytes([15 << 4 | kind]) + _integers(count)


def _integers(*values: int) -> bytes:
    kind, code = (_INT8, "b") if all(0 <= value < 128 for value in values) else (_INT32, "i")
    return _typed(len(values), kind) + struct.pack(f"<{len(values)}{code}", *values)


def _string(text: str) -> bytes:
    data = text.encode()
    return _typed(len(data), _CHARACTER) + data


def _info(number: int, tag: Tag, column: pl.Series) -> list[bytes]:
    """Return the tag's bytes in each record, which are empty where it is left out."""
    key = _integers(number)
    if tag.type == "Flag":
        return [key + b"\0" if value else b"" for value in column.to_list()]
    if tag.type == "Float":
        key += bytes([1 << 4 | _FLOAT])
        missing = key + struct.pack("<I", _MISSING_FLOAT) if tag.always else b""
        return [missing if value is None else key + struct.pack("<f", value) for value in column.to_list()]
    return [
        b"" if value is None else key + (_integers(value) if tag.type == "Integer" else _string(value))
        for value in column.to_list()
    ]


@cache
def _tables(fields: tuple[str, ...]) -> Tables:
    """The bytes of every pair for each field, unphased and then phased."""
    entries = [_entries(name, phased) for phased in (False, True) for name in fields]
    return make_tables(entries, [entry[0].nbytes for entry in entries])


def _entries(name: str, phased_row: bool) -> NDArray[Any]:
    if name == "GT":
        alleles, phased = pair_genotypes(phased_row)
        codes = np.array([1 << 1, 2 << 1, 0, 0], np.uint8)[alleles]
        codes[:, 1] = np.where(alleles[:, 1] == ABSENT, _END_OF_INT8S, codes[:, 1] | phased)
        return codes
    field = pair_field(name, phased_row)
    bits = (field.values / PRECISION).astype("<f4").view("<u4")
    bits[np.arange(bits.shape[1]) >= field.length[:, None]] = _END_OF_FLOATS
    bits[field.length == 0, 0] = _MISSING_FLOAT
    return bits
