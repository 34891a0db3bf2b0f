"""A model's held-out results for each row, and their packed form."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genofill_core.zstd import zstd

Packed = NDArray[np.uint8]  # a zstd frame of the four columns, 16 bits each, with a column's low bytes before its high

_DROPPED_BITS = 4  # of an error's ten. Each is then right to 1%, and a sum of many far better


@dataclass(frozen=True, kw_only=True, eq=False)
class RowScores:
    """Held-out results in one bin, with one value for each row."""

    hidden: NDArray[np.uint16]  # genotypes scored
    error: NDArray[np.float32]  # their summed squared error
    baseline_error: NDArray[np.float32]  # the same for allele frequencies
    r2: NDArray[np.float16]  # the share of their variance that is explained; NaN where they don't vary

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(**{one.name: np.concatenate([getattr(part, one.name) for part in parts]) for one in fields(cls)})

    def pack(self) -> Packed:
        errors = np.array([self.error, self.baseline_error], np.float16).view(np.uint16)
        rounded = (errors + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS << _DROPPED_BITS
        r2 = np.where(np.isnan(self.r2), np.float16("nan"), self.r2).view(np.uint16)  # one NaN packs better than two
        columns = np.vstack([self.hidden, rounded, r2]).astype("<u2")
        planes = columns.view(np.uint8).reshape(len(columns), -1, 2).transpose(0, 2, 1)
        return np.frombuffer(zstd.compress(planes.tobytes(), 7), np.uint8)

    @classmethod
    def unpack(cls, packed: Packed, n_rows: int) -> Self:
        """Raise ValueError if it doesn't hold that many rows."""
        shape = len(fields(cls)), 2, n_rows
        try:
            raw = zstd.ZstdDecompressor().decompress(packed.tobytes(), int(np.prod(shape)) + 1)
        except zstd.ZstdError as error:
            raise ValueError(error) from None
        low, high = np.frombuffer(raw, np.uint8).reshape(shape).transpose(1, 0, 2)
        columns = high.astype(np.uint16) << 8 | low
        errors = columns[1:3].view(np.float16).astype(np.float32)
        return cls(hidden=columns[0], error=errors[0], baseline_error=errors[1], r2=columns[3].view(np.float16))
