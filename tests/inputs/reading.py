"""Read files with no panel, and spell out their calls, so that formats can be compared whichever allele is REF."""

import tempfile
from pathlib import Path

import pytest

from genofill_core.data.calls import ABSENT, ALT, MISSING, UNPHASED
from genofill_core.errors import InputError
from genofill_core.options import ReadOptions
from genofill_core.readers import read_genotypes


def read(*paths, **options):
    scratch = Path(tempfile.mkdtemp(dir=paths[0].parent))
    return read_genotypes([(path, path.name) for path in paths], scratch, ReadOptions(**options))


def refusal(*paths, **options):
    with pytest.raises(InputError) as caught:
        read(*paths, **options)
    return str(caught.value)


def saved(folder, **texts):
    """Write set.ped from `ped="..."`, and so on. A slash between spaces ends a line."""
    for suffix, text in texts.items():
        (folder / f"set.{suffix}").write_text(text.replace(" / ", "\n") + "\n")
    return [folder / f"set.{suffix}" for suffix in texts]


def _spell(ref, alts, calls, keep_phase):
    """One sample's calls on the rows of a site, as A|G, as A/G in alphabetical order, or as A."""
    alleles = []
    for copy in ([call & 3 for call in calls], [call >> 2 & 3 for call in calls]):
        if ABSENT not in copy:
            alleles.append(alts[copy.index(ALT)] if ALT in copy else "." if MISSING in copy else ref)
    is_phased = keep_phase and max(calls) < UNPHASED and len(set(alleles)) > 1
    return "|".join(alleles) if is_phased else "/".join(sorted(alleles))


def _spelled(chromosome, variants, calls, keep_phase):
    for site in variants.with_row_index().partition_by("site"):
        ref, alts = site["ref"][0], site["alt"].to_list()
        by_sample = calls[site["index"].to_numpy()].T.tolist()
        yield f"{chromosome}:{site['position'][0]}", " ".join(_spell(ref, alts, one, keep_phase) for one in by_sample)


def spelled(genotypes, keep_phase=True):
    """Return, for example, {"1:100": "A/A A|G ./."}."""
    return {
        place: text
        for one in genotypes.chromosomes
        for place, text in _spelled(one.name, one.variants, one.calls(0, len(one.variants)), keep_phase)
    }


def spelled_truth(*populations, keep_phase=True):
    return dict(site for one in populations for site in _spelled(one.chromosome, one.variants, one.calls, keep_phase))
