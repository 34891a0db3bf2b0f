"""report.html, from made-up figures."""

import re
from html.parser import HTMLParser

import pytest

from genofill import quality as q
from genofill.report import judge, plots, words, write_report
from genofill.report.chart import Scale
from genofill.report.genome_plot import along_genome
from genofill.report.sample_plot import by_sample
from tests.web.qualities import make_quality

POOR = "The imputed dosages are too uncertain to rely on"
WARNING = q.Finding(level="warning", code="x", message="The file has no 0/0 calls.")
WITH_POINTS, UNCERTAIN = "Good to use, with points to check", "Usable, but filled calls are uncertain"
MISCALLED = q.MeasuredAccuracy(genotypes=900, concordance=0.87, r2=0.81, covers="filled_calls")


def summary(**changes):
    return q.Summary(samples=100, typed_sites=100, imputed_sites=900, **changes)


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def render(tmp_path):
    def render(quality):
        write_report(quality, tmp_path / "report.html")
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return render


@pytest.mark.parametrize(
    ("changes", "level", "headline"),
    [
        ({}, "good", "Good to use"),
        ({"findings": [WARNING]}, "check", "Good to use, with points to check"),
        ({"findings": [WARNING.model_copy(update={"level": "info"})]}, "good", "Good to use"),
        ({"n_flagged": 1}, "check", "Good to use, with points to check"),
        ({"r2": 0.7}, "check", "Usable only at sites with a high R²"),
        ({"r2": 0.4}, "poor", POOR),
        ({"accuracy": q.MeasuredAccuracy(genotypes=900, r2=0.1)}, "poor", POOR),
        ({"accuracy": q.MeasuredAccuracy(genotypes=9, r2=0.1)}, "good", "Good to use"),
        ({"accuracy": None, "maf_bins": []}, "check", "Imputed, but there is too little to judge the accuracy by"),
        ({"r2": 0.1, "summary": q.Summary()}, "good", "There was nothing to impute"),
        ({"summary": q.Summary(unfilled_genotypes=9)}, "check", "Nothing could be imputed"),
        ({"r2": 0.7, "summary": q.Summary(filled_genotypes=9)}, "check", UNCERTAIN),
        ({"accuracy": MISCALLED, "summary": q.Summary(filled_genotypes=9)}, "check", UNCERTAIN),
        ({"accuracy": MISCALLED, "summary": summary(filled_genotypes=5000)}, "check", UNCERTAIN),
        ({"accuracy": MISCALLED, "summary": summary(filled_genotypes=200)}, "check", WITH_POINTS),
        ({"summary": summary(passed_through_sites=20)}, "good", "Good to use"),
        ({"summary": summary(excluded_sites=60)}, "check", WITH_POINTS),
        ({"summary": summary(passed_through_sites=20, unfilled_genotypes=900)}, "check", WITH_POINTS),
        (
            {"summary": summary(passed_through_sites=200)},
            "check",
            "Imputed, but most of the uploaded sites were not used",
        ),
        ({"summary": summary(filtered_sites=900)}, "check", "No imputed site reached the R² that was asked for"),
        ({"summary": summary(local_r2=0.4)}, "poor", POOR),
        ({"outcome": "checked"}, "good", "Ready to impute"),
        ({"outcome": "refused"}, "poor", "These genotypes could not be imputed"),
    ],
)
def test_verdict(changes, level, headline):
    verdict = judge(make_quality(**changes))
    assert (verdict.level, verdict.headline) == (level, headline)


def test_verdict_comes_first_and_names_what_to_look_at(render):
    text = Parsed(render(make_quality(n_flagged=5, findings=[WARNING]))).text
    places = [
        text.index(part)
        for part in ("Good to use", WARNING.message, "5 flagged samples: S0, S1, S2 and 2 more", "Estimated quality")
    ]
    assert places == sorted(places)


def test_a_sample_that_a_warning_names_is_not_listed_again():
    warning = WARNING.model_copy(update={"message": "1 sample has a match in the panel: S0."})
    assert judge(make_quality(n_flagged=1, n_chromosomes=1, regions=[], findings=[warning])).look_at == [
        warning.message
    ]
    assert "S1" in judge(make_quality(n_flagged=2, regions=[], findings=[warning])).look_at[1]


def test_one_sample_is_pointed_to_the_local_r2():
    assert "LOCAL_R2" in judge(make_quality(summary=q.Summary(samples=1, imputed_sites=900))).explanation


