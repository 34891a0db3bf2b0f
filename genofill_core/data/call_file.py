"""A matrix of calls on disk, so that memory doesn't grow with the upload."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import Calls

_MAPPED_BYTES = 1 << 25  # mapped pages count as resident, so only this many are mapped at a time


@dataclass(frozen=True)
class CallFile:
    """Raw (rows, n_samples) bytes."""

    path: Path
    n_samples: int

    def __len__(self) -> int:
        return self.path.stat().st_size // self.n_samples if self.path.exists() else 0

    def check(self, calls: Calls) -> None:
        if calls.shape[1:] != (self.n_samples,) or calls.dtype != np.uint8:
            raise ValueError(f"got {calls.dtype} {calls.shape}, expected uint8 (rows, {self.n_samples})")

    def append(self, calls: Calls) -> None:
        self.check(calls)
        with self.path.open("ab") as file:
            file.write(np.ascontiguousarray(calls).data)

    def read(self, start: int, stop: int) -> Calls:
        if stop <= start:
            return np.empty((0, self.n_samples), np.uint8)
        flat = np.fromfile(self.path, np.uint8, (stop - start) * self.n_samples, offset=start * self.n_samples)
        return flat.reshape(stop - start, self.n_samples)

    def take(self, rows: NDArray[np.integer]) -> Calls:
        """Read rows in any order."""
        calls = np.empty((len(rows), self.n_samples), np.uint8)
        step = max(1, _MAPPED_BYTES // self.n_samples)
        for start in range(0, len(rows), step):
            mapped = np.memmap(self.path, np.uint8, "r", shape=(len(self), self.n_samples))
            calls[start : start + step] = mapped[rows[start : start + step]]
        return calls

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)
