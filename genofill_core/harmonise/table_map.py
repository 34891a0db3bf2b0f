"""Where each marker of a table went, so that it can be given back filled."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genofill_core.data.call_file import CallFile
from genofill_core.data.cohort import TABLE_CELLS
from genofill_core.data.genotypes import UNNAMED_ALT, Chromosome, TableLayout
from genofill_core.data.reference import Reference
from genofill_core.genome.strands import COMPLEMENT
from genofill_core.harmonise.matching import TAKE_REF, Placements
from genofill_core.readers.letters import spell, spell_genotypes, with_dashes


def destinations(index: int, upload: Chromosome, placements: Placements, sites: Reference) -> pl.DataFrame:
    """Return a line for each placement. `sites` is what their "row" indexes."""
    own = upload.variants[placements["variant"]]
    return sites.variants_at(placements["row"]).select(
        "ref",
        "alt",
        marker=own["record"],
        own_ref=own["ref"],
        own_alt=own["alt"],
        chromosome=pl.lit(index, pl.Int32),
        row=placements["row"].copy(),
        swapped=placements["take"] == TAKE_REF,
        flipped=placements["flipped"].copy(),
    )


def map_table(table: TableLayout, placed: list[pl.DataFrame], lone: list[int], folder: Path) -> TableLayout:
    """`lone` are the markers that show one allele and have no panel to offer another. It fills their gaps."""
    cells = CallFile(folder / TABLE_CELLS, table.cells.n_samples)
    shutil.copyfile(table.cells.path, cells.path)
    if lone:
        matrix = np.memmap(cells.path, np.uint8, "r+", shape=(len(cells), cells.n_samples))
        for marker, text in zip(lone, table.markers["text_0"].gather(lone), strict=True):
            matrix[marker, np.isin(matrix[marker], table.gaps)] = text
    lines, texts = pl.concat(placed), list(table.texts)
    if table.is_letters:
        spelled = _letters(lines, texts)
    else:
        lines = lines.unique("marker", keep="none", maintain_order=True)  # one count can't describe two ALTs
        spelled = _codes(table.markers[lines["marker"]], lines["swapped"])
    texts = with_dashes(texts) if table.has_dashes else texts
    return replace(table, cells=cells, texts=texts, markers=lines["marker", "chromosome", "row"].hstack(spelled))


def _codes(own: pl.DataFrame, swapped: pl.Series) -> pl.DataFrame:
    last = "text_1" if own["text_2"].has_nulls() else "text_2"
    ends = (own[other].zip_with(swapped, own[one]).alias(one) for one, other in (("text_0", last), (last, "text_0")))
    return own.with_columns(*ends, text_both=pl.lit(None, pl.UInt8))


def _letters(lines: pl.DataFrame, texts: list[str]) -> pl.DataFrame:
    """Spell the panel's alleles on the table's strand, since the table may never have shown one of them."""
    is_longer = pl.col("ref").str.len_bytes() > pl.col("alt").str.len_bytes()
    is_indel = pl.col("ref").str.len_bytes() != pl.col("alt").str.len_bytes()
    is_unnamed = pl.col("alt") == UNNAMED_ALT
    alleles = lines.select(
        pl.when(is_unnamed & pl.col("swapped"))
        .then(f"own_{other}")
        .when(is_unnamed)
        .then(f"own_{one}")
        .when(is_indel)
        .then(pl.when(is_longer == (one == "ref")).then(pl.lit("I")).otherwise(pl.lit("D")))
        .when("flipped")
        .then(pl.col(one).replace(COMPLEMENT))
        .otherwise(one)
        .alias(one)
        for one, other in (("ref", "alt"), ("alt", "ref"))
    )
    both = alleles.with_columns(lines["marker"]).select(pl.col("alt").str.join("").over("marker")).to_series()
    return spell_genotypes(alleles, texts).with_columns(text_both=spell(both, texts))
