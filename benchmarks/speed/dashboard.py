"""How long the dashboard takes to poll and to draw."""

import shutil
from collections.abc import Callable
from functools import partial

from playwright.sync_api import Page, sync_playwright

from benchmarks.speed.timing import row, seconds
from gateway.client import Client, section_path


def poll(client: Client, machine: str) -> Callable[[], None]:
    """What an open section page and an open fleet page ask for when nothing has changed."""
    which = {"machine": machine, "section": "00"}
    section = section_path(**which)
    cursor = client.get("/scores", **which, limit=1, newest=True)["next"]

    def ask() -> None:
        client.get("/scores", **which, after=cursor)
        client.get("/alarms", **which)
        for path in ("/status", "/machines", "/sections", "/worklist", section, f"{section}/history/latest"):
            client.get(path)

    return ask


def drawn(client: Client, pages: dict[str, str]) -> dict[str, float]:
    """From each page's address and what shows that it is drawn, its seconds. Without Chromium there are none."""
    if not (chromium := shutil.which("chromium")):
        row("The dashboard's pages", "Not measured: it needs Chromium")
        return {}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(client.link())
        page.locator("main h1:visible").wait_for()
        return {at: seconds(partial(_load, page, f"{client.url}/#/{at}", shown), 5) for at, shown in pages.items()}


def _load(page: Page, address: str, selector: str) -> None:
    page.goto("about:blank")
    page.goto(address)
    page.locator(selector).first.wait_for()
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
