"""What plink2 and bcftools really write is read as the VCF that they were given."""

import shutil
import subprocess

import pytest

from genofill_core.data.genotypes import Sex
from tests.inputs.reading import read, spelled

pytestmark = pytest.mark.skipif(
    not (shutil.which("plink2") and shutil.which("bcftools")), reason="needs plink2 and bcftools"
)

VCF = """\
##fileformat=VCFv4.2
##contig=<ID=1>
##contig=<ID=X>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT ram_1 ewe lamb
1 100 a A G . . . GT 0|1 1|0 1|1
1 200 b AT A . . . GT 1|0 0/1 ./.
1 300 c C T . . . GT 0|0 0|0 0|0
X 5000000 d C T . . . GT 1 1|0 0
""".replace(" ", "\t")
PHASED = {"1:100": "A|G G|A G/G", "1:200": "A|AT A/AT ./.", "1:300": "C/C C/C C/C", "X:5000000": "T T|C C"}
UNPHASED = {"1:100": "A/G A/G G/G", "1:200": "A/AT A/AT ./.", "1:300": "C/C C/C C/C", "X:5000000": "T/T C/T C/C"}
PLINK = "plink2 --vcf in.vcf --update-sex sexes --memory 700 --threads 1 --out out"
BCFTOOLS = "bcftools convert in.vcf --sex sexes"


def only(sites, *places):
    return {place: sites[place] for place in places}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        *(
            (f"{PLINK} --export {one}", UNPHASED)
            for one in ("ped", "tped", "oxford", "oxford-v2 ref-first", "bgen-1.1")
        ),
        (f"{PLINK} --snps a,d --export compound-genotypes", only(UNPHASED, "1:100", "X:5000000")),
        (f"{PLINK} --export bgen-1.2 bits=8", PHASED),
        (f"{PLINK} --export bgen-1.3", PHASED),
        (f"{PLINK} --snps a,d --export haps", only(PHASED, "1:100", "X:5000000")),
        (f"{PLINK}_chrX --snps d --export hapslegend", only(PHASED, "X:5000000")),
        (f"{BCFTOOLS} --gensample out", UNPHASED),
        (f"{BCFTOOLS} --gensample out --3N6 --vcf-ids", UNPHASED),
        (f"{BCFTOOLS} --hapsample out", PHASED),
        (f"{BCFTOOLS} --haplegendsample out", PHASED),
    ],
)
def test_exports(tmp_path, command, expected):
    (tmp_path / "in.vcf").write_text(VCF)
    (tmp_path / "sexes").write_text("#IID\tSEX\n" * command.startswith("plink2") + "ram_1\tM\newe\tF\nlamb\tM\n")
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    genotypes = read(*sorted(tmp_path.glob("out*")))
    assert genotypes.samples == list(genotypes.declared_sex) == ["ram_1", "ewe", "lamb"]
    assert list(genotypes.declared_sex.values()) == [Sex.MALE, Sex.FEMALE, Sex.MALE]
    assert spelled(genotypes) == expected
