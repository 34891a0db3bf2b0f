"""The web app in Chromium, on a real server. Every test also fails on an error in the console."""

import csv
import gzip
import hashlib
import io
import os
import re
import subprocess
import zipfile
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from app.web.routes import PAGES, PUBLIC_PATHS
from genofill.example import EXAMPLE_PANEL, EXAMPLE_UPLOAD
from genofill.spec import ImputeOptions
from tests.simulate import simulate, write_vcf
from tests.web.browsing import (
    PASSWORD,
    allow_jobs,
    expect_state,
    forgive,
    impute,
    job_id_of,
    join,
    press,
    scrolls_sideways,
)
from tests.web.relay import relay_to

MARKUP = '"><img src=x onerror=alert(1)>'
MEGABYTE = 2**20


def test_from_a_new_server_to_a_download_and_an_error(lab, new_page, truncated_vcf):
    admin, member = new_page(), new_page()
    join(admin, lab.setup_link)
    admin.get_by_role("link", name="Admin", exact=True).click()
    admin.get_by_role("link", name="Users").click()
    admin.get_by_label("New user's name").fill("ada")
    press(admin, "Invite")
    expect(admin.locator("#link")).to_contain_text("/join#")
    join(member, admin.locator("#link").inner_text())
    expect(member.get_by_role("link", name="Admin", exact=True)).to_have_count(0)

    def set_quota(jobs):
        press(admin, "Edit ada")
        admin.get_by_role("dialog").get_by_label("Jobs at once").fill(jobs)
        press(admin, "Save")
        expect(admin.get_by_role("dialog")).to_be_hidden()

    set_quota("0")  # holds the job in the queue, so that the page has a change to show
    impute(member, EXAMPLE_UPLOAD)
    expect(member.locator("#working")).to_contain_text("held by the limit on jobs at once", timeout=120_000)
    set_quota("")
    expect_state(member, "succeeded")
    expect(member.locator(".verdict:visible")).to_contain_text("came back right")
    expect(member.get_by_role("list", name="Log").get_by_role("listitem")).to_have_count(
        len(lab.job_log(job_id_of(member)))
    )

    with member.expect_download() as download:
        member.get_by_role("link", name="imputed.vcf.gz", exact=True).click()
    checksums = {file["name"]: file["sha256"] for file in lab.job(job_id_of(member))["files"]}
    assert hashlib.sha256(download.value.path().read_bytes()).hexdigest() == checksums["imputed.vcf.gz"]

    with member.expect_download() as download:
        member.get_by_role("link", name="Download all").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert {name.partition("/")[2] for name in archive.namelist()} == checksums.keys()

    member.get_by_role("link", name="Open the report").click()
    expect(member.get_by_role("img", name="R² along the genome")).to_be_visible()

    member.goto(lab.url)
    impute(member, truncated_vcf)
    expect_state(member, "failed")
    expect(member.locator("#failure")).to_contain_text(re.compile(r"cut-short\.vcf\.gz.*truncated.*What to do", re.S))


def test_the_example_takes_one_key_and_its_curl_line_works(lab, sign_up, tmp_path):
    page = sign_up(permissions=["clipboard-read", "clipboard-write"])

    def copy(name):
        press(page, name)
        return page.evaluate("() => navigator.clipboard.readText()")

    page.goto("/account")
    page.get_by_label("Token name").fill("laptop")
    page.keyboard.press("Enter")
    token = copy("Copy the token")

    page.goto("/")
    for key in ("Tab", "Enter", "Tab", "Enter"):  # "Skip to the content", then the first button
        page.keyboard.press(key)
    expect_state(page, "succeeded")
    curl = copy("Copy the curl line")
    subprocess.run(curl, shell=True, cwd=tmp_path, env=os.environ | {"GENOFILL_TOKEN": token}, check=True)
    job = lab.job(job_id_of(page))
    assert {path.name: path.stat().st_size for path in tmp_path.iterdir()} == {
        f["name"]: f["size"] for f in job["files"]
    }

    press(page, "Delete")
    expect(page.get_by_text("No jobs here yet.")).to_be_visible()
    page.goto("/account")
    press(page, "Revoke laptop")
    expect(page.get_by_text("You have no token yet.")).to_be_visible()
    assert lab.client(None).get("/api/v1/me", headers={"Authorization": f"Bearer {token}"}).status_code == 401


