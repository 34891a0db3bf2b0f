"""Real servers for every test that wants one."""

import os
from contextlib import ExitStack, closing

import pytest

from tests.service.servers import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with a worker and the example panel. Tests share it, so each uses users of its own."""
    from genofill.example import install_example

    with closing(Server(tmp_path_factory.mktemp("server"))) as running:
        install_example(running.store.files.panels)
        yield running.start()


@pytest.fixture
def start_server(tmp_path_factory):
    """Start a server of the test's own, with no panel. It takes the arguments of `Server`."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            closing(Server(tmp_path_factory.mktemp("server"), **options))
        ).start()


def _forbid_skip(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"No test may skip in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))
