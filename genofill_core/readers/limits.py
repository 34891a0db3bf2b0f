"""The most that one upload or reference may hold. Each is well above what labs bring."""

from typing import NamedTuple

from genofill_core.errors import InputError


class Limit(NamedTuple):
    most: int
    phrase: str
    remedy: str

    def check(self, amount: int, file_name: str) -> None:
        if amount > self.most:
            raise InputError(f"{file_name} is past the limit of {self.phrase}. {self.remedy}")


_BY_CHROMOSOME = "Split it by chromosome and send each part as a job of its own."

SIZE = Limit(200 << 30, "200 GiB of files, counted after unpacking", _BY_CHROMOSOME)
UNPACKED = Limit(1 << 40, "1 TiB of unpacked text in one file", _BY_CHROMOSOME)
EXPANSION = Limit(900, "900-fold compression for an archived file of over 256 MiB", "Check that it holds genotypes.")
EXPANSION_FROM = 256 << 20
FILLER = Limit(2_000_000, "2 million header or blank lines", "Remove those that aren't needed.")
NESTING = Limit(3, "3 layers of archives or compression", "Unpack it and send the files inside.")
FILES = Limit(10_000, "10,000 files", "Merge them first (`bcftools merge` or `bcftools concat`).")
LINE = Limit(64 << 20, "64 MiB in one line", "Check that it is a genotype file and that its lines end in newlines.")
SAMPLES = Limit(500_000, "500,000 samples", "Split it into batches of samples (`bcftools view -S`).")
SITES = Limit(100_000_000, "100 million sites", _BY_CHROMOSOME)
