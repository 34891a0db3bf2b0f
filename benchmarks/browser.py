"""The web pages in a real Chromium, driven as a member would."""

import re
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from benchmarks.tools import ToolFailed

_FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
_STATE = "document.querySelector('[role=status]')?.textContent.trim()"


@contextmanager
def signed_in_page(url: str, invitation: str) -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
        # Playwright's own waits back off to half a second. One that looks at every frame needs eval.
        page = browser.new_page(base_url=url, bypass_csp=True)
        page.set_default_timeout(180_000)
        page.goto(invitation)
        page.get_by_label("New password").fill(secrets.token_urlsafe())
        page.get_by_role("button", name="Set the password").click()
        page.get_by_role("heading", name="Impute genotypes").wait_for()
        yield page


def fill_job_form(page: Page, files: Sequence[Path], options: Mapping[str, str]) -> None:
    page.goto("/")
    page.get_by_text("More options").click()
    page.locator(f'[name=panel][value="{options["panel"]}"]').check()
    _fill(page, {name: value for name, value in options.items() if name != "panel"})
    page.get_by_label("Drop files here").set_input_files(files)


def fill_training_form(page: Page, reference: Path, options: Mapping[str, str]) -> None:
    page.goto("/admin/training")
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    _fill(page, options)
    page.get_by_label("Reference genotypes").set_input_files(reference)


def _fill(page: Page, options: Mapping[str, str]) -> None:
    for name, value in options.items():
        field = page.locator(f"[name={name}]").first
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(value)
        else:
            field.fill(value)


def submit(page: Page, downloads: bool) -> None:
    """Send the form, wait for the job's end, and fetch the first file of genotypes."""
    page.locator("form button.primary").first.click()
    page.wait_for_function(f"/^(succeeded|failed|cancelled)$/i.test({_STATE})")
    if (state := page.evaluate(_STATE)).lower() != "succeeded":
        raise ToolFailed(f"the job {state}")
    if downloads:
        with page.expect_download() as download:
            page.get_by_role("link", name=re.compile("^imputed")).first.click()
        download.value.path()


def open_job_list(page: Page) -> None:
    page.goto("/jobs")
    page.wait_for_function("document.querySelectorAll('tbody tr').length > 1")
