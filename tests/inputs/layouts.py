"""Write diploid populations in the layouts of genotyping services and breeders' tools.

Each function that takes a folder returns a list of paths. `ALL` lists them with the variations that people save.
"""

import json
from functools import partial

from genofill_core.data.calls import MISSING
from tests.inputs.formats import COMPLEMENT, each_site, write_lines, write_rows

AB = ("AA", "AB", "BB")


def coded(pairs, codes="012", missing="NA"):
    return [missing if MISSING in pair else codes[int(pair.sum())] for pair in pairs]


def bases(site, pairs, missing="--", between=""):
    ref, alt = site["ref"], site["alt"]
    return coded(pairs, [ref + between + ref, ref + between + alt, alt + between + alt], missing)


def top_strand(site):
    """Of the two strands, Illumina's TOP is the one that has an A. For A/T and C/G the flanks decide."""
    alleles = {site["ref"], site["alt"]}
    is_top = site["position"] % 2 if alleles in ({"A", "T"}, {"C", "G"}) else "A" in alleles
    return site if is_top else site | {"ref": COMPLEMENT[site["ref"]], "alt": COMPLEMENT[site["alt"]]}


def _illumina_calls(strand, site, pairs):
    if strand == "AB":
        return coded(pairs, AB, "--")
    return bases(site if strand in ("Plus", "Forward") else top_strand(site), pairs)


def _illumina_header(n_markers, n_samples):
    counts = [["Num SNPs", str(n_markers)], ["Total SNPs", "99999"], ["Num Samples", str(n_samples)]]
    return [["[Header]"], ["GSGT Version", "2.0.4"], ["Content", "", "Chip.bpm"], *counts, ["[Data]"]]


def _design(site):
    return "[{ref}/{alt}]".format(**top_strand(site))


def _sign(site):
    return "+" if top_strand(site) == site else "-"


def snp_map(folder, *populations):
    header = ["Index", "Name", "Chromosome", "Position", "GenTrain Score", "SNP", "ILMN Strand", "NormID"]
    rows = [
        [str(index), site["id"], name, str(site["position"]), "0.81", _design(site), "TOP", "0"]
        for index, (name, site, _) in enumerate(each_site(populations), 1)
    ]
    return [write_rows(folder / "SNP_Map.txt", [header, *rows[::-1]], "\t")]


def manifest(folder, *populations):
    rows = [
        [f"{site['id']}-0_T_F", site["id"], "TOP", _design(site), "3", name, str(site["position"]), _sign(site)]
        for name, site, _ in each_site(populations)
    ]
    header = ["IlmnID", "Name", "IlmnStrand", "SNP", "Exp_Clusters", "Chr", "MapInfo", "RefStrand"]
    above = [["Illumina", " Inc."], ["[Heading]"], ["Loci Count ", str(len(rows))], ["[Assay]"]]
    return [write_rows(folder / "Chip_A1.csv", [*above, header, *rows, ["[Controls]"], ["0027630314", "Staining"]])]


def final_report_rows(*populations, strands=("Forward",), has_places=True, by_marker=False, score=None):
    """`score` gives the GC score of a marker's and a sample's index."""
    samples, sites = populations[0].samples, list(each_site(populations))
    header = ["SNP Name", "Sample ID", *(f"Allele{copy} - {strand}" for strand in strands for copy in "12")]
    rows = {}
    for row, (name, site, pairs) in enumerate(sites):
        calls = [_illumina_calls(strand, site, pairs) for strand in strands]
        for column, sample in enumerate(samples):
            cells = [site["id"], sample, *"".join(own[column] for own in calls), score(row, column) if score else "0.9"]
            rows[(row, column) if by_marker else (column, row)] = cells + [name, str(site["position"])] * has_places
    header += ["GC Score", *["Chr", "Position"] * has_places]
    return _illumina_header(len(sites), len(samples)), [header, *(rows[key] for key in sorted(rows))]


