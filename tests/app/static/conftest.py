import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.app.static.screen import Screen


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop, which other tests need
def browser(missing):
    if not (chromium := shutil.which("chromium")):
        missing("needs Chromium")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def screen(browser, server):
    """Whatever a test does, no script may fail, and nothing meant for programs may be shown."""
    with browser.new_context(timezone_id="Asia/Tokyo", locale="en-GB", has_touch=True) as context:
        context.set_default_timeout(20_000)
        yield (shown := Screen(context.new_page(), server))
        assert shown.faults == []
