"""Bring a panel of format 1 to format 2. Its models, and so their ids and pins, don't change."""

from pathlib import Path

import numpy as np

from genofill_core.data.alleles import Alleles
from genofill_core.progress import Progress, Report, ignore
from models_store.allele_file import write_alleles
from models_store.files import checksums_in, draft_folder, publish, replace_file, verify
from models_store.manifests import PANEL_FORMAT
from models_store.panels import ALT_FILE, ARRAYS_FILE, MISSING_FILE, PANEL_FILE, SITES_FILE, Panel, write_sites

_ALLELES_AT_ONCE = 1 << 25


def upgrade(panel: Panel, report: Report = ignore) -> Panel:
    """The caller has the panel's lock. Jobs can go on meanwhile, and a run that was interrupted can be repeated.

    A chromosome's new files are put beside the old ones, then the manifest names them, and only then do the old go.
    """
    for done, name in enumerate(panel.chromosomes):
        folder = panel.chromosome_folder(name)
        if panel.has_first_format(name):
            report(Progress("Upgrading the panel", done, len(panel.chromosomes), "chromosomes"))
            panel = _upgrade_chromosome(panel, name)
        for path in folder.iterdir():
            if path.is_file() and path.name not in panel.chromosomes[name].files:
                path.unlink()
    return panel


def _upgrade_chromosome(panel: Panel, name: str) -> Panel:
    folder, old, reference = panel.chromosome_folder(name), panel.chromosomes[name], panel.reference(name)
    verify(folder, old.files, f"chromosome {name} of panel {panel.name}")  # or damage would get a new checksum
    with draft_folder(panel.path) as draft:
        write_sites(draft / SITES_FILE, reference.table().collect())
        if haplotypes := reference.haplotypes:
            _rewrite(haplotypes.alt, draft / ALT_FILE)
            if haplotypes.missing:
                _rewrite(haplotypes.missing, draft / MISSING_FILE)
        files = checksums_in(draft)
        for file_name in files:
            publish(draft / file_name, folder / file_name)
    new = old.model_copy(update={"files": files | {key: old.files[key] for key in old.files.keys() & {ARRAYS_FILE}}})
    chromosomes = [new if one.name == name else one for one in panel.manifest.chromosomes]
    manifest = panel.manifest.model_copy(update={"chromosomes": chromosomes, "format_version": PANEL_FORMAT})
    replace_file(panel.path / PANEL_FILE, manifest.serialise())
    return Panel(panel.path, manifest)


def _rewrite(alleles: Alleles, path: Path) -> None:
    from genofill_core.data.block_building import to_blocks  # the API's process imports this module, and no Numba

    rows, everyone = np.arange(alleles.borders[-1]), np.arange(alleles.n_haplotypes)
    batches = np.array_split(rows, len(rows) * len(everyone) // _ALLELES_AT_ONCE + 1)
    write_alleles(path, to_blocks((alleles.at(own, everyone) for own in batches), len(everyone)))
