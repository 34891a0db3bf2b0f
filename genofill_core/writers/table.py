"""Give a genotype table back in its own layout and coding, with its gaps filled."""

import csv
import io
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.call_file import CallFile
from genofill_core.data.genotypes import TableLayout
from genofill_core.writers.columns import read_columns
from genofill_core.writers.format import ChunkFile, Piece, Written, write_file
from genofill_core.writers.lookup import expand, line_heads, make_tables
from genofill_core.writers.records import N_PAIRS, Pairs, Records, pair_copies, pair_dosage
from genofill_core.writers.spool import spool, unspool

_BLOCK_CELLS = 1 << 24
# By copies of ALT out of two; then for two different ALTs, and for an unknown cell. A haploid coding has no "text_2".
_TEXTS = (
    pl.col("text_0"),
    pl.when(pl.col("text_2").is_not_null()).then("text_1"),
    pl.coalesce("text_2", "text_1"),
    pl.col("text_both"),
    pl.lit(None).alias("unknown"),
)
_BOTH = 3


@dataclass(frozen=True)
class Table:
    """The records' variants must have a "row" column, as the layout's markers do."""

    layout: TableLayout
    chromosomes: Sequence[str]  # what the markers' "chromosome" indexes

    def encode(self, records: Records) -> Piece:
        typed = records.variants["TYPED"] & records.variants["IMPUTED"]
        if not typed.any():
            return Piece(b"")
        variants = records.variants.select("row").filter(typed)
        return spool(replace(records, variants=variants, pairs=records.pairs[typed.to_numpy()]))

    def join(self, chunks: Sequence[ChunkFile], folder: Path, stem: str) -> list[Written]:
        suffix = {"\t": "tsv", ",": "csv", ";": "csv"}.get(self.layout.separator, "txt")
        with TemporaryDirectory(dir=folder) as scratch:
            filled = replace(self.layout.cells, path=Path(scratch, "cells"))
            shutil.copyfile(self.layout.cells.path, filled.path)
            self._fill(filled, chunks)
            return [write_file(folder / f"{stem}.{suffix}", self._text(filled))]

    def _fill(self, filled: CallFile, chunks: Sequence[ChunkFile]) -> None:
        """A marker with several ALTs has a line for each, and each line adds its copies to what the others wrote."""
        is_gap = np.isin(np.arange(256), self.layout.gaps)
        copies, dosage = pair_copies(), pair_dosage()
        nearest_homozygote = np.where(copies == 1, np.where(dosage > 1, 2, 0), copies)
        unspelled = []
        for lines, pairs in self._lines(chunks):
            matrix = np.memmap(filled.path, np.uint8, "r+", shape=(len(filled), filled.n_samples))
            given = self.layout.cells.take(lines["marker"].to_numpy())
            line, sample = np.nonzero(is_gap[given])
            marker, pair = lines["marker"].to_numpy()[line], pairs[line, sample]
            texts = lines.select(_TEXTS).cast(pl.Int16).fill_null(-1).to_numpy()
            count = np.where(texts[line, 1] < 0, nearest_homozygote[pair], copies[pair])
            now = matrix[marker, sample]
            has_alt = ~is_gap[now] & (now != texts[line, 0])
            text = np.where(has_alt, np.where(count == 0, now, texts[line, _BOTH]), texts[line, count])
            matrix[marker, sample] = np.where(text < 0, now, text)
            unspelled.append((marker[text < 0], sample[text < 0], given[line, sample][text < 0]))
        for marker, sample, gap in unspelled:
            matrix[marker, sample] = gap

    def _lines(self, chunks: Sequence[ChunkFile]) -> Iterator[tuple[pl.DataFrame, Pairs]]:
        """Yield lines of the layout's markers with their pairs, and never two of one marker at once."""
        markers = self.layout.markers.partition_by("chromosome", as_dict=True)
        for records in unspool(chunks):
            if (own := markers.get((self.chromosomes.index(records.chromosome),))) is not None:
                found = own.join(records.variants.with_row_index("record"), on="row")
                for lines in found.with_columns(rank=pl.int_range(pl.len()).over("marker")).partition_by("rank"):
                    yield lines, records.pairs[lines["record"].to_numpy()]

    def _text(self, filled: CallFile) -> Iterator[bytes]:
        layout = self.layout
        separator = layout.separator.encode()
        yield layout.above.encode() + b"".join(self._line(row) + b"\n" for row in layout.header)
        labels = layout.labels.iter_rows() if layout.labels.width else repeat(())
        for lines in self._lines_of_calls(filled):
            whole = []
            for calls, own in zip(lines, labels, strict=False):
                before, after = own[: layout.n_leading], own[layout.n_leading :]
                whole += [self._line([*before, ""]) if before else b"", calls.removeprefix(separator)]
                whole += [self._line(["", *after]) if after else b"", b"\n"]
            yield b"".join(whole)

    def _lines_of_calls(self, filled: CallFile) -> Iterator[list[bytes]]:
        """Yield some lines at a time. A separator precedes each call, unless they are packed."""
        texts = [text.split("\n") for text in self.layout.texts]
        height = max(map(len, texts))  # the lines that a marker takes
        halves = [chunks[line % len(chunks)] for chunks in texts for line in range(height)]
        spelled = [text.encode() if self.layout.is_packed else self._line(["", text]) for text in halves]
        entries = np.resize(np.array(spelled, np.bytes_), N_PAIRS)
        tables = make_tables([entries], [np.strings.str_len(entries)])
        for block in self._blocks(filled):
            cells = block.astype(np.uint16, order="C")
            if height > 1:
                cells = (height * cells[:, None] + np.arange(height, dtype=np.uint16)[:, None]).reshape(
                    -1, block.shape[1]
                )
            for text, size, *_ in expand(line_heads(b"\n" * len(cells), np.zeros(len(cells), np.uint8)), cells, tables):
                yield text[:size].tobytes().split(b"\n")[:-1]

    def _blocks(self, filled: CallFile) -> Iterator[NDArray[np.uint8]]:
        """Yield the cells of some lines at a time."""
        if self.layout.samples_in_rows:
            step = max(64, _BLOCK_CELLS // len(filled))
            for start in range(0, filled.n_samples, step):
                yield read_columns(filled, 0, len(filled), slice(start, start + step)).T
        else:
            step = max(1, _BLOCK_CELLS // filled.n_samples)
            for start in range(0, len(filled), step):
                yield filled.read(start, min(start + step, len(filled)))

    def _line(self, values: Iterable[str | None]) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self.layout.separator, lineterminator="\n").writerow(values)
        return text.getvalue()[:-1].encode()
