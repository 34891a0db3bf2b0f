from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cases import cases_in
from benchmarks.floors import checks
from benchmarks.report import write_report
from benchmarks.results import CaseResult, Measured, Results
from benchmarks.scores import Judge, Scores
from benchmarks.simulate import Size, simulate_case
from benchmarks.vcf_text import read_header, read_lines
from genofill_core.data.calls import encode
from tests.simulate import simulate, write_vcf


def test_scores_count_only_hidden_genotypes(tmp_path):
    reference, truth = simulate(80, 200).split(20)
    guess = truth.calls.copy()
    guess[:, 0] = encode(guess[:, 0] >> 2, guess[:, 0] & 3)  # the other order is no switch
    guess[100:, 1] = encode(guess[100:, 1] >> 2, guess[100:, 1] & 3)
    guess[::3, 2] = 0
    files = {"truth": truth, "target": truth.array(2).unphased(), "reference": reference}
    judge = Judge(*(write_vcf(tmp_path / f"{name}.vcf.gz", one) for name, one in files.items()))
    result = replace(truth, calls=guess)
    scores = judge.score(write_vcf(tmp_path / "result.vcf.gz", result.take(sites=slice(199))))

    frequency, hidden = reference.alleles.mean(axis=1), np.arange(200) % 2 == 1
    error = (result.alt_counts - truth.alt_counts).astype(float)
    error[199] = 2 * frequency[199] - truth.alt_counts[199]
    scored = error[hidden & (frequency > 0) & (frequency < 1)]
    assert (scores.hidden, scores.unanswered, scores.changed) == (scored.size, 20, np.count_nonzero(error[~hidden]))
    assert scores.mse == pytest.approx(np.mean(scored**2))
    pairs = (((result.alt_counts == 1) & (truth.alt_counts == 1))[~hidden].sum(axis=0) - 1).sum()
    assert scores.switch_error == pytest.approx(1 / pairs)


def test_derived_cases_are_what_their_names_say(tmp_path):
    simulate_case(tmp_path, Size(reference=40, targets=30, bases=100_000))
    cases = {case.variation: case for case in cases_in(tmp_path, "tiny", tmp_path / "work") if "unph" not in case.name}
    for case in cases.values():
        if case.derive:
            case.derive()

    def alleles(path):
        return np.array([line.alleles for line in read_lines(path)])

    shapes = {name: alleles(case.target).shape[:2] for name, case in cases.items() if name != "self"}
    assert shapes == dict.fromkeys(shapes, (50, 30)) | {
        "one-sample": (50, 1),
        "10x-samples": (50, 300),
        "10x-length": (500, 30),
    }
    assert len(read_header(cases["quarter-reference"].reference)[1]) == 10
    assert (np.diff([line.position for line in read_lines(cases["10x-length"].reference)]) > 0).all()
    assert (alleles(cases["self"].target) < 0).mean() == pytest.approx(0.1, abs=0.01)
    assert 0 < (alleles(cases["errors"].target).sum(axis=2) != alleles(cases[""].target).sum(axis=2)).mean() < 0.01


def test_only_missed_floors_are_listed(tmp_path):
    def measured(seconds, mse):
        scores = Scores(
            hidden=1, mse=mse, error_rate=0, r2={"0-0.005": 1 - mse}, unanswered=0, changed=0, switch_error=None
        )
        return Measured(seconds=seconds, peak_mb=100, scores=scores)

    peers = {"beagle": measured([9, 9, 9], 0.00745), "minimac4": measured([2, 2, 8], 0.009)}
    results = Results(cases={"chr20-eur/array": CaseResult(inputs="", warm=measured([1, 1, 1], 0.0066), peers=peers)})
    assert [(check.what, check.value) for check in checks(results) if not check.met] == [
        ("speed over the faster peer's", 2)
    ]

    (tmp_path / "docs").mkdir()
    (page := tmp_path / "docs" / "benchmarks.md").write_text("Method\n")
    for _ in range(2):
        write_report(results, tmp_path, page.parent)
    assert page.read_text().startswith("Method")
    floors = page.read_text().partition("### Floors")[2]
    assert "2 of 3 are met" in floors
    assert [line for line in floors.splitlines() if "chr20" in line] == [
        "| chr20-eur/array | speed over the faster peer's | 2 | ≥ 3 |"
    ]
    assert (page.parent / "images" / "benchmarks.png").exists()


def test_a_large_panel_is_held_to_bref3_and_beagle(tmp_path):
    result = CaseResult(
        inputs="",
        warm=Measured(seconds=[1], disk_mb=3),
        training=Measured(seconds=[50], peak_mb=1600, disk_mb=5),
        bref3=Measured(seconds=[20], peak_mb=900, disk_mb=10),
        peers={"beagle": Measured(seconds=[6], disk_mb=2)},
    )
    results = Results(cases={"biobank/array": result})
    assert {check.what: (check.value, check.met) for check in checks(results)} == {
        "speed over the faster peer's": (6, True),
        "speed over Beagle's": (6, False),
        "result file over Beagle's": (1.5, False),
        "panel on disk over bref3's": (0.5, True),
        "training time over bref3's": (2.5, True),
        "peak memory of training, MB": (1600, False),
    }
    assert "| biobank/array | 50 / 20 | 1,600 / 900 | 5 / 10 | 3 / 2 |" in write_report(results, tmp_path, None)
