"""Where each marker of a table went, so that it can be given back filled."""

import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl

from genofill.call_file import CallFile
from genofill.cohort import TABLE_CELLS
from genofill.genotypes import Chromosome, TableLayout
from genofill.harmonise.matching import TAKE_REF, Placements
from genofill.readers.letters import spell_genotypes

_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}


def destinations(index: int, upload: Chromosome, placements: Placements, sites: pl.DataFrame) -> pl.DataFrame:
    """Return a line for each placement. `sites` is what their "row" indexes."""
    own = upload.variants[placements["variant"]]
    return sites[placements["row"]].select(
        "ref",
        "alt",
        record=own["record"],
        own_ref=own["ref"],
        own_alt=own["alt"],
        chromosome=pl.lit(index, pl.Int32),
        row=placements["row"].copy(),
        swapped=placements["take"] == TAKE_REF,
        flipped=placements["flipped"].copy(),
    )


def map_table(table: TableLayout, placed: list[pl.DataFrame], n_rows: pl.Series, folder: Path) -> TableLayout:
    """`n_rows` is each marker's number of ALTs. One with several keeps its gaps, as no one row describes it."""
    cells = CallFile(folder / TABLE_CELLS, table.cells.n_samples)
    shutil.copyfile(table.cells.path, cells.path)
    single = pl.concat(placed).unique("record", keep="none")
    single = single.filter(n_rows.gather(single["record"]) == 1)
    markers = table.markers.with_row_index("record").join(single, on="record", how="left", maintain_order="left")
    texts = list(table.texts)
    if table.is_letters:  # the table may never have shown the second allele
        bases = [pl.when("flipped").then(pl.col(one).replace(_COMPLEMENT)).otherwise(one) for one in ("ref", "alt")]
        longer = pl.col("ref").str.len_bytes() > pl.col("alt").str.len_bytes()
        is_indel = pl.col("ref").str.len_bytes() + pl.col("alt").str.len_bytes() > 2
        alleles = markers.select(
            ref=pl.when(~is_indel).then(bases[0]).when(longer).then(pl.lit("I")).otherwise(pl.lit("D")),
            alt=pl.when(~is_indel).then(bases[1]).when(longer).then(pl.lit("D")).otherwise(pl.lit("I")),
        )
        own_order = markers.select(
            ref=pl.when("swapped").then("own_alt").otherwise("own_ref"),
            alt=pl.when("swapped").then("own_ref").otherwise("own_alt"),
        )
        spelled, own = spell_genotypes(alleles, texts), spell_genotypes(own_order, texts)
        is_whole = own["text_1"].is_not_null()
        markers = markers.with_columns(own[name].zip_with(is_whole, spelled[name]) for name in own.columns)
    else:
        last = "text_1" if table.markers["text_2"].has_nulls() else "text_2"
        markers = markers.with_columns(
            pl.when("swapped").then(other).otherwise(one).alias(one)
            for one, other in (("text_0", last), (last, "text_0"))
        )
    return replace(table, cells=cells, texts=texts, markers=markers[[*table.markers.columns, "chromosome", "row"]])
