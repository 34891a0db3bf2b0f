import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from app.cli import main
from genofill.training import storing
from genofill_core.data.calls import encode
from tests.simulate import simulate, write_vcf

KNOWN, TARGETS = simulate(100, 96, seed=6).split(30)
HEADER = """##fileformat=VCFv4.2
##contig=<ID={name}>
##INFO=<ID=SVLEN,Number=A,Type=Integer,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="">
##FORMAT=<ID=GP,Number=G,Type=Float,Description="">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {samples}
"""


@pytest.fixture
def genofill(tmp_path):
    def run(*words, fails=False):
        result = CliRunner().invoke(
            main, [*map(str, words), "--data-dir", str(tmp_path / "data")], catch_exceptions=False
        )
        assert bool(result.exit_code) == fails, result.output
        return result.stderr if fails else json.loads(result.stdout) if "--json" in words else result.stdout

    return run


def small_vcf(path, records, samples="a b", name="1"):
    lines = "".join(f"{name} {position} . {alleles} . . . {calls}\n" for position, alleles, calls in records)
    head, columns = HEADER.format(name=name, samples=samples).split("#CHROM")
    path.write_text(head + ("#CHROM" + columns + lines).replace(" ", "\t"))
    return path


def test_scoring_another_tools_result(genofill, tmp_path):
    truth = [(1, "A C", "GT 0|1 1|1"), (2, "A G", "GT 0|0 0|1"), (3, "C T,G", "GT 1|2 0|0"), (4, "G T", "GT 0|0 0|0")]
    upload = [(1, "T G", "GT 0|1 .|.")]  # from the other strand, and still observed
    result = [
        (1, "A C", "GT:DS 1|1:1.5 0|0:0"),
        (2, "G A", "GT:DS:GP 1|0:1.2:0,0.8,0.2 1|1:1.9:0,0.1,0.9"),
        (3, "C T,G", "GT:DS 0|0:0.1,0.2 1|0:1,0.4"),
    ]
    files = ["--truth", small_vcf(tmp_path / "t.vcf", truth), "--upload", small_vcf(tmp_path / "u.vcf", upload)]
    found = genofill("evaluate", "score", small_vcf(tmp_path / "r.vcf", result, "b a", "chr1"), *files, "--json")
    scores = found["runs"][0]["scores"][0]
    assert (scores["hidden"], scores["unanswered"], scores["accuracy"]) == (7, 2, 4 / 7)
    assert scores["mse"] == pytest.approx(np.mean(np.square([0.5, 0.2, 0.1, 0.1, 0.2, 0, 0.6])))
    assert scores["info"] == pytest.approx(1 - (0.16 + 0.09) / (4 * 0.225 * 0.775))


def insertion(length, name="."):
    return f"{name} A <INS> . . {f'SVLEN={length}' if length else '.'}"


@pytest.mark.parametrize(
    ("known", "given", "mse"),
    [
        ([insertion(300), insertion(6000)], [insertion(6000), insertion(300)], (1.5**2 + 1.9**2) / 2),
        (["one A P . . .", "two A P . . ."], ["one A P . . .", "two P A . . ."], (0.1**2 + 1.5**2) / 2),
        ([insertion(300, "ours")], [insertion(None, "theirs")], 0.1**2),
        ([insertion(300)], [insertion(6000)], None),
        ([insertion(300)], [insertion(None, "one"), insertion(None, "two")], None),
        (["one A P . . ."], ["two A P . . ."], None),
    ],
    ids=["by length", "by ID", "renamed", "another length", "either of two", "another ID"],
)
def test_variants_that_share_their_position_and_alleles_are_told_apart(genofill, tmp_path, known, given, mse):
    def write(name, chromosome, variants, calls):
        lines = ["1 . A C . . . GT 0|1", *(f"5 {one} {call}" for one, call in zip(variants, calls, strict=False))]
        path = small_vcf(tmp_path / name, [], "a", chromosome)
        path.write_text(path.read_text() + "".join(f"{chromosome} {line}\n" for line in lines).replace(" ", "\t"))
        return path

    truth, upload = write("t.vcf", "X", known, ["GT 0|0", "GT 1|1"]), write("u.vcf", "23", [], [])
    result = write("r.vcf", "chrX", given, ["GT:DS 0|0:0.1", "GT:DS 1|1:1.5"])
    scores = genofill("evaluate", "score", result, "--truth", truth, "--upload", upload, "--json")["runs"][0]["scores"][
        0
    ]
    assert (scores["unanswered"], scores["mse"]) == pytest.approx((int(not mse), mse))


def test_files_that_cannot_be_scored_are_refused(genofill, tmp_path):
    whole = small_vcf(tmp_path / "whole.vcf", [(1, "A C", "GT 0|1 1|1")])
    others = small_vcf(tmp_path / "others.vcf", [(1, "A C", "GT 0|1 1|1")], "c d")
    moved = small_vcf(tmp_path / "moved.vcf", [(9, "A C", "GT 0|1 1|1")])
    for result, upload, cause in [
        (whole, whole, "hides none"),
        (whole, others, "share no sample"),
        (others, whole, "others.vcf lacks 2 of the samples"),
        (whole, moved, "same genome build"),
    ]:
        assert cause in genofill("evaluate", "score", result, "--truth", whole, "--upload", upload, fails=True)
    assert "too few" in genofill("evaluate", "cross-validate", whole, fails=True)
    assert "no chromosome 7" in genofill("evaluate", "cross-validate", whole, "--chromosome", 7, fails=True)