def final_report(folder, *populations, separator="\t", backwards=False, beside=None, **variation):
    above, rows = final_report_rows(*populations, has_places=not beside, **variation)
    path = write_rows(folder / "FinalReport.txt", above + [row[::-1] if backwards else row for row in rows], separator)
    return [path, *(beside(folder, *populations) if beside else [])]


def final_report_matrix(folder, *populations, strand="Forward", score=None):
    samples = populations[0].samples
    rows = [
        [site["id"]]
        + [f"{call}|{score(row, n)}" if score else call for n, call in enumerate(_illumina_calls(strand, site, pairs))]
        for row, (_, site, pairs) in enumerate(each_site(populations))
    ]
    path = write_rows(folder / "matrix.txt", [*_illumina_header(len(rows), len(samples)), ["", *samples], *rows], "\t")
    return [path, *manifest(folder, *populations)]


def full_data_table(folder, *populations, has_bases=False, score=None):
    fields = ["GType", *["Score", "Theta"] * bool(score), *["Plus/Minus Alleles"] * has_bases]
    rows = [["Index", "Name", "Address", "Chr", "Position"]]
    rows[0] += [f"{sample}.{field}" for sample in populations[0].samples for field in fields]
    for row, (name, site, pairs) in enumerate(each_site(populations)):
        rows.append([str(row + 1), site["id"], "7000", name, str(site["position"])])
        for column, (code, letters) in enumerate(zip(coded(pairs, AB, "NC"), bases(site, pairs), strict=True)):
            rows[-1] += [code, *([score(row, column), "0.5"] if score else []), *[letters] * has_bases]
    path = write_rows(folder / "Full Data Table.txt", rows, "\t")
    return [path] if has_bases else [path, *manifest(folder, *populations)]


def axiom(folder, *populations, codes=AB, missing="NoCall", suffix=".CEL_call_code", is_annotated=True):
    """Without `codes`, the calls are bases. The annotation is in its last columns, or in a file of its own."""
    rows = [["probeset_id", *(sample + suffix for sample in populations[0].samples)]]
    about = [["Chr_id", "Start", "Strand", "Allele_A", "Allele_B", "CR", "BestProbeset"]]
    listed = [["Probe Set ID", "Chromosome", "Physical Position", "Flank", "Allele A", "Allele B", "ChrX PAR 1"]]
    for name, site, pairs in each_site(populations):
        rows.append([site["id"], *(coded(pairs, codes, missing) if codes else bases(site, pairs, "---", "/"))])
        about.append([name, str(site["position"]), "+", site["ref"], site["alt"], "99.5", "1"])
        listed.append([site["id"], name, str(site["position"]), "ac, [A/G]t", site["ref"], site["alt"], "0"])
    rows = [row + more for row, more in zip(rows, about, strict=True)] if is_annotated else rows
    path = write_rows(folder / "AxiomGT1.calls.txt", [*([f"#%param-{n}=a,b"] for n in range(300)), *rows], "\t")
    if is_annotated:
        return [path]
    quoted = [",".join(f'"{cell}"' for cell in row) for row in listed]
    return [path, write_lines(folder / "Axiom.annot.csv", ["##For information, see the README.", *quoted])]


def dart(folder, *populations, two_rows=False, has_stars=True):
    samples = populations[0].samples
    header = ["AlleleID", "SNP", "SnpPosition", "Chrom_Sheep_v4", "ChromPosSnp_Sheep_v4", "CallRate", "RepAvg"]
    rows = [["*"] * len(header) + [f"P{n}" for n in range(len(samples))]] * (3 * has_stars) + [header + samples]
    for index, (name, site, pairs) in enumerate(each_site(populations)):
        snp, rest = f"9:{site['ref']}>{site['alt']}", ["9", name, str(site["position"]), "0.94", "1"]
        if two_rows:
            rows.append([f"{index}|F|0--{snp}", "", *rest, *coded(pairs, "110", "-")])
        rows.append([f"{index}|F|0-{snp}-{snp}", snp, *rest, *coded(pairs, "011" if two_rows else "021", "-")])
    return [write_rows(folder / "Report_SNP.csv", rows)]