def test_the_explanation_counts_weak_and_unfilled_calls():
    text = judge(make_quality(summary=summary(weak_calls=1234, unfilled_genotypes=56))).explanation
    assert "stand behind 1,234 of its calls" in text and "56 missing calls could not be filled" in text


def test_report_is_whole_and_self_contained(render):
    page = render(make_quality(n_flagged=1))
    parsed = Parsed(page)
    for part in ("strand flipped", "the best held-out score", "5e" * 32, "genofill 1.2.3", "Li and Stephens", "m1@2"):
        assert part in parsed.text
    assert parsed.tags.count("figure") == 6
    assert "script" not in parsed.tags and not re.search(r"url\(|@import", page)
    assert all(value.startswith(("#", "data:")) for name, value in parsed.attributes if name in ("href", "src"))


def test_methods_cite_only_the_architectures_used(render):
    quality = make_quality()
    assert "Mowlaei" not in render(quality)
    quality.models[0].architecture = "stici"
    page = render(quality)
    assert "Mowlaei" in page and "Chen and Shi" not in page


@pytest.mark.parametrize("outcome", ["imputed", "checked", "refused"])
def test_a_job_with_no_figures_still_has_a_report(render, outcome):
    bare = q.Quality(outcome=outcome, summary=q.Summary(), findings=[WARNING], provenance=make_quality().provenance)
    text = Parsed(render(bare)).text
    assert WARNING.message in text and not re.search(r"\b(None|nan)\b", text)


def test_markup_in_names_stays_text(render):
    attack = '"></title></text><img src=x onerror=alert(1)>'
    plain = Parsed(render(make_quality(n_flagged=2, findings=[WARNING])))
    finding = WARNING.model_copy(update={"message": attack})
    marked = Parsed(render(make_quality(n_flagged=2, findings=[finding], name=lambda name: f"{attack}{name}")))
    assert [tag for tag in marked.tags if tag != "text"] == [tag for tag in plain.tags if tag != "text"]
    assert {name for name, _ in marked.attributes} == {name for name, _ in plain.attributes}
    assert f"{attack}S0" in marked.text and f"{attack}lab" in marked.text


def test_report_stays_under_2_mb_for_a_huge_job_with_long_names(render):
    findings = [q.Finding(level=level, code="x", message='"' * 5000) for level in ("info", "warning") * 200]
    quality = make_quality(
        n_samples=60_000, n_flagged=30_000, n_chromosomes=5000, findings=findings, name=lambda n: f"{n}" + '"' * 400
    )
    assert len(render(quality).encode()) < 2_000_000


def test_marks_stand_where_the_axes_say():
    bars = plots.r2_by_maf(make_quality(r2=0.8))
    tops = [int(mark.path.split()[3]) for mark in bars.marks if "first" in mark.style]
    assert tops == [800, 600, 400, 200]  # of 1,000, from the top

    samples = [
        q.SampleQuality(name="fine", call_rate=1, concordance=1),
        q.SampleQuality(name="poor", call_rate=0.5, concordance=0.75, flags=["low call rate"]),
    ]
    scatter = by_sample(make_quality(samples=samples))
    assert (scatter.x_ticks[0], scatter.y_ticks[0], scatter.y_ticks[-1]) == ((0, "50%"), (0, "75%"), (1, "100%"))
    assert [mark.path for mark in scatter.marks] == ["M1000 0h0", "M0 1000h0"]
    assert [label.text for label in scatter.labels] == ["poor"]

    samples[1].call_rate = 1
    assert [mark.path for mark in by_sample(make_quality(samples=samples)).marks] == ["M200 0h0", "M400 1000h0"]

    samples[0].left_out_concordance, samples[1].left_out_concordance = 0.5, 1
    assert [mark.path for mark in by_sample(make_quality(samples=samples)).marks] == ["M200 1000h0", "M400 0h0"]

    ticks = along_genome(make_quality(n_chromosomes=1)).x_ticks  # 100 Mb
    assert [(round(share, 3), text) for share, text in ticks[:2]] == [(0.2, "20"), (0.4, "40")]


@pytest.mark.parametrize(("low", "high"), [(0, 7), (0.9731, 1), (0, 123_456), (5, 5), (0.29, 0.31)])
def test_a_scale_covers_its_values_in_few_steps(low, high):
    scale = Scale.covering(low, high)
    assert -1e-9 <= scale(low) <= scale(high) <= 1 + 1e-9 and 2 <= len(scale.ticks()) <= 7


def test_only_a_perfect_score_reads_as_100_percent():
    assert [words.percent(share) for share in (0.99996, 1.0, 0.5)] == ["99.9%", "100.0%", "50.0%"]
