"""How long a large plant takes to bring in, and its pages to draw. Its scores are made up."""

import tempfile
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path

import psutil
import typer
from sqlalchemy import select

from app.db.base import now
from app.db.migrate import migrate
from app.db.tables.monitoring import Score
from app.db.tables.plant import Section
from app.monitoring import monitor, recent
from app.service import Service
from benchmarks.service import embedded, serving
from benchmarks.speed import dashboard
from benchmarks.speed.timing import row

_EVERY = timedelta(minutes=5)
_PAGES = {"": ("Today", "tbody tr"), "fleet": ("Fleet", "tbody tr"), "report": ("A week's report", ".totals")}


def asset_list(sections: int) -> str:
    """Three sections for each machine, in eight areas."""
    machines = [f"M-{n},type {n % 5},Hall {n % 8},{('low', 'medium', 'high')[n % 3]}" for n in range(sections)]
    rows = (f"{machines[n // 3]},{('motor', 'drive end', 'far end')[n % 3]},1480" for n in range(sections))
    return "\n".join(["machine,type,area,criticality,section,rpm", *rows])


def fill(service: Service, in_alarm: int) -> None:
    """Each section gets as many scores as its row remembers, and one in every so many sounds wrong."""
    with service.db.write() as db:
        sections = db.scalars(select(Section)).all()
        for number, section in enumerate(sections):
            for age in reversed(range(recent.KEPT)):
                wrong = age < 12 and number % (len(sections) // in_alarm) == 0
                value = 1.5 + number % 7 if wrong else (number * 31 + age * 17) % 60 / 100
                facts = {"status": "anomalous" if wrong else "normal", "score": value, "threshold": 1.0}
                db.add(score := Score(section=section, clip=None, recorded_at=now() - age * _EVERY, **facts))
                monitor.observe(db, score, None)


def _cpu(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def _timed(name: str, server: psutil.Process, request: Callable[[], object], times: int = 5) -> None:
    start, used = time.perf_counter(), _cpu(server)
    for _ in range(times):
        request()
    row(
        name,
        f"{(time.perf_counter() - start) / times:.2f} s",
        f"{(_cpu(server) - used) / times:.2f} s of the server's CPU",
    )


def main(sections: int = 500, in_alarm: int = 50) -> None:
    with tempfile.TemporaryDirectory() as name:
        migrate((service := embedded(folder := Path(name))).db)
        with serving(folder, "api") as (client, process):
            server = psutil.Process(process.pid)
            bring_in = partial(client.request, "POST", "/admin/assets", content=asset_list(sections))
            _timed(f"An asset list of {sections} sections", server, bring_in, times=1)
        fill(service, in_alarm)
        with serving(folder, "api") as (client, process):
            while not all(item["severity"] for item in client.get("/worklist")["items"] if item["alarm_id"]):
                time.sleep(1)
            for path in ("/worklist", "/sections", "/report"):
                _timed(f"GET {path}", psutil.Process(process.pid), partial(client.get, path))
            for page, seconds in dashboard.drawn(client, {page: shown for page, (_, shown) in _PAGES.items()}).items():
                row(f"{_PAGES[page][0]}, drawn", f"{seconds:.2f} s")


if __name__ == "__main__":
    typer.run(main)
