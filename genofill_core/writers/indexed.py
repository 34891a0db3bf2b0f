"""What VCF and BCF share: their header, BGZF blocks and an index."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from genofill_core.writers import bgzf, index
from genofill_core.writers.format import ChunkFile, Piece, Written, contents_of, write_file
from genofill_core.writers.lookup import Heads, Tables, expand
from genofill_core.writers.records import FORMAT_TAGS, INFO_TAGS, Records, Tag

FIXED_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO")
_FEW_SAMPLES = 16  # their rows are mostly other text, on which a general compressor is quicker


@dataclass(frozen=True, kw_only=True)
class Header:
    samples: Sequence[str]
    contigs: Sequence[str]
    fields: tuple[str, ...]  # names from FORMAT_TAGS, GT first
    filters: Sequence[str] = ()  # those that some record failed
    notes: Sequence[tuple[str, str]] = ()  # ##key=value, where the value is any text
    chromosome_set: str | None = None  # PLINK's, for a species other than human

    @property
    def format_tags(self) -> list[Tag]:
        return [tag for name in self.fields for tag in FORMAT_TAGS if tag.name == name]

    @cached_property
    def _contig_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.contigs)}

    def contigs_of(self, records: Records) -> NDArray[np.int64]:
        if "chromosome" in records.variants:
            return np.array([self._contig_numbers[name] for name in records.variants["chromosome"].to_list()])
        return np.full(len(records.pairs), self._contig_numbers[records.chromosome])

    def dictionary(self) -> dict[str, int]:
        """BCF numbers the names of filters and tags together, in the order of their first lines."""
        names = dict.fromkeys(["PASS", *self.filters, *(tag.name for tag in INFO_TAGS), *self.fields])
        return {name: number for number, name in enumerate(names)}

    def site_lines(self) -> list[str]:
        return [
            "##fileformat=VCFv4.2",
            '##FILTER=<ID=PASS,Description="All filters passed">',
            *(f'##FILTER=<ID={name},Description="As in the upload">' for name in self.filters),
            *(f"##{key}={quote(value, safe=' ,:/()+')}" for key, value in self.notes),
            *([f"##chrSet={self.chromosome_set}"] if self.chromosome_set else []),
            *(f"##contig=<ID={name}>" for name in self.contigs),
            *(_declare("INFO", tag) for tag in INFO_TAGS),
        ]

    def text(self) -> bytes:
        columns = "\t".join([*FIXED_COLUMNS, "FORMAT", *self.samples])
        return "\n".join(
            [*self.site_lines(), *(_declare("FORMAT", tag) for tag in self.format_tags), columns, ""]
        ).encode()


def _declare(kind: str, tag: Tag) -> str:
    return f'##{kind}=<ID={tag.name},Number={tag.number},Type={tag.type},Description="{tag.description}">'


def compress_records(header: Header, records: Records, heads: Heads, tables: Tables) -> Piece:
    blocks: list[bytes] = []
    block_of_row, place_of_row = [], []
    period, is_narrow = int(tables.lengths[-1, 0]), records.pairs.shape[1] < _FEW_SAMPLES
    for text, size, starts, marks in expand(heads, records.pairs, tables):
        block_of_row.append(len(blocks) + starts // bgzf.BLOCK_BYTES)
        place_of_row.append(starts % bgzf.BLOCK_BYTES)
        blocks += bgzf.blocks(text.data[:size]) if is_narrow else bgzf.genotype_blocks(text, size, marks, period)
    block_offsets = np.cumsum([0, *map(len, blocks)])[np.concatenate([*block_of_row, [len(blocks)]])]
    offsets = block_offsets << bgzf.OFFSET_BITS | np.concatenate([*place_of_row, [0]])
    return Piece(b"".join(blocks), index.runs_of(header.contigs_of(records), *records.spans(), offsets))


def join_indexed(
    path: Path, head: bytes, contigs: Sequence[str], chunks: Sequence[ChunkFile], is_text: bool
) -> list[Written]:
    packed_head = bgzf.compress(head)
    runs = [np.empty(0, index.RUN)]
    offset = len(packed_head)
    for chunk in chunks:
        runs.append(index.shifted(chunk.runs, offset))
        offset += chunk.path.stat().st_size
    data = write_file(path, chain([packed_head], contents_of(chunk.path for chunk in chunks), [bgzf.EOF_BLOCK]))
    every = np.concatenate(runs)
    by_contig = np.split(every, np.searchsorted(every["contig"], np.arange(1, len(contigs))))
    suffix, content = index.build(dict(zip(contigs, by_contig, strict=True)), is_text)
    return [data, write_file(path.with_name(path.name + suffix), [content])]
