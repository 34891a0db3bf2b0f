"""Illumina's Final Report in its standard form, with a line for each sample and marker."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.call_file import CallFile
from genofill_core.errors import InputError
from genofill_core.progress import Progress
from genofill_core.readers import limits
from genofill_core.readers.grid import Grid
from genofill_core.readers.headings import first_of
from genofill_core.readers.layouts.illumina import AB_CODES, best_strand, check_counts, hide_weak
from genofill_core.readers.marker_map import MarkerMap, marker_roles
from genofill_core.readers.matrix import Matrix, Reading, Spellings, transposed
from genofill_core.readers.parsed_file import shown
from genofill_core.readers.sources import COPY_AGAIN, new_path

_STRANDS = {"plus": "Plus", "forward": "Forward", "top": "Top", "design": "Design", "ab": "AB"}  # the best first
_SPARSEST = 50  # reports of different chips may be joined, but each sample then still has a share of the markers
_LINE = np.dtype([("marker", np.uint32), ("sample", np.uint32), ("cell", np.uint8)])
_LINES_AT_ONCE = 1 << 21
_UNLISTED = 255


def is_long_report(grid: Grid) -> bool:
    return any({f"allele1{strand}", f"allele2{strand}"} <= set(grid.headings) for strand in _STRANDS)


def read_long_report(grid: Grid, marker_map: MarkerMap | None, reading: Reading) -> Matrix:
    """One pass lists each line's marker, sample and cell on disk. Only then is the matrix's shape known."""
    headings = grid.headings
    about = marker_roles(grid, range(len(headings)))
    marker = about.pop("id", None)
    filled = [heading if any(grid.column(index)) or not grid.sampled else "" for index, heading in enumerate(headings)]
    sample = first_of(("sampleid", "samplename", "sampleindex"), filled)
    if marker is None or sample is None:
        raise InputError(
            f"{grid.name} is a Final Report without {'SNP Name' if marker is None else 'Sample ID'}. Export it again "
            "with that column."
        )
    offered = {
        name: [headings.index(f"allele{copy}{strand}") for copy in "12"]
        for strand, name in _STRANDS.items()
        if {f"allele1{strand}", f"allele2{strand}"} <= set(headings)
    }
    strand = best_strand(grid, offered, about, marker_map)
    score = None if reading.options.keep_weak_calls else first_of(["gcscore"], headings)
    columns = {"id": marker, "sample": sample, "first": offered[strand][0], "second": offered[strand][1], **about}
    markers, samples, spellings = _Names(), _Names(), Spellings(grid.name)
    described, n_lines, n_weak = [], 0, 0
    listed = new_path(reading.scratch)
    with listed.open("wb") as file:
        for frame in grid.frames(columns | ({} if score is None else {"score": score})):
            lines = np.empty(len(frame), _LINE)
            lines["marker"], firsts = markers.number(frame["id"])
            lines["sample"] = samples.number(frame["sample"])[0]
            cells = spellings.of_series(frame["line"], frame["first"] + frame["second"])
            if score is not None:
                n_weak += hide_weak(cells, frame["score"], frame["line"], spellings, "--", grid.name)
            lines["cell"] = cells
            file.write(lines.data)
            described.append(frame.select("line", "id", *about)[firsts])
            n_lines += len(frame)
            limits.SITES.check(len(markers.names), grid.name)
            limits.SAMPLES.check(len(samples.names), grid.name)
            reading.report(Progress("read", n_lines, unit="lines"))
    if not n_lines:
        raise InputError(f"{grid.name} has no genotypes: nothing follows its header. Export it again.")
    by_sample = CallFile(new_path(reading.scratch), len(markers.names))
    _arrange(CallFile(listed, _LINE.itemsize), by_sample, markers.names, samples.names, spellings, grid.name)
    return Matrix(
        name=grid.name,
        kind="Final Report",
        samples=samples.names,
        markers=pl.concat(described),
        cells=transposed(by_sample, reading.scratch),
        spellings=spellings,
        codes=AB_CODES if strand == "AB" else None,
        n_low_scores=n_weak,
        notes=[f"Its {strand} alleles were used.", *check_counts(grid, len(markers.names), len(samples.names), False)],
    )


class _Names:
    """Numbers names in the order in which they first appear."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._type = pl.Categorical(pl.Categories.random())
        self._kept: list[pl.Series] = []  # polars forgets the categories once no series has them
        self._by_code = np.zeros(0, np.int64)

    def number(self, names: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return each one's number, and where the new ones first stand."""
        categories = names.cast(self._type)
        self._kept[:] = [categories[:1]]
        codes = categories.to_physical().to_numpy()
        if (lacking := int(codes.max()) + 1 - len(self._by_code)) > 0:
            self._by_code = np.append(self._by_code, np.full(lacking, -1))
        new = np.flatnonzero(self._by_code[codes] < 0)
        firsts = np.sort(new[np.unique(codes[new], return_index=True)[1]])
        self._by_code[codes[firsts]] = len(self.names) + np.arange(len(firsts))
        self.names += names.gather(firsts).to_list()
        return self._by_code[codes], firsts


def _arrange(
    listed: CallFile, by_sample: CallFile, markers: list[str], samples: list[str], spellings: Spellings, name: str
) -> None:
    """Put each line's cell in its place. A place that no line gives is missing, unless the file was cut."""
    size, n_lines = len(markers) * len(samples), len(listed)
    if size > _SPARSEST * n_lines:
        raise InputError(f"{name} lists other markers for each sample. Check its columns Sample ID and SNP Name.")
    matrix = np.memmap(by_sample.path, np.uint8, "w+", shape=size)
    matrix[:] = _UNLISTED
    for start in range(0, n_lines, _LINES_AT_ONCE):
        lines = listed.read(start, min(start + _LINES_AT_ONCE, n_lines)).view(_LINE).ravel()
        places = lines["sample"].astype(np.int64) * len(markers) + lines["marker"]
        ordered = np.sort(places) if (np.diff(places) <= 0).any() else places
        if len(twice := np.append(places[matrix[places] != _UNLISTED], ordered[1:][np.diff(ordered) == 0])):
            sample, marker = divmod(int(twice[0]), len(markers))
            raise InputError(
                f"{name} gives the sample {shown(samples[sample])} at {shown(markers[marker])} more than once. If that "
                "sample was run twice, give each run its own Sample ID, or export only one."
            )
        matrix[places] = lines["cell"]
    listed.path.unlink()
    if (n_unlisted := size - n_lines) > 0:
        rows = matrix.reshape(len(samples), -1)
        for last, kind, which in ((rows[-1], "sample", samples[-1]), (rows[:, -1], "marker", markers[-1])):
            if n_unlisted < len(last) and (last[-n_unlisted:] == _UNLISTED).all():
                raise InputError(
                    f"{name} is truncated: its last {kind}, {shown(which)}, has {n_unlisted:,} lines fewer than the "
                    f"others. {COPY_AGAIN}"
                )
        for row in rows:
            row[row == _UNLISTED] = spellings["--"]
