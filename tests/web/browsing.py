"""Pages in a real browser, which keep what went wrong in them."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from genofill.example import EXAMPLE_PANEL
from tests.service.servers import PATIENCE

PASSWORD = "a long enough password"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

expect.set_options(timeout=30_000)


def open_page(browser, **options):
    """`page.faults` gathers console errors, uncaught exceptions, alerts and requests to other hosts."""
    page = browser.new_context(**options).new_page()
    page.faults = faults = []

    def answer(dialog):
        if dialog.type == "alert":
            faults.append(f"alert: {dialog.message}")
        dialog.accept()

    def check_host(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", None):
            faults.append(f"request to {request.url}")

    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", answer)
    page.on("request", check_host)
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def join(page, link):
    page.goto(link)
    page.get_by_label("New password").fill(PASSWORD)
    press(page, "Set the password")
    expect(page.get_by_role("heading", name="Impute genotypes")).to_be_visible()


def expect_state(page, state):
    expect(page.get_by_role("status")).to_have_text(state, timeout=PATIENCE * 1000)


def scrolls_sideways(page):
    return page.locator("html").evaluate("html => html.scrollWidth > html.clientWidth")


def allow_jobs(lab, user, number):
    lab.client("admin").patch(f"/api/v1/admin/users/{user}", json={"max_running_jobs": number}).raise_for_status()


def impute(page, *paths, panel=EXAMPLE_PANEL):
    if paths:
        page.get_by_label("Drop files here").set_input_files(paths)
    page.locator(f"input[name=panel][value={panel}]").check()
    press(page, "Impute")


def job_id_of(page):
    return page.url.rpartition("/")[2]


def forgive(page, status):
    """The browser logs each request that is refused."""
    assert any(str(status) in fault for fault in page.faults)
    page.faults[:] = [fault for fault in page.faults if str(status) not in fault]