def matrix_rows(populations, corner="taxa", **coding):
    """Samples in rows."""
    columns = [[site["id"], *coded(pairs, **coding)] for _, site, pairs in each_site(populations)]
    return [list(row) for row in zip([corner, *populations[0].samples], *columns, strict=True)]


def transposed(rows):
    return [list(row) for row in zip(*rows, strict=True)]


def marker_map(folder, *populations, kind="named"):
    lines = {
        "named": ("markers.csv", "SNP,Chromosome,Position,REF,ALT", "{id},{name},{position},{ref},{alt}"),
        "gapit": ("markers.txt", "SNP\tChromosome\tPosition", "{id}\t{name}\t{position}"),
        "map": ("markers.map", None, "{name} {id} 0 {position}"),
        "bim": ("markers.bim", None, "{name}\t{id}\t0\t{position}\t{alt}\t{ref}"),
        "alphaimpute": ("map.txt", None, "{name} {id} {position}"),
        "pmap": ("cross_pmap.csv", "marker,chr,pos", "{id},{name},{mb:.6f}"),
        "gmap": ("cross_gmap.csv", "marker,chr,pos", "{id},{name},{cm:.3f}"),
    }
    file_name, header, line = lines[kind]
    rows = [
        line.format(name=name, mb=site["position"] / 1e6, cm=site["position"] / 1e4, **site)
        for name, site, _ in each_site(populations)
    ]
    return [write_lines(folder / file_name, [header, *rows] if header else rows)]


def matrix_and_map(folder, *populations, kind="named", samples_in_rows=True, corner="id"):
    rows = matrix_rows(populations, corner)
    path = write_rows(folder / "geno.csv", rows if samples_in_rows else transposed(rows))
    return [path, *marker_map(folder, *populations, kind=kind)]


def qtl2(folder, *populations, is_transposed=False, is_json=False):
    rows = matrix_rows(populations, "id", codes=("SS", "SB", "BB"), missing="-")
    files = [
        write_rows(folder / "g.csv", [["# Genotypes, of a cross"], *(transposed(rows) if is_transposed else rows)]),
        write_rows(folder / "p.csv", [["id", "liver"], *([row[0], "61.9"] for row in rows[1:])]),
        write_rows(folder / "c.csv", [["id", "s"], *([row[0], "01"[n % 2]] for n, row in enumerate(rows[1:]))]),
        *marker_map(folder, *populations, kind="gmap"),
        *marker_map(folder, *populations, kind="pmap"),
    ]
    control = {"crosstype": "f2", "geno": "g.csv", "pheno": "p.csv", "covar": "c.csv", "geno_transposed": is_transposed}
    control |= {"gmap": "cross_gmap.csv", "pmap": "cross_pmap.csv", "genotypes": {"SS": 1, "SB": 2, "BB": 3}}
    control |= {"sex": {"covar": "s", "0": "female", "1": "male"}, "na.strings": ["-", "NA"]}
    lines = [json.dumps(control, indent="\t")] if is_json else [f"{key}: {value}" for key, value in control.items()]
    return [*files, write_lines(folder / f"cross.{'json' if is_json else 'yaml'}", lines)]


def rqtl_rows(*populations, has_cm=True):
    header, *rows = matrix_rows(populations, "id", codes="AHB", missing="-")
    sites = list(each_site(populations))
    places = [[name for name, _, _ in sites], [f"{site['position'] / 1e4:.2f}" for _, site, _ in sites]]
    body = [["20.5", "01"[index % 2], *row] for index, row in enumerate(rows)]
    return [["weight", "sex", *header], *(["", "", "", *row] for row in places[: 1 + has_cm]), *body]


