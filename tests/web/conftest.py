import gzip
import shutil
from contextlib import closing
from itertools import count

import pytest
from playwright.sync_api import sync_playwright

from genofill.example import EXAMPLE_UPLOAD, install_example
from tests.service.servers import Server
from tests.web.browsing import FLAGS, join, open_page

numbers = count(1)


@pytest.fixture(scope="session")
def padded_vcf(tmp_path_factory):
    """The example's upload, with 8 MB of comments that make its transfer long enough to break."""
    first, rest = gzip.decompress(EXAMPLE_UPLOAD.read_bytes()).split(b"\n", 1)
    padding = b"".join(b"\n##note%d=%s" % (number, b"x" * 100_000) for number in range(80))
    path = tmp_path_factory.mktemp("upload") / "padded.vcf"
    path.write_bytes(first + padding + b"\n" + rest)
    return path


@pytest.fixture(scope="session")
def truncated_vcf(tmp_path_factory):
    path = tmp_path_factory.mktemp("upload") / "cut-short.vcf.gz"
    path.write_bytes(EXAMPLE_UPLOAD.read_bytes()[:5000])
    return path


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """A server whose set-up link is still unused."""
    with closing(Server(tmp_path_factory.mktemp("lab"))) as server:
        install_example(server.store.files.panels)
        yield server.start()


@pytest.fixture
def new_page(browser):
    pages = []
    yield lambda **options: pages.append(open_page(browser, **options)) or pages[-1]
    faults = [fault for page in pages for fault in page.faults]
    for page in pages:
        page.context.close()
    assert faults == []


@pytest.fixture
def sign_up(lab, new_page):
    """Returns a page on which a new user, `page.user`, has just signed in."""

    def sign_up(role="member", **options):
        page = new_page(base_url=lab.url, **options)
        page.user = f"{role}{next(numbers)}"
        join(
            page, lab.client("admin").post("/api/v1/admin/users", json={"name": page.user, "role": role}).json()["link"]
        )
        return page

    return sign_up