def test_lists_are_live_and_an_admin_can_cancel(lab, sign_up):
    member, admin = sign_up(), sign_up("admin")
    allow_jobs(lab, member.user, 0)
    member.goto("/jobs")
    expect(member.get_by_text("No jobs here yet.")).to_be_visible()
    job_id = lab.submit(EXAMPLE_UPLOAD, user=member.user, panel=EXAMPLE_PANEL, name="held")
    member.get_by_role("link", name="held").focus()
    admin.goto("/admin")
    press(admin, f"Cancel job {job_id}")
    expect(member.get_by_role("row", name="held")).to_contain_text("cancelled")
    expect(member.get_by_role("link", name="held")).to_be_focused()
    expect(admin.locator("#workers tbody tr")).to_have_count(1)


def test_dropped_files_are_checked_and_then_imputed_without_a_second_upload(lab, sign_up):
    page = sign_up()
    page.locator("html").evaluate(
        """(html, text) => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([text], "dropped.vcf"));
          html.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        gzip.decompress(EXAMPLE_UPLOAD.read_bytes()).decode(),
    )
    page.locator(f"input[value={EXAMPLE_PANEL}]").check()
    page.get_by_text("More options").click()
    assert set(page.locator("#new-job [name]").evaluate_all("all => all.map(one => one.name)")) == {
        "name",
        *ImputeOptions.model_fields,
    }
    page.locator("[name=mode]").select_option("qc")
    page.get_by_label("Minimum R²").fill("0.3")
    press(page, "Impute")
    expect(page.get_by_role("heading", name="Ready to impute")).to_be_visible(timeout=120_000)

    page.get_by_role("link", name="Run again").click()
    expect(page.locator(".files li")).to_have_text(re.compile("dropped.vcf.*already on the server"))
    press(page, "Impute")
    expect(page.get_by_role("link", name="imputed.vcf.gz", exact=True)).to_be_visible(timeout=120_000)
    assert lab.job(job_id_of(page))["options"]["min_r2"] == 0.3
    sites = [line for line in gzip.decompress(lab.download(job_id_of(page))).splitlines() if b"IMPUTED" in line]
    imputed = sum(not line.startswith(b"#") and b"TYPED" not in line for line in sites)
    left_out = lab.client("admin").get(f"/api/v1/jobs/{job_id_of(page)}/quality").json()["summary"]["filtered_sites"]
    assert left_out > 0
    expect(page.locator(".figures")).to_contain_text(f"Imputed sites{imputed:,}Left out for low R²{left_out:,}")


def test_an_upload_resumes_after_a_broken_connection_and_a_reload(lab, sign_up, padded_vcf):
    page = sign_up()
    with relay_to(lab) as relay:
        relay.alter["up"] = lambda block: None if relay.bytes["up"] > 4 * MEGABYTE and b"x" * 100 in block else block
        page.goto(relay.url)
        impute(page, padded_vcf)
        expect(page.get_by_text("Waiting for the server")).to_be_visible()
        page.reload()
        relay.break_after("up", 6 * MEGABYTE)
        page.get_by_label("Drop files here").set_input_files(padded_vcf)
        expect(page.get_by_text("will resume")).to_be_visible()
        impute(page, padded_vcf)
        expect_state(page, "succeeded")
    assert relay.requests.count(b"POST /api/v1/uploads") == 1
    assert len(set(re.findall(rb"Upload-Offset: (\d+)", relay.requests))) >= 3
    [received] = lab.client("admin").get(f"/api/v1/jobs/{job_id_of(page)}/quality").json()["provenance"]["inputs"]
    assert received["sha256"] == hashlib.sha256(padded_vcf.read_bytes()).hexdigest()
    page.faults[:] = [fault for fault in page.faults if not fault.startswith("Failed to load resource")]


def test_signing_in_returns_to_the_page_asked_for_but_never_to_another_site(lab, sign_up):
    page = sign_up()

    def sign_out_and_in(path, password=PASSWORD):
        page.goto("/account")
        press(page, "Sign out")
        page.wait_for_url("/sign-in")
        page.goto(path)
        page.get_by_label("Name").fill(page.user)
        page.get_by_label("Password").fill(password)
        press(page, "Sign in")

    sign_out_and_in("/jobs?state=failed")
    page.wait_for_url("/jobs?state=failed")
    with relay_to(lab) as other_site:
        sign_out_and_in(f"/sign-in?next={other_site.url.removeprefix('http:')}/")
        page.wait_for_url(f"{lab.url}/")
    page.goto("/admin/users")
    assert page.url == f"{lab.url}/"

    page.goto("/account")
    page.get_by_label("Current password").fill(PASSWORD)
    page.get_by_label("New password").fill("another long password")
    page.get_by_label("Also revoke my tokens").check()
    press(page, "Change the password")
    expect(page.get_by_text("Your password has changed. Your tokens are revoked.")).to_be_visible()
    sign_out_and_in("/jobs")
    expect(page.get_by_role("alert")).to_contain_text("password")
    assert "401" in page.faults.pop()


def test_an_admin_trains_shares_copies_and_deletes_a_panel_and_its_markup_stays_text(lab, sign_up, tmp_path):
    page = sign_up("admin")
    page.goto("/admin/training")
    page.get_by_label("Reference genotypes").set_input_files(write_vcf(tmp_path / "ref.vcf", simulate(60, 300)))
    page.get_by_label("Panel name").fill(MARKUP)
    page.get_by_label("Species").fill(MARKUP)
    page.get_by_text("More options").click()
    page.get_by_label("Missing-rate bins").fill("0.5-0.8")
    press(page, "Start training")
    expect(page.get_by_role("alert")).to_contain_text("a panel's name has up to 64 letters")
    assert "422" in page.faults.pop()
    page.get_by_label("Panel name").fill("trained")
    page.locator("#train").get_by_label("Everyone").check()
    press(page, "Start training")
    expect_state(page, "succeeded")

    page.get_by_role("link", name="See their scores").click()
    card = page.locator("#panels > section", has_text="trained")
    expect(card).to_contain_text(re.compile(rf"{re.escape(MARKUP)}.*50.80% missing\s*mosaic\d+%", re.S))
    expect(card.get_by_role("heading", level=2)).to_have_text("trained everyone")
    card.get_by_text("Access and export").click()
    press(card, "Export weights only")
    expect(card.get_by_role("alert")).to_contain_text("because mosaic copies the reference's haplotypes")
    forgive(page, 422)
    with page.expect_download() as download:
        press(card, "Export")
    card.get_by_label("Some members").check()
    card.get_by_label("Members' names").fill(page.user.upper())
    press(card, "Save access")
    expect(card).to_contain_text(f"It is for admins and {page.user}.")
    assert "trained" not in [panel["name"] for panel in lab.client("outsider").get("/api/v1/panels").json()]
    card.get_by_text("Models and scores").click()
    card.get_by_role("button", name="Retire").click()
    expect(card.locator(".model")).to_have_count(0)

    page.goto("/admin/training")
    page.get_by_label("another server exported").set_input_files(download.value.path())
    page.get_by_label("Name here").fill("copy")
    press(page, "Import")
    copy = page.locator("#panels > section", has=page.get_by_role("heading", name="copy admins only"))
    expect(copy.locator(".model")).to_have_count(1)
    page.goto("/")
    expect(page.locator("#panels label", has_text="copy")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0

    (lab.store.files.panels / "copy" / "panel.json").write_text("{")
    page.goto("/panels")
    damaged = page.locator("#panels > section", has_text="panel.json of panel copy is damaged")
    press(damaged, "Delete")
    expect(damaged).to_have_count(0)
    assert not (lab.store.files.panels / "copy").exists()


@pytest.fixture(scope="module")
def hostile_job(lab, tmp_path_factory):
    """Its samples, file, variants and name hold markup or formulas."""
    names = [MARKUP, "=1+1", "+1+1", "-1+1", "@SUM(1)", '=HYPERLINK("x")', '"=1+1"']
    population = simulate(40, 200).with_gaps(0.02)
    population.calls[:, 0] = population.with_gaps(0.6).calls[:, 0]  # so that the first sample is named as an outlier
    variants = population.variants.with_columns(id="=" + population.variants["id"])
    population = replace(population, variants=variants, samples=names + population.samples[len(names) :])
    path = write_vcf(tmp_path_factory.mktemp("upload") / f"={MARKUP[1:]}.vcf", population.take([0, *range(200)]))
    return lab.wait(lab.submit(path, user="admin", panel="self", name=f"job {MARKUP}"))


def test_markup_stays_text_and_every_page_fits_a_phone(lab, sign_up, hostile_job):
    page = sign_up("admin", viewport={"width": 360, "height": 700})
    lab.client(page.user).post("/api/v1/tokens", json={"name": MARKUP}).raise_for_status()
    (lab.data_dir.parent / f"{MARKUP[1:]}.vcf").write_text(MARKUP)
    failed = lab.submit(lab.data_dir.parent / f"{MARKUP[1:]}.vcf", user=page.user, panel="self")
    lab.wait(failed, "failed")
    job = hostile_job["id"]
    with_markup = ["/jobs", "/account", f"/jobs/{failed}", f"/jobs/{job}", f"/?from={failed}"]
    with_markup.append(f"/api/v1/jobs/{job}/files/report.html")
    for path in [*with_markup, *PAGES.keys() - {*with_markup, "/jobs/{job_id}"}]:
        page.goto(path)
        if path in with_markup:
            expect(page.locator("main")).to_contain_text(MARKUP[1:])
        else:
            page.wait_for_load_state("networkidle")
        assert page.locator("img").count() == 0 and not scrolls_sideways(page), path
    page.goto(f"/jobs/{job}")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"job {MARKUP}")
    expect(page.locator("#quality")).to_contain_text(MARKUP)


def test_names_never_reach_headers(lab, hostile_job):
    for file in hostile_job["files"]:
        headers = lab.client("admin").get(f"/api/v1/jobs/{hostile_job['id']}/files/{file['name']}").headers
        assert "img src" not in str(headers.raw) and headers["x-content-type-options"] == "nosniff"
        assert headers["content-type"].startswith("text/html") == (file["name"] == "report.html")
    redirect = lab.client(None).get("/jobs/%0d%0aX-Added: <b>")
    assert "x-added" not in redirect.headers and "<" not in redirect.headers.get("location", "")


@pytest.mark.parametrize("name", ["samples.tsv", "sites.tsv.gz", "excluded.tsv"])
def test_no_cell_of_a_summary_table_is_a_formula(lab, hostile_job, name):
    content = lab.download(hostile_job["id"], name)
    text = (gzip.decompress(content) if name.endswith(".gz") else content).decode()
    cells = [cell for row in csv.reader(io.StringIO(text), dialect="excel-tab") for cell in row]
    assert any("=" in cell for cell in cells)
    assert [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))] == []


def test_genotypes_keep_their_sample_names_exactly(lab, hostile_job):
    assert f"FORMAT\t{MARKUP}\t=1+1\t+1+1\t".encode() in gzip.decompress(lab.download(hostile_job["id"]))


def test_pages_need_a_session_and_forbid_inline_code(lab):
    for path in PAGES:
        assert lab.client(None).get(path).status_code == (200 if path in PUBLIC_PATHS else 303)
        policy = lab.client("admin").get(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
