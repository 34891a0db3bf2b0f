"""What an installation will fetch, and the disk and time that it needs. It asks no server, so all are estimates."""

import re
import shutil
from pathlib import Path

from pydantic import BaseModel

from genofill.catalogue.entries import Entry, file_name, find_entry, is_url
from genofill.catalogue.spec import InstallOptions
from genofill.training.meter import in_words
from genofill_core.errors import InputError
from genofill_core.genome.chromosomes import key
from models_store.panels import find_panel

# For each million sites of 2,500 samples, on two cores, from the dense benchmark. We scale them by the samples.
_SAMPLES = 2500
_PANEL_BYTES, _SCRATCH_BYTES, _SECONDS = 41e6, 500e6, 140
_DOWNLOAD_BYTES_A_SECOND = 10e6


class PlannedFile(BaseModel):
    name: str
    address: str
    size: int | None  # None for a small one


class Plan(BaseModel):
    entry: Entry
    panel: str
    chromosomes: list[str]  # all that were asked for, in the order of the work
    to_build: list[str]  # those that the panel lacks
    files: list[PlannedFile]
    download_bytes: int
    panel_bytes: int  # that it adds
    working_bytes: int  # beside that, while it works on the largest chromosome
    free_bytes: int
    minutes: float

    def sentences(self) -> list[str]:
        entry, n_there = self.entry, len(self.chromosomes) - len(self.to_build)
        said = [f"{entry.title}: {entry.n_samples:,} samples on {entry.build}, from {entry.credit}."]
        if not self.to_build:
            return [*said, f"Panel {self.panel} has these chromosomes, so only models that it lacks will be trained."]
        listed = ", ".join(one for one in entry.chromosomes if one in self.to_build)
        said.append(
            f"Panel {self.panel} will get chromosome{'s' * (len(self.to_build) > 1)} {listed}."
            + (f" It has {n_there} of those that were asked for already." if n_there else "")
        )
        if n_downloads := sum(is_url(file.address) for file in self.files):
            said.append(
                f"It downloads about {in_bytes(self.download_bytes)} in {n_downloads} file{'s' * (n_downloads > 1)}, "
                "and deletes each chromosome's once that is built."
            )
        speed = f" and {in_bytes(_DOWNLOAD_BYTES_A_SECOND)} a second" if n_downloads else ""
        said.append(
            f"It adds about {in_bytes(self.panel_bytes)} to the disk, and needs {in_bytes(self.working_bytes)} more "
            f"while it works; {in_bytes(self.free_bytes)} is free."
        )
        said.append(f"With two cores{speed}, it takes about {in_words(60 * self.minutes)}.")
        if self.free_bytes < self.panel_bytes + self.working_bytes:
            said.append("That may not fit. Free some room, or choose fewer chromosomes.")
        return said


def plan_of(options: InstallOptions, panels_dir: Path, source: str | None = None) -> Plan:
    entry = find_entry(panels_dir, options.catalogue)
    # The smallest goes first, so that a fault shows soon. Later ones reuse what it learns, so it is no X.
    wanted = sorted(
        _chosen(entry, options.chromosomes), key=lambda one: (not key(one).isdecimal(), entry.share_of(one))
    )
    built = built_chromosomes(entry, panels_dir, options.panel)
    to_build = [one for one in wanted if key(one) not in built]
    sizes = {entry.reference_of(one): round(1e9 * entry.download_gb * entry.share_of(one)) for one in to_build}
    files = [
        PlannedFile(name=file_name(address), address=located(address, source), size=sizes.get(address))
        for address in dict.fromkeys(address for one in to_build for address in entry.addresses_of(one))
    ]
    downloads = [file.size or 0 for file in files if is_url(file.address)]
    loads = [entry.million_sites * entry.share_of(one) * entry.n_samples / _SAMPLES for one in to_build]
    return Plan(
        entry=entry,
        panel=options.panel,
        chromosomes=wanted,
        to_build=to_build,
        files=files,
        download_bytes=sum(downloads),
        panel_bytes=round(_PANEL_BYTES * sum(loads)),
        working_bytes=max(downloads, default=0) + round(_SCRATCH_BYTES * max(loads, default=0)),
        free_bytes=shutil.disk_usage(next(one for one in (panels_dir, *panels_dir.parents) if one.exists())).free,
        minutes=(_SECONDS * sum(loads) + sum(downloads) / _DOWNLOAD_BYTES_A_SECOND) / 60,
    )


def built_chromosomes(entry: Entry, panels_dir: Path, name: str) -> set[str]:
    """Return their keys. A panel that came from elsewhere is never added to, or it would be shared as a public one."""
    if (panel := find_panel(panels_dir, name)) is None:
        return set()
    if panel.manifest.origin is None or panel.manifest.origin.entry != entry.name:
        raise InputError(
            f"Panel {name} exists, and was not installed from the entry {entry.name}. Delete it, or give the new panel "
            "another name with the option panel (--panel)."
        )
    return set(map(key, panel.chromosomes))


def located(address: str, source: str | None) -> str:
    return f"{source.rstrip('/')}/{file_name(address)}" if source else address


def in_bytes(count: float) -> str:
    unit, name = next((one for one in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")) if count >= one[0]), (1e3, "kB"))
    return f"{count / unit:.{int(count < 10 * unit)}f} {name}"


def _chosen(entry: Entry, text: str | None) -> list[str]:
    by_key = {key(name): name for name in entry.chromosomes}
    names = []
    for part in (text or "").replace(",", " ").split():
        ends = re.fullmatch(r"(?:chr)?(\d{1,3})-(?:chr)?(\d{1,3})", part)
        for name in (ends and [str(number) for number in range(int(ends[1]), int(ends[2]) + 1)]) or [part]:
            if key(name) not in by_key:
                raise InputError(
                    f"{entry.name} has no chromosome {name!r}. Choose among {', '.join(entry.chromosomes)}."
                )
            names.append(by_key[key(name)])
    return list(dict.fromkeys(names)) or list(entry.chromosomes)
