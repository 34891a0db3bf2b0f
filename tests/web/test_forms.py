"""Uploading, answering and running again, in Chromium."""

import os
import re

import pytest
from playwright.sync_api import expect

from genofill.example import EXAMPLE_PANEL
from tests.service.servers import until
from tests.web.browsing import allow_jobs, expect_state, forgive, impute, job_id_of, press
from tests.web.inputs import ambiguous_table


@pytest.fixture
def page(lab, sign_up):
    """Of an admin whose jobs stay queued."""
    page = sign_up("admin")
    allow_jobs(lab, page.user, 0)
    return page


def choose(page, *paths):
    page.get_by_label("Drop files here").set_input_files(paths)


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))
    return path


def stored_inputs(lab, page):
    expect_state(page, "queued")
    job = lab.job(job_id_of(page))
    paths = (lab.store.files.input_path(job["id"], number) for number in range(len(job["inputs"])))
    return sorted((file["name"], path.read_text()) for file, path in zip(job["inputs"], paths, strict=True))


def test_files_of_one_name_size_and_time_are_both_sent_and_one_file_only_once(lab, page, tmp_path):
    ends = "x" * 100_000
    first, second = (written(tmp_path / folder / "calls.vcf", ends + folder + ends) for folder in "ab")
    for path in (first, second, first):
        choose(page, path)
    expect(page.locator(".files li")).to_have_text([re.compile("sent once"), re.compile("as well as the other")])
    impute(page)
    assert stored_inputs(lab, page) == [("calls.vcf", path.read_text()) for path in (first, second)]


def test_an_upload_is_checked_first_can_be_stopped_and_uses_what_the_form_shows(lab, page, tmp_path):
    held = []
    page.route(
        "**/uploads/*", lambda route: held.append(route) if route.request.method == "PATCH" else route.fallback()
    )
    page.get_by_text("More options").click()
    page.locator("[name=region]").fill("20:1e6")
    impute(page, written(tmp_path / "calls.vcf", "calls"))
    expect(page.get_by_role("alert")).to_contain_text("'20:1e6' is not a region")
    assert lab.client(page.user).get("/api/v1/uploads").json() == []
    forgive(page, 422)

    page.locator("[name=region]").fill("")
    press(page, "Impute")
    until(lambda: page.wait_for_timeout(20) or held)
    press(page, "Stop")
    expect(page.get_by_role("alert")).to_contain_text("The upload is stopped")

    press(page, "Impute")
    until(lambda: page.wait_for_timeout(20) or len(held) == 2)
    page.get_by_label("No panel", exact=False).first.check()
    page.get_by_label("Job name").fill("renamed")
    held[1].fallback()
    assert stored_inputs(lab, page) == [("calls.vcf", "calls")]
    job = lab.job(job_id_of(page))
    assert (job["name"], job["options"]["panel"]) == ("renamed", "self")


def test_an_abandoned_upload_is_shown_and_can_be_removed(lab, page):
    client, tus = lab.client(page.user), {"Tus-Resumable": "1.0.0"}
    url = client.post("/api/v1/uploads", headers=tus | {"Upload-Length": str(10**6)}).headers["location"]
    piece = tus | {"Upload-Offset": "0", "Content-Type": "application/offset+octet-stream"}
    client.patch(url, headers=piece, content=bytes(2000)).raise_for_status()
    page.goto("/account")
    expect(page.locator("#uploads")).to_contain_text("2 kB of 1 MB")
    expect(page.locator("#usage")).to_contain_text("Storage used2 kB")
    press(page, "Remove the upload of upload")
    expect(page.locator("#usage")).to_contain_text("Storage used0 B")


def test_running_again_keeps_the_name_and_the_files_that_are_not_removed(lab, page, tmp_path):
    bed, bim, fam, stray = (written(tmp_path / f"pigs.{kind}", kind) for kind in ("bed", "bim", "fam", "log"))
    job_id = lab.submit(bed, stray, bim, user=page.user, panel=EXAMPLE_PANEL, name="Duroc", keep_weak_calls="true")
    page.goto(f"/jobs/{job_id}")
    press(page, "Cancel")
    page.get_by_role("link", name="Run again").click()
    press(page, "Remove pigs.log")
    choose(page, fam)
    press(page, "Impute")
    assert stored_inputs(lab, page) == [(f"pigs.{kind}", kind) for kind in ("bed", "bim", "fam")]
    job = lab.job(job_id_of(page))
    assert (job["name"], job["options"]) == ("Duroc", lab.job(job_id)["options"])


def test_a_training_that_was_cancelled_runs_again_from_its_page(lab, page, tmp_path):
    files = {"files": ("ref.vcf", b"calls"), "map": ("map.tsv", b"cM")}
    fields = {"panel": "resumed", "share_with": page.user, "seed": "3", "settings": '{"core_rows": 100}'}
    first = lab.client(page.user).post("/api/v1/admin/training", files=files, data=fields).json()
    page.goto(f"/jobs/{first['id']}")
    press(page, "Cancel")
    page.get_by_role("link", name="Run again").click()
    expect(page.locator("#maps")).to_contain_text("already on the server")
    press(page, "Start training")
    expect_state(page, "queued")
    again = lab.job(job_id_of(page))
    assert again["id"] != first["id"]
    assert all(again[field] == first[field] for field in ("inputs", "options", "share_with"))


def test_a_doubt_about_a_table_is_a_question_with_answers_to_click(lab, sign_up, tmp_path):
    page = sign_up()
    page.get_by_text("More options").click()
    page.locator("[name=mode]").select_option("qc")
    impute(page, written(tmp_path / "beans.csv", ambiguous_table()), panel="self")
    expect_state(page, "failed")
    asked = lab.job(job_id_of(page))
    answer = asked["question"]["choices"][-1]
    expect(page.get_by_role("heading", name=asked["question"]["text"])).to_be_visible()
    assert not re.search("--|table_", page.locator("#question").text_content())
    press(page, answer["label"])
    expect_state(page, "succeeded")
    assert lab.job(job_id_of(page))["options"] == asked["options"] | answer["options"]
    assert lab.client(page.user).get("/api/v1/me").json()["stored_bytes"] < (
        asked["stored_bytes"] + lab.job(job_id_of(page))["stored_bytes"]
    )
