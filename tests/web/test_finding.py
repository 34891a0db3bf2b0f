"""Lists, the audit log and the words of messages, in Chromium."""

import ast
import re
from pathlib import Path

from playwright.sync_api import expect

from app.web.labels import LABELS
from jobs_store import jobs
from tests.web.browsing import allow_jobs, expect_state, forgive, press

ROOT = Path(__file__).parents[2]
SPEAK = """async (messages) => {
  const { inPageWords } = await import("/static/words.js");
  return messages.map((message) => inPageWords(message).map((node) => (node.tagName ? "<code>" : node)).join(""));
}"""


def test_back_keeps_the_search_and_page_and_an_admin_clears_out_a_leaver(lab, sign_up, tmp_path):
    member, admin = sign_up(), sign_up("admin")
    allow_jobs(lab, member.user, 0)
    (tmp_path / "a").write_text("never read")
    for name in ["goats", *(f"sheep {number}" for number in range(51))]:
        lab.submit(tmp_path / "a", user=member.user, panel="self", name=name)
    member.goto("/jobs")
    member.get_by_label("Search").fill("SHEE")
    expect(member.locator(".pager")).to_contain_text("1 to 50 of 51")
    press(member, "Next")
    member.get_by_role("link", name="sheep 0").click()
    expect_state(member, "queued")
    member.go_back()
    expect(member.locator(".pager")).to_contain_text("51 to 51 of 51")
    expect(member.get_by_label("Search")).to_have_value("SHEE")

    member.get_by_role("link", name="sheep 0").click()
    expect_state(member, "queued")
    admin.goto("/admin")
    admin.get_by_label("Owner").select_option(member.user)
    press(admin, "Delete all")
    expect(admin.get_by_text(f"Deleted 52 jobs of {member.user}.")).to_be_visible()
    expect(member.get_by_role("heading", name="This job is not here")).to_be_visible()
    expect(member.locator("#state")).to_be_hidden()
    forgive(member, 404)

    admin.goto("/admin/audit")
    admin.get_by_label("Search").fill("goat")
    expect(admin.locator("#entries td:first-child")).to_have_text(
        ["Deleted the job “goats”", "Submitted the job “goats”"]
    )


def test_a_refusal_names_the_forms_own_field_and_a_disabled_user_has_no_link(lab, sign_up):
    page = sign_up("admin")
    lab.token("gone")
    lab.client("admin").patch("/api/v1/admin/users/gone", json={"disabled": True}).raise_for_status()
    page.goto("/admin/users")
    expect(page.get_by_role("row", name="gone").get_by_role("button")).to_have_text(["Edit"])
    page.get_by_label("New user's name").fill("Ada Byron")
    press(page, "Invite")
    expect(page.locator("#invite [role=alert]")).to_contain_text("“New user's name” starts with a letter or digit")
    page.get_by_label("Days to keep a job").fill("0")
    press(page, "Save the defaults")
    expect(page.locator("#policy [role=alert]")).to_have_text("“Days to keep a job” must be more than 0.")
    forgive(page, 422)


def sentences_in(path):
    """The strings of a module that are neither docstrings nor an option's help, with X for what is put into them."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    unsaid = {node.value for node in nodes if isinstance(node, ast.Expr)}
    unsaid |= {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in nodes:
        if isinstance(node, ast.Constant | ast.JoinedStr) and node not in unsaid:
            text = "".join(
                str(part.value) if isinstance(part, ast.Constant) else "X" for part in getattr(node, "values", [node])
            )
            if text.count(" ") >= 2:
                yield text


def test_no_message_of_a_job_reaches_a_page_with_a_flag_or_an_options_name(sign_up):
    page = sign_up()
    spoken = {
        "Give the option table_coding=1,2 (--table-coding 1,2).": "Give the option “Table codes” set to 1,2.",
        "Widen `region`, or leave out --map.": "Widen “Region”, or leave out “Genetic maps”.",
        "Add --architecture stici or scda.": "Add “Architecture” set to STICI or scda.",
        "Panel 'self' fails. `genofill models --panel p` says why.": "“No panel” fails. The Panels page says why.",
        "In min_r2.vcf, run `bcftools view --region 1`.": "In min_r2.vcf, run <code>.",
    }
    assert page.evaluate(SPEAK, list(spoken)) == list(spoken.values())

    folders = ["genofill_core", "models_store", "genofill/imputation", "genofill/training", "genofill/catalogue"]
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.py")] + [
        ROOT / "genofill/report/verdict.py"
    ]
    messages = [text for path in paths for text in sentences_in(path)]
    private = re.compile(
        "|".join([r"(?<!\S)\(?--[a-z]", "'self'", "=self", *(rf"\b{name}\b" for name in LABELS if "_" in name)])
    )
    assert sum(map(bool, map(private.search, messages))) > 10
    assert list(filter(private.search, page.evaluate(SPEAK, messages))) == []


def test_a_job_with_thousands_of_lines_and_files_shows_a_few(lab, sign_up, tmp_path):
    page = sign_up()
    allow_jobs(lab, page.user, 0)
    (tmp_path / "a").write_text("never read")
    job_id = lab.submit(tmp_path / "a", user=page.user, panel="self")
    names = ["samples.tsv", *(f"imputed.contig{number}.vcf.gz" for number in range(2000))]
    result = jobs.Result(folder="result", files=[{"name": name, "size": 1, "sha256": "00"} for name in names])
    with lab.store.write() as db:
        jobs.log(db, job_id, [f"line {number}" for number in range(1500)])
        jobs.end(db, job_id, "failed", "No.", result)
    page.goto(f"/jobs/{job_id}")
    expect(page.locator("#log li")).to_have_count(200)
    expect(page.locator("#log li").last).to_contain_text("The job failed.")
    expect(page.locator("#files")).to_contain_text(re.compile("^samples.tsv.*The zip holds 1,941 more"))
    press(page, "Show earlier lines")
    expect(page.locator("#log li")).to_have_count(1501)
    assert len(lab.client(page.user).get("/api/v1/jobs", params={"brief": True}).content) < 2000
