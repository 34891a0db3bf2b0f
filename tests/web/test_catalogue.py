"""Installing a public panel from its page, in Chromium, with the files on loopback."""

import re

from playwright.sync_api import expect

from tests.panels.mirror import ENTRY, Mirror
from tests.web.browsing import expect_state, forgive, press


def test_an_admin_sees_the_cost_first_and_resumes_an_installation_that_members_then_get(lab, sign_up, tmp_path):
    page = sign_up("admin")
    with Mirror(tmp_path / "mirror") as mirror:
        mirror.add_entry(lab.data_dir)
        page.goto("/panels")
        page.get_by_role("link", name="Install a public panel").click()
        form = page.locator("form", has=page.locator(f"[name=catalogue][value='{ENTRY}']"))
        expect(form).to_contain_text(
            re.compile(r"chromosomes 21, 22, X\..*downloads about .* disk.* takes about", re.S)
        )
        expect(form).to_contain_text(mirror.url.removeprefix("http://"))
        form.get_by_label("Chromosomes").fill("7")
        expect(form.get_by_role("alert")).to_contain_text("has no chromosome '7'")
        forgive(page, 422)
        form.get_by_label("Chromosomes").fill("22")
        form.get_by_label("Missing-rate bins").fill("0-1")
        expect(form).to_contain_text("will get chromosome 22.")
        assert mirror.requests == []

        [reference] = mirror.folder.glob("*chr22*")
        mirror.faults[reference.name].append(404)
        press(form, "Install")
        expect_state(page, "failed")
        expect(page.locator("#error")).to_contain_text("404")
        page.get_by_role("link", name="Run it again").click()
        expect(form.get_by_label("Chromosomes")).to_have_value("22")
        press(form, "Install")
        expect_state(page, "succeeded")

    assert lab.client("member").get(f"/api/v1/panels/{ENTRY}").json()["chromosomes"] == ["chr22"]
    audited = lab.client("admin").get("/api/v1/admin/audit", params={"panel": ENTRY}).json()["items"]
    started = f"Started to install “{ENTRY}” from the catalogue"
    assert [entry["description"] for entry in audited] == [f"Shared the panel {ENTRY} with everyone", started, started]
