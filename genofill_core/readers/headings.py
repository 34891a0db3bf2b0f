"""What the headings of delimited files mean."""

import re
from collections.abc import Iterable

_MARKER_HEADINGS = {
    "id": "marker markers markerid markername snp snps snpid snpname rs rsid variant variantid locus site probesetid",
    "chromosome": "chr chrom chromosome contig chrid",
    "position": "pos position bp posbp positionbp bpposition bppos physicalposition mapinfo basepair",
    "cm": "cm poscm positioncm cmpos geneticposition geneticmapcm mapcm",
    "mb": "mb mbp posmb posmbp positionmb positionmbp",
    "ref": "ref reference refallele",
    "alt": "alt alternate alternative altallele",
    "counted": "counted",
    "alleles": "alleles",
    "allele_a": "allelea",
    "allele_b": "alleleb",
    "strand": "strand refstrand plusminusstrand",
    "other": "assembly center protlsid assaylsid panel panellsid qccode qual filter a1 a2 allele1 allele2 maf index "
    "majorallele minorallele callrate address gentrainscore ilmnstrand customerstrand normid",
}
ROLE = {heading: role for role, headings in _MARKER_HEADINGS.items() for heading in headings.split()}
PLACES = {"position", "cm", "mb"}
_SAMPLE_NAMES = "iid sample samples samid sampleid samplename taxa taxon ind individual line strain accession animal"
SAMPLE_HEADINGS = _SAMPLE_NAMES.split()
EITHER_HEADINGS = ["id", "name"]
SEX_HEADINGS = ["sex", "gender", "computedgender"]
SAMPLE_DETAILS = ["fid", "pat", "mat", "phenotype", "pop", "population", "family", *SEX_HEADINGS]
KNOWN = {*ROLE, *SAMPLE_HEADINGS, *EITHER_HEADINGS, *SAMPLE_DETAILS}

_MARKER_NAME = re.compile(r"(?i)(rs|snp_?|marker_?|AX-)\d+|(.*_)?chr[^_: .-]+[_: .-]\d+|[^:]+:\d+(:|$)|S?\d+_\d{4,}")


def plain(heading: str) -> str:
    """Reduce a heading to the form in which we look it up."""
    return re.sub(r"[^a-z0-9]", "", heading.lower())


def first_of(wanted: Iterable[str], headings: list[str]) -> int | None:
    """Return the column of the first of the wanted headings that the file has."""
    return next((headings.index(one) for one in wanted if one in headings), None)


def look_like_markers(names: list[str]) -> bool:
    return 2 * sum(bool(_MARKER_NAME.match(name.strip())) for name in names) > len(names)