def overall(evaluation, name):
    return {run["method"]: run["scores"][0][name] for run in evaluation["runs"]}


def test_hiding_down_to_an_array_scores_as_the_imputed_array_does(genofill, tmp_path):
    known, truth = write_vcf(tmp_path / "known.vcf", KNOWN), write_vcf(tmp_path / "truth.vcf", TARGETS)
    array = write_vcf(tmp_path / "array.vcf", TARGETS.array(3))
    genofill("train", known, "--panel", "p", "--missing-rate", "0.5-0.8")
    genofill("impute", array, "--panel", "p", "--out", tmp_path / "out", "--fields", "GT,DS,GP")
    scored = genofill(
        "evaluate", "score", tmp_path / "out/imputed.vcf.gz", "--truth", truth, "--upload", array, "--json"
    )
    hidden = genofill("evaluate", "hide", truth, "--panel", "p", "--array", array, "--json")
    assert overall(hidden, "hidden") == {"auto": 64 * 30, "mode": 64 * 30}
    assert overall(hidden, "mse")["auto"] < overall(hidden, "mse")["mode"] / 4
    assert next(run for run in hidden["runs"] if run["method"] == "auto")["scores"][0] == pytest.approx(
        scored["runs"][0]["scores"][0]
    )
    assert "cross-validate" in genofill("evaluate", "hide", truth, "--panel", "p", "--method", "ae", fails=True)
    assert "holds 70 of these samples" in genofill("evaluate", "hide", known, "--panel", "p", fails=True)


def test_cross_validation_with_gaps_and_multi_allelic_sites(genofill, tmp_path):
    alleles = KNOWN.alleles.copy()
    alleles[1:20:2] = (1 - alleles[0:20:2]) * alleles[1:20:2]  # a second ALT for each of ten sites
    first = np.where(np.arange(96) < 20, np.arange(96) // 2 * 2, np.arange(96))
    variants = KNOWN.variants.with_columns(
        position=pl.col("position").gather(first), ref=pl.lit("A"), alt=np.where(first == np.arange(96), "C", "G")
    )
    population = replace(KNOWN, variants=variants, calls=encode(alleles[:, 0::2], alleles[:, 1::2]))
    file = write_vcf(
        tmp_path / "all.vcf",
        replace(population, calls=np.vstack([population.calls[:20], KNOWN.with_gaps(0.1).calls[20:]])),
    )
    found = genofill("evaluate", "cross-validate", file, "--folds", 2, "--by", "maf", "--json")
    multi = {
        run["method"]: scores for run in found["runs"] for scores in run["scores"] if scores["group"] == "multi-allelic"
    }
    assert multi["mosaic"]["hidden"] == multi["mode"]["hidden"] == pytest.approx(0.2 * 10 * 70, rel=0.25)
    assert multi["mosaic"]["accuracy"] > multi["mode"]["accuracy"] + 0.1
    assert overall(found, "unanswered") == {"mosaic": 0, "mode": 0}


def test_cross_validation_never_shows_a_method_its_targets(genofill, tmp_path):
    noise = np.random.default_rng(0).integers(2, size=(2, 96, 70))
    file = write_vcf(tmp_path / "noise.vcf", replace(KNOWN, calls=encode(*noise)))
    table = genofill("evaluate", "cross-validate", file, "--folds", 2, "--method", "mosaic", "--method", "knn")
    accuracy = [float(line.split()[4]) for line in table.splitlines() if line.startswith("all")]
    assert len(accuracy) == 2
    assert max(accuracy) < 0.55


def test_the_autoencoder_is_published_scda_with_fresh_masks_in_a_panel_of_its_own(genofill, tmp_path, monkeypatch):
    designs, publish = [], storing.publish_bundle

    def note(panel, manifest, *rest):
        designs.append((panel.path, *map(manifest.config["design"].get, ["published", "unphased", "fresh_masks"])))
        return publish(panel, manifest, *rest)

    monkeypatch.setattr(storing, "publish_bundle", note)
    file = write_vcf(tmp_path / "known.vcf", KNOWN)
    words = "--method ae --method scda --folds 2 --set width=4 --set epochs=1 --set epoch_size=64 --json"
    mse = overall(genofill("evaluate", "cross-validate", file, *words.split()), "mse")
    assert mse["scda"] < mse["ae"]
    assert [design[1:] for design in designs] == [(False, False, True), (True, True, True)] * 2
    assert len({design[0] for design in designs}) == 4


def test_the_table_of_mask_rate_against_missing_rate(genofill, tmp_path):
    file = write_vcf(tmp_path / "known.vcf", KNOWN)
    words = "--architecture scda --folds 2 --mask-rate 0.3 --mask-rate 0.7 --rate 0.1 --rate 0.8"
    words += " --set width=4 --set epochs=1 --set epoch_size=64"
    _, heading, *lines = genofill("evaluate", "mask-rates", file, *words.split()).splitlines()
    assert heading.split() == ["mask", "rate", "missing", "0.1", "missing", "0.8"]
    mask_rates, few_missing, many_missing = np.array([line.split() for line in lines], float).T
    assert mask_rates.tolist() == [0.3, 0.7]
    assert (few_missing > many_missing).all()
    assert (few_missing > 0.85).all()
