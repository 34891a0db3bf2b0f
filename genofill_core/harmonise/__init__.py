"""Match an upload to a panel, repair what has one right answer, and list all that was done."""

from pathlib import Path
from tempfile import TemporaryDirectory

from genofill_core.harmonise.outcome import Harmonised
from genofill_core.harmonise.panel import PanelView
from genofill_core.harmonise.steps import harmonise
from genofill_core.readers import read_genotypes

__all__ = ["Harmonised", "PanelView", "harmonise", "warm_up"]

_TINY_VCF = "##fileformat=VCFv4.2\n#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a\n1 1 . A C,G . . . GT 0/1\n"


def warm_up() -> None:
    """Load the kernels of reading and harmonising."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "upload").write_text(_TINY_VCF.replace(" ", "\t"))
        harmonise(read_genotypes([(folder / "upload", "upload")], folder), None, folder)
