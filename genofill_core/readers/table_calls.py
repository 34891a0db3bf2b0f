"""From a matrix of spellings to calls."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.call_file import CallFile
from genofill_core.data.genotypes import UNNAMED_ALT, UNNAMED_REF, Weakness
from genofill_core.errors import AmbiguousInput, Answer
from genofill_core.options import ReadOptions
from genofill_core.readers import letters
from genofill_core.readers.allele_order import with_valid_ref
from genofill_core.readers.marker_map import MarkerMap, with_map
from genofill_core.readers.matrix import Matrix, Reading
from genofill_core.readers.parsed_file import BLOCK_CALLS, ParsedFile, shown
from genofill_core.readers.table_coding import Coding, infer_coding, normal
from genofill_core.readers.table_markers import describe_markers, with_array_alleles


def parse(matrix: Matrix, marker_map: MarkerMap | None, reading: Reading) -> ParsedFile:
    parsed = ParsedFile(matrix.name, matrix.kind, matrix.samples, reading.scratch, declared_sex=matrix.declared_sex)
    markers = with_array_alleles(matrix.markers)
    has_dashes = "alleles" in markers.columns and _respell_dashes(matrix, reading.options)
    texts, counts = list(matrix.spellings), _counts(matrix.cells, len(matrix.spellings))
    is_cross = matrix.kind == "R/qtl" or marker_map is not None
    coding = infer_coding(
        texts, counts, matrix.spellings.first_place, reading.options, matrix.name, matrix.codes, is_cross
    )
    if matrix.notes or matrix.kind != "HapMap":
        parsed.notes.append(" ".join([*matrix.notes, coding.note]))
    if marker_map:
        markers, note = with_map(markers, marker_map, matrix.name)
        parsed.notes.append(note)
    records, order_note = describe_markers(markers, bool(coding.codes and coding.codes.counts_b), matrix.name)
    if order_note:
        parsed.has_positions = False
        parsed.notes.append(order_note)
    parsed.names_reference = {"ref", "alt"} <= set(markers.columns) and matrix.kind != "DArT"
    if matrix.n_low_scores:
        parsed.weak_calls[Weakness.LOW_GC_SCORE] = matrix.n_low_scores

    spelled = (_add_codes if coding.codes else _add_letters)(parsed, records, matrix.cells, coding, texts)
    if matrix.layout:
        parsed.table = replace(
            matrix.layout,
            texts=texts,
            gaps=coding.gaps,
            markers=spelled,
            is_letters=not coding.codes,
            has_dashes=has_dashes,
        )
    return parsed


def _in_blocks(cells: CallFile) -> list[tuple[int, int]]:
    step = BLOCK_CALLS // cells.n_samples + 1
    return [(start, min(start + step, len(cells))) for start in range(0, len(cells), step)]


def _counts(cells: CallFile, n_spellings: int) -> NDArray[np.int64]:
    counts = np.zeros(n_spellings, np.int64)
    for start, stop in _in_blocks(cells):
        block = cells.read(start, stop)
        counts += [np.count_nonzero(block == index) for index in range(n_spellings)]
    return counts


def _respell_dashes(matrix: Matrix, options: ReadOptions) -> bool:
    """Where the column of alleles names -, it is a deletion and no missing call. Such cells get the letters D and I."""
    alleles = matrix.markers["alleles"].str.to_uppercase()
    has_dash = alleles.str.contains(r"^([ACGT+]/)*-(/[ACGT+])*$") & alleles.str.contains("/")
    if not has_dash.any() or options.table_coding or set(normal(options.table_missing or "")) == {"-"}:
        return False
    texts = list(matrix.spellings)
    if not any(letters.pair(text) not in (None, letters.NO_PAIR) or "+" in text for text in texts):
        return False  # the cells are codes
    cells = np.memmap(matrix.cells.path, np.uint8, "r+", shape=(len(alleles), len(matrix.samples)))
    dashes = [index for index, text in enumerate(texts) if text.strip() in ("-", "--")]
    if dashes and options.table_missing is None and not any("N" in text.upper() for text in texts):
        _require_one_meaning(
            matrix, texts[dashes[0]], np.asarray(np.isin(cells, dashes).any(axis=1)), has_dash.to_numpy()
        )
    for marker in has_dash.arg_true():
        other = alleles[marker].replace("-", "").replace("/", "")
        for index in np.unique(cells[marker]).tolist():
            text = texts[index]
            if text.strip() != "0" or len(other) == 1:  # beside two bases, 0 doesn't say which it has
                respelled = [letters.without_dashes(text, other)]
                cells[marker, cells[marker] == index] = matrix.spellings.of_line(
                    matrix.markers["line"][marker], respelled
                )
    return True


def _require_one_meaning(
    matrix: Matrix, text: str, shows_dash: NDArray[np.bool_], names_dash: NDArray[np.bool_]
) -> None:
    if (shows_dash & names_dash).any() and (shows_dash & ~names_dash).any():
        marker = matrix.markers.row(int((shows_dash & names_dash).argmax()), named=True)
        raise AmbiguousInput(
            f"{matrix.name} marks missing calls with {shown(text)}, so on line {marker['line']}, whose alleles are "
            f"{marker['alleles']}, that is ambiguous. Give the option table_missing (--table-missing): {text} if it is "
            "missing there too, or N if it is a deletion.",
            f"What does {text} mean in {matrix.name} where - is one of the alleles?",
            [Answer("A deletion", {"table_missing": "N"}), Answer("A missing call", {"table_missing": text})],
        )


def _add_codes(
    parsed: ParsedFile, records: pl.DataFrame, cells: CallFile, coding: Coding, texts: list[str]
) -> pl.DataFrame:
    assert coding.codes
    meaning = coding.meaning.tobytes().ljust(256)
    swapped = []
    for start, stop in _in_blocks(cells):
        calls = np.frombuffer(bytearray(cells.read(start, stop).data).translate(meaning), np.uint8)
        valid, calls = with_valid_ref(records[start:stop], calls.reshape(stop - start, -1))
        parsed.add(valid, calls)
        swapped.append((valid["ref"] != records["ref"][start:stop]) & (valid["ref"] != UNNAMED_REF))
    codes = coding.codes.by_count
    texts += [code for code in dict.fromkeys(codes) if code and code not in map(normal, texts)]
    indexes = [[normal(text) for text in texts].index(code) if code else None for code in codes]
    by_count = zip([*indexes, None][:3], [*indexes[::-1], None][:3], strict=True)
    return pl.select(
        pl.when(pl.concat(swapped)).then(other).otherwise(own).cast(pl.UInt8).alias(f"text_{n}")
        for n, (own, other) in enumerate(by_count)
    )


def _add_letters(
    parsed: ParsedFile, records: pl.DataFrame, cells: CallFile, coding: Coding, texts: list[str]
) -> pl.DataFrame:
    on_any_strand = False
    if "alleles" in records.columns:
        alleles = records["alleles"].str.to_uppercase()
        if any({"D", "I"} & set(text) for text in texts):
            alleles = alleles.str.replace_many(["-", "+"], ["D", "I"])
        given = alleles.str.split_exact("/", 1).struct.unnest()
    elif pairs := [pair for pair in (["allele_a", "allele_b"], ["first", "second"]) if pair[0] in records.columns]:
        given, on_any_strand = records[pairs[0]], True
    else:
        given = records.select(pl.when(pl.col("alt") != UNNAMED_ALT).then(pl.col("ref", "alt")))
    symbols = given.select(pl.all().replace_strict(list(letters.SYMBOLS), range(6), default=letters.UNKNOWN))
    named = symbols.to_numpy().astype(np.uint8)
    found = []
    for start, stop in _in_blocks(cells):
        block = coding.meaning[cells.read(start, stop)]
        own = letters.on_strand_of(block, named[start:stop]) if on_any_strand else named[start:stop]
        seen, calls = letters.letter_calls(block, own)
        parsed.add(records[start:stop].with_columns(seen), calls)
        found.append(seen)
    return letters.spell_genotypes(pl.concat(found), texts)
