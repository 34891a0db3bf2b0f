"""Formats that labs have and that we don't read, each with the way to one that we do."""

import re
from typing import NamedTuple

from genofill_core.errors import InputError


class Foreign(NamedTuple):
    start: bytes  # a pattern for the first bytes, after any compression
    what: str
    remedy: str

    def refusal(self, name: str) -> InputError:
        return InputError(f"{name} is {self.what}, which genofill doesn't read. {self.remedy}")


_CALL_READS = "`bcftools mpileup -f GENOME.fa -a AD,DP READS.bam | bcftools call -m -f GQ -Oz -o calls.vcf.gz`"
_CALL_GTC = "`bcftools +gtc2vcf --bpm MANIFEST.bpm --fasta-ref GENOME.fa --gtcs FOLDER -o calls.vcf`"
_WRITE_CSV = "Write the genotypes as CSV"

SPREADSHEET = Foreign(
    rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",  # .xls; the newer ones are zips, and are known by their members
    "a spreadsheet (xlsx, xls or ods) or another office document",
    "Save it as CSV, in Excel or with `libreoffice --headless --convert-to csv FILE`.",
)
_FORMATS = [
    SPREADSHEET,
    Foreign(rb"z\x88t\xf4", "a bref3 panel from Beagle", "Convert it with `java -jar unbref3.jar FILE > panel.vcf`."),
    Foreign(
        rb"(?s)(SAV\x02.{5}|##.{0,200}\n)?##subfileformat=M3?VCF",
        "an msav panel from Minimac4",
        "Send the VCF that it was made from, or expand the blocks of `sav export FILE` with the command in "
        "docs/formats.md.",
    ),
    Foreign(
        rb"##fileformat=M3VCF",
        "an m3vcf panel from Minimac",
        "Convert it with `m3vcftools convert FILE > panel.vcf`.",
    ),
    Foreign(rb"SAV[\x01\x02]", "a SAV file from Savvy", "Convert it with `sav export FILE > calls.vcf`."),
    Foreign(
        rb"COREARRAYx0A",
        "a GDS file",
        'Convert it in R, with `SeqArray::seqGDS2VCF("FILE", "calls.vcf.gz")` or `SNPRelate::snpgdsGDS2BED`.',
    ),
    Foreign(
        rb"T?GENO +\d+ +\d+ [0-9a-f]+ [0-9a-f]+\0|([0129]{2,}\r?\n){3}|[0129]{4000}",
        "an EIGENSTRAT genotype file",
        "Convert the set with EIGENSOFT's `convertf -p PARAMETERS`, where `outputformat: PACKEDPED` gives PLINK files.",
    ),
    Foreign(
        rb"BAM\x01|CRAM[\x01-\x04]|@(HD\tVN|SQ\tSN):",
        "a file of aligned reads (BAM, CRAM or SAM)",
        f"Call genotypes first, with {_CALL_READS}.",
    ),
    Foreign(
        rb"@.*\n[A-Za-z.]+\r?(\n\+|\n?\Z)",
        "a FASTQ file of reads",
        f"Align them (`bwa mem`), and then call genotypes with {_CALL_READS}.",
    ),
    Foreign(
        rb">.*\n[A-Za-z*-]+\r?(\n|\Z)",
        "a FASTA file of sequences",
        "If they are an alignment of your samples, list its variants with `snp-sites -v -o calls.vcf FILE`.",
    ),
    Foreign(
        rb"IDAT[\x01-\x03]\0",
        "an IDAT file of Illumina's raw intensities",
        "Call genotypes in GenomeStudio and export a Final Report, or make GTC files with `iaap-cli gencall "
        f"MANIFEST.bpm CLUSTERS.egt OUT --idat-folder FOLDER --output-gtc` and convert those with {_CALL_GTC}.",
    ),
    Foreign(rb"gtc[\x01-\x05]", "a GTC file from Illumina", f"Convert it with {_CALL_GTC}."),
    Foreign(
        rb"\[CEL\]|@\0\0\0\x04\0\0\0|;\x01\0\0\0",
        "a CEL or CHP file from an Affymetrix or Axiom array",
        "Call and export the genotypes with Axiom Analysis Suite or `apt-genotype-axiom`.",
    ),
    Foreign(
        rb"RD[XAB][23]\n|X\n\0\0\0[\x02\x03]",
        "an R data file (RData or rds)",
        f'{_WRITE_CSV}, with `write.csv(genotypes, "calls.csv")` in R.',
    ),
    Foreign(
        rb"PAR1\x15",
        "a Parquet file",
        f'{_WRITE_CSV}, with `pandas.read_parquet("FILE").to_csv("calls.csv")` in Python.',
    ),
    Foreign(rb"\x89HDF\r\n", "an HDF5 file", "Export it as VCF from the program that wrote it."),
    Foreign(rb"\x89KAS\r\n", "a tree sequence", "Convert it with `tskit vcf FILE > calls.vcf`."),
    Foreign(
        rb"marker\sallele(1\sallele2|A\salleleB)\s(\S+)\s\2\s\2\s",
        "a Beagle file of genotype likelihoods",
        "Call genotypes instead, and write them as BCF (`angsd -doGeno 1 -doPost 1 -doBcf 1`).",
    ),
    Foreign(rb"7z\xbc\xaf\x27\x1c", "a 7z archive", "Unpack it with `7z x FILE`, and send the files inside."),
    Foreign(rb"Rar!\x1a\x07", "a RAR archive", "Unpack it with `unrar x FILE`, and send the files inside."),
]
LGEN = Foreign(b"", "in PLINK's long format (lgen)", "Convert the set with `plink --lfile PREFIX --make-bed`.")


def identify(head: bytes) -> Foreign | None:
    return next((one for one in _FORMATS if re.match(one.start, head)), None)
