"""Many small contigs laid end to end as one chromosome, so that a job's cost follows its sites."""

from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True, eq=False)
class ContigPack:
    names: list[str]
    starts: list[int]  # the packed position of each one's first site
    shifts: list[int]  # what was added to its positions

    def unpacked(self, sites: pl.DataFrame) -> pl.DataFrame:
        """Give sites their own "chromosome" and "position"."""
        positions = sites["position"].to_numpy()
        contig = np.searchsorted(self.starts, positions, "right") - 1
        own = (positions - np.array(self.shifts)[contig]).astype(np.int32)
        return sites.with_columns(chromosome=pl.Series(self.names).gather(contig), position=own)

    def place(self, start: int, end: int) -> tuple[str, int, int]:
        """Name the first and last contigs of a stretch, with its start on the one and its end on the other."""
        ends = self.unpacked(pl.DataFrame({"position": [start, end]}))
        return " to ".join(dict.fromkeys(ends["chromosome"])), ends["position"][0], ends["position"][1]
