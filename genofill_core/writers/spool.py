"""Keep records on disk as they are, for the formats that can only be written in one go."""

import struct
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from isal import isal_zlib

from genofill_core.writers.format import Part, Piece
from genofill_core.writers.records import Records

_SIZES = struct.Struct("<QQ")


def spool(records: Records) -> Piece:
    variants = records.variants.write_ipc(None, compression="lz4").getvalue()
    cells = isal_zlib.compress(np.ascontiguousarray(records.cells).data, 1)
    return Piece(_SIZES.pack(len(variants), len(cells)) + variants + cells)


def unspool(parts: Sequence[Part]) -> Iterator[Records]:
    for part in parts:
        with part.path.open("rb") as file:
            while sizes := file.read(_SIZES.size):
                variant_bytes, cell_bytes = _SIZES.unpack(sizes)
                variants = pl.read_ipc(file.read(variant_bytes))
                cells = np.frombuffer(isal_zlib.decompress(file.read(cell_bytes)), np.uint16)
                yield Records(chromosome=part.chromosome, variants=variants, cells=cells.reshape(len(variants), -1))
