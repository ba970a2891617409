"""How long the dashboard takes to draw a large fleet with a long history. It needs Chromium."""

import shutil
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import typer
from playwright.sync_api import Page, sync_playwright

from app.client import Client, section_path
from benchmarks.service import distinct, serving, simulated, teach, trained

YEAR = 365 * 86_400 * 10**6  # microseconds


def fill_history(database: Path, sections: int, scores: int) -> None:
    """A year of made-up scores, interleaved as they would arrive, straight into the database."""
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.executescript("PRAGMA synchronous=OFF; PRAGMA journal_mode=OFF; PRAGMA cache_size=-2000000")
        db.execute(
            """WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < :scores)
            INSERT INTO scores
                (created_at, section_id, recorded_at, status, score, threshold, model_id, audio_kept, explanation)
            SELECT :now, 1 + i % :sections, :now - :step * (:scores - i), 'normal', (random() % 900) / 1000.0, 1, 1, 1,
                   (SELECT explanation FROM scores WHERE id = 1) FROM n""",
            {"scores": scores, "sections": sections, "now": time.time_ns() // 1_000 - 10**10, "step": YEAR // scores},
        )
        db.execute("UPDATE sections SET recent = (SELECT recent FROM sections WHERE id = 1)")


def timed(action: Callable[[], object], times: int = 5) -> float:
    durations = []
    for _ in range(times):
        start = time.perf_counter()
        action()
        durations.append(time.perf_counter() - start)
    return median(durations)


def draw(page: Page, address: str, selector: str) -> float:
    def load() -> None:
        page.goto("about:blank")
        page.goto(address)
        page.locator(selector).first.wait_for()
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    return timed(load)


def poll(client: Client) -> float:
    """What an open section page and an open fleet page ask for when nothing has changed."""
    which = {"machine": "M-0", "section": "00"}
    cursor = client.get("/scores", **which, limit=1, newest=True)["next"]

    def ask() -> None:
        for path, params in (
            ("/scores", which | {"after": cursor}),
            ("/alarms", which),
            ("/status", {}),
            ("/sections", {}),
        ):
            client.get(path, **params)
        client.get(section_path(**which))

    return timed(ask, 15)


def main(sections: int = 500, scores: int = 20_000_000) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        with serving(folder) as (client, _):
            normals = simulated(5, 1.0)
            paths = [teach(client, f"M-{number}", normals) for number in range(sections)]
            trained(client)
            for clip, _number in zip(distinct(simulated(30, 1.0, 5)), range(30), strict=False):
                client.request("POST", f"{paths[0]}/scores", content=clip)
            print(f"A poll with no history: {1_000 * poll(client):.0f} ms")
        fill_history(folder / "stethos.db", sections, scores)
        with serving(folder, "api") as (client, _), sync_playwright() as playwright:
            print(f"A poll with {scores:,} scores: {1_000 * poll(client):.0f} ms")
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(client.link())
            page.locator("tbody tr").first.wait_for()
            print(f"The fleet of {sections} sections: {draw(page, client.url + '/#/', 'tbody tr'):.2f} s")
            year = draw(page, client.url + "/#/section/M-0/00?range=Year", "canvas")
            print(f"A year of {scores // sections:,} scores: {year:.2f} s")


if __name__ == "__main__":
    typer.run(main)