def rqtl(folder, *populations, is_rotated=False, has_cm=True):
    rows = rqtl_rows(*populations, has_cm=has_cm)
    return [write_rows(folder / "cross.csv", transposed(rows) if is_rotated else rows)]


def fimpute(folder, *populations, every=1):
    """Each second animal is on chip 2, which has every so many markers, and lists them backwards."""
    _, *rows = matrix_rows(populations, missing="5")
    sites = list(each_site(populations))
    on_second = list(range(0, len(sites), every))[::-1]
    lines = [
        f"{name} {1 + n % 2} " + "".join([calls[index] for index in on_second] if n % 2 else calls)
        for n, (name, *calls) in enumerate(rows)
    ]
    info = [
        f"{site['id']} {name} {site['position']} {n + 1} {on_second.index(n) + 1 if n in on_second else 0}"
        for n, (name, site, _) in enumerate(sites)
    ]
    return [
        write_lines(folder / "genotypes.txt", ["ID Chip Call...", *lines]),
        write_lines(folder / "snp_info.txt", ["SNP_ID Chr Pos HD LD", *info]),
    ]


def alphaimpute(folder, *populations):
    path = write_rows(folder / "genotypes.txt", matrix_rows(populations, missing="9")[1:], " ")
    return [path, *marker_map(folder, *populations, kind="alphaimpute")]


# These name their alleles on the plus strand, though not always which is REF.
WITH_ALLELES = {
    "Final Report": final_report,
    "Final Report, backwards": partial(final_report, backwards=True, separator=",", strands=("Top", "AB", "Plus")),
    "Final Report by marker": partial(final_report, by_marker=True, beside=snp_map),
    "Final Report of AB": partial(final_report, strands=("Top", "AB"), beside=manifest),
    "Final Report as a matrix": final_report_matrix,
    "Final Report as a matrix of AB": partial(final_report_matrix, strand="AB", score=lambda *_: "0.8"),
    "Full Data Table": full_data_table,
    "Full Data Table of bases": partial(full_data_table, has_bases=True, score=lambda *_: "0,8"),
    "Axiom": axiom,
    "Axiom of numbers": partial(axiom, codes="012", missing="-1", suffix=".CEL", is_annotated=False),
    "Axiom of bases": partial(axiom, codes=None, suffix=""),
    "Axiom of numbers, annotated": partial(axiom, codes="012", missing="-1", suffix=""),
    "DArT": dart,
    "DArT with no stars": partial(dart, has_stars=False),
    "DArT in two rows": partial(dart, two_rows=True),
    "a matrix and its map": matrix_and_map,
    "a transposed matrix and its map": partial(matrix_and_map, samples_in_rows=False),
}
# These give true positions and count ALT, but don't name it.
WITH_POSITIONS = {
    "Final Report of bare AB": partial(final_report, strands=("AB",)),
    "GAPIT": partial(matrix_and_map, kind="gapit", corner="taxa"),
    "a matrix and a .map": partial(matrix_and_map, kind="map"),
    "a matrix and a .bim": partial(matrix_and_map, kind="bim", samples_in_rows=False),
    "a matrix and a pmap": partial(matrix_and_map, kind="pmap"),
    "qtl2": qtl2,
    "qtl2, transposed": partial(qtl2, is_transposed=True, is_json=True),
    "FImpute": fimpute,
    "AlphaImpute": alphaimpute,
}
# These count ALT, and give only the chromosomes and the markers' names and order.
WITH_ORDER = {
    "R/qtl": rqtl,
    "R/qtl with no cM": partial(rqtl, has_cm=False),
    "R/qtl's csvr": partial(rqtl, is_rotated=True),
    "R/qtl's csvr with no cM": partial(rqtl, is_rotated=True, has_cm=False),
    "a matrix and a gmap": partial(matrix_and_map, kind="gmap"),
}
ALL = WITH_ALLELES | WITH_POSITIONS | WITH_ORDER
