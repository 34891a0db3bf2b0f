"""A `CallFile` for one process's own use, which compresses sequence data. A reference's calls are nearly all 0|0."""

from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.threads import thread_map
from genofill_core.data.call_file import CallFile
from genofill_core.data.calls import Calls
from genofill_core.zstd import zstd

PLAIN_BYTES = 1 << 26  # not worth compressing
FRAME_BYTES = 1 << 19
_LEAST_RATIO = 6  # an array's calls stay plain: they would gain little, and often have to be read out of order


@dataclass(frozen=True)
class CompressedCallFile(CallFile):
    """The first rows are plain. From the first that are worth it on, they are zstd frames in a second file."""

    _stop_rows: list[int] = field(default_factory=list)  # of each frame
    _stop_bytes: list[int] = field(default_factory=list)
    _latest: dict[int, Calls] = field(default_factory=dict)  # one frame, for those who read a row at a time

    @cached_property
    def _plain(self) -> CallFile:
        return CallFile(self.path, self.n_samples)

    def __len__(self) -> int:
        return self._stop_rows[-1] if self._stop_rows else len(self._plain)

    def append(self, calls: Calls) -> None:
        self.check(calls)
        calls, step = np.ascontiguousarray(calls), FRAME_BYTES // self.n_samples + 1
        if not self._stop_rows and (len(self) * self.n_samples < PLAIN_BYTES or not _compresses(calls[:step])):
            return self._plain.append(calls)
        pieces = [calls[start : start + step] for start in range(0, len(calls), step)]
        with self.path.with_suffix(".zst").open("ab") as file:
            for piece, frame in zip(pieces, thread_map(_compress, pieces), strict=True):
                file.write(frame)
                self._stop_rows.append(len(self) + len(piece))
                self._stop_bytes.append(file.tell())

    def read(self, start: int, stop: int) -> Calls:
        return self.take(np.arange(start, stop)) if self._stop_rows else self._plain.read(start, stop)

    def take(self, rows: NDArray[np.integer]) -> Calls:
        if not self._stop_rows:
            return self._plain.take(rows)
        calls, n_plain = np.empty((len(rows), self.n_samples), np.uint8), len(self._plain)
        order = np.argsort(rows, kind="stable")
        ascending, done = rows[order].astype(np.int64), int(np.count_nonzero(rows < n_plain))
        calls[order[:done]] = self._plain.take(ascending[:done])
        while done < len(rows):
            number = bisect_right(self._stop_rows, ascending[done])
            frame, stop = self._frame(number), int(np.searchsorted(ascending, self._stop_rows[number]))
            calls[order[done:stop]] = frame[ascending[done:stop] - self._stop_rows[number]]
            done = stop
        return calls

    def delete(self) -> None:
        super().delete()
        self.path.with_suffix(".zst").unlink(missing_ok=True)

    def _frame(self, number: int) -> Calls:
        if (calls := self._latest.get(number)) is None:
            start = self._stop_bytes[number - 1] if number else 0
            packed = np.fromfile(
                self.path.with_suffix(".zst"), np.uint8, self._stop_bytes[number] - start, offset=start
            )
            calls = np.frombuffer(zstd.decompress(packed.data), np.uint8).reshape(-1, self.n_samples)
            self._latest.clear()
            self._latest[number] = calls
        return calls


def _compress(calls: Calls) -> bytes:
    return zstd.compress(calls.reshape(-1).data, 1)


def _compresses(calls: Calls) -> bool:
    return _LEAST_RATIO * len(_compress(calls)) < calls.size
