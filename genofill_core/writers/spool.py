"""Keep records on disk as they are, for the formats that can only be written in one go."""

import struct
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from isal import isal_zlib

from genofill_core.writers.format import ChunkFile, Piece
from genofill_core.writers.records import Records

_SIZES = struct.Struct("<QQ")


def spool(records: Records) -> Piece:
    variants = records.variants.write_ipc(None, compression="lz4").getvalue()
    pairs = isal_zlib.compress(np.ascontiguousarray(records.pairs).data, 1)
    return Piece(_SIZES.pack(len(variants), len(pairs)) + variants + pairs)


def unspool(chunks: Sequence[ChunkFile]) -> Iterator[Records]:
    for chunk in chunks:
        with chunk.path.open("rb") as file:
            while sizes := file.read(_SIZES.size):
                variant_bytes, pair_bytes = _SIZES.unpack(sizes)
                variants = pl.read_ipc(file.read(variant_bytes))
                pairs = np.frombuffer(isal_zlib.decompress(file.read(pair_bytes)), np.uint16)
                yield Records(chromosome=chunk.chromosome, variants=variants, pairs=pairs.reshape(len(variants), -1))
