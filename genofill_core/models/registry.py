"""The architectures, and what other code may know of them. The API imports this, so it loads nothing heavy."""

from dataclasses import dataclass
from typing import Final, Literal

ArchitectureName = Literal["mosaic", "stici", "scda"]
Preset = Literal["compact", "paper"]  # the sizes of those that want a GPU
DEFAULT_ARCHITECTURE: Final = "mosaic"  # what a CPU trains, and what imputes with no panel


@dataclass(frozen=True, kw_only=True)
class Entry:
    title: str
    module: str  # keeps the contract of `Architecture`
    needs_haplotypes: bool  # of the reference, when it imputes; if not, it can be shared as weights alone
    wants_gpu: bool  # it runs on Keras, and takes the settings of `neural.options.Design`
    description: str  # for a paper's methods
    citation: str | None = None


ARCHITECTURES: dict[str, Entry] = {
    "mosaic": Entry(
        title="mosaic",
        module="genofill_core.mosaic.architecture",
        needs_haplotypes=True,
        wants_gpu=False,
        description="a Li and Stephens haplotype-copying model whose output is calibrated by a small neural network",
    ),
    "stici": Entry(
        title="STICI",
        module="genofill_core.neural.stici",
        needs_haplotypes=False,
        wants_gpu=True,
        description="a transformer with convolutional blocks (Mowlaei et al. 2025)",
        citation="Mowlaei et al. (STICI). Nature Communications, 2025.",
    ),
    "scda": Entry(
        title="SCDA",
        module="genofill_core.neural.scda",
        needs_haplotypes=False,
        wants_gpu=True,
        description="a sparse convolutional denoising autoencoder (Chen and Shi 2019)",
        citation="Chen and Shi. Sparse Convolutional Denoising Autoencoders for Genotype Imputation. Genes, 2019.",
    ),
}
WANT_GPU = tuple(name for name, entry in ARCHITECTURES.items() if entry.wants_gpu)
NEED_HAPLOTYPES = tuple(name for name, entry in ARCHITECTURES.items() if entry.needs_haplotypes)

# The STICI paper's AE, which only cross-validation trains: an architecture, and its settings.
AUTOENCODER: Final = "ae"
AUTOENCODER_FORM = "scda", {"published": True, "fresh_masks": True}


def titles(names: tuple[str, ...], joined_by: str = "and") -> str:
    return f" {joined_by} ".join(ARCHITECTURES[name].title for name in names)
