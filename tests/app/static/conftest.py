import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.app.static.screen import DESK, Screen
from tests.support import Server

PATIENCE = 120_000  # ms; it only keeps a broken test from hanging


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """Their own, since lists and banners would show whatever other tests left on the session's."""
    with Server(tmp_path_factory.mktemp("dashboard") / "data") as running:
        yield running
    assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="package")  # not the session: Playwright holds the thread's event loop, which other tests need
def _shared(missing, server):
    """One page for all, since loading it costs more than most tests do."""
    if not (chromium := shutil.which("chromium")):
        missing("needs Chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page = browser.new_page(viewport=DESK, timezone_id="Asia/Tokyo", locale="en-GB", has_touch=True)
        page.set_default_timeout(PATIENCE)
        yield Screen(page, server)


@pytest.fixture
def screen(_shared):
    """Whatever a test does, no script may fail, and nothing meant for programs may be shown."""
    _shared.faults.clear()
    yield _shared
    _shared.tidy()
    assert not _shared.faults, "\n".join(map(str, _shared.faults))
