"""Which of the other files goes with a file of genotypes."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from genofill_core.errors import InputError
from genofill_core.readers.sources import Source


class Companions:
    """Files of one name are a set. A name that comes again, as from a second folder, starts another set."""

    def __init__(self, sources: Sequence[Source], companions: Sequence[Source]) -> None:
        self._set: dict[Source, tuple[str, int]] = {}
        self._repeats = Counter[str]()
        suffixes: dict[str, set[str]] = defaultdict(set)
        for source in sources:
            if source.suffix in suffixes[source.stem]:
                self._repeats[source.stem] += 1
                suffixes[source.stem].clear()
            suffixes[source.stem].add(source.suffix)
            self._set[source] = source.stem, self._repeats[source.stem]
        self._with_genotypes = {self._set[one] for one in set(sources) - set(companions)}
        self._used: set[Source] = set()
        self._read: set[str] = set()

    def find(self, own: Source, candidates: Sequence[Source], suffix: str, *, borrows: bool = False) -> Source | None:
        """Return the candidate of the same set, at best with this suffix, or else the only one there is.

        That one must belong to no other set, unless `own` borrows, as chromosomes may share one list of samples.
        """
        self._read.add(own.stem)
        fitting = [one for one in candidates if self._set[one] == self._set[own]]
        if not fitting and len(candidates) == 1 and not self._repeats[own.stem]:
            fitting = [one for one in candidates if borrows or self._set[one] not in self._with_genotypes]
        if not fitting:
            return None
        found = max(fitting, key=lambda one: one.suffix == suffix)
        self._used.add(found)
        return found

    def require(self, own: Source, candidates: Sequence[Source], suffix: str, *, borrows: bool = False) -> Source:
        if found := self.find(own, candidates, suffix, borrows=borrows):
            return found
        if self._repeats[own.stem]:
            raise InputError(
                f"Several files are called {own.plain_name.stem}, and it isn't clear which belong together. Give each "
                "set a name of its own, or send each in a zip."
            )
        raise InputError(
            f"{own.name} holds genotypes, but {own.plain_name.stem}{suffix} did not come with it. Send all the files "
            "of the set, as one run of the program wrote them."
        )

    def unused(self, candidates: Sequence[Source]) -> list[Source]:
        return [one for one in candidates if one not in self._used]

    def strays(self, candidates: Sequence[Source]) -> list[Source]:
        """Leave out, too, what only repeats a set that was read, such as a .map that lies beside a .bed."""
        return [one for one in self.unused(candidates) if one.stem not in self._read or self._repeats[one.stem]]
