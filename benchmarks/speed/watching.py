"""What follows from scores: a diagnosis, an alarm's page, a backlog, and many sections that finish learning."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.service import KEY, decoded, distinct, serving, teach, trained
from benchmarks.speed import dashboard
from benchmarks.speed.load import Poster
from benchmarks.speed.timing import row, seconds
from gateway.client import Client, section_path
from models.sound.audio import encode
from models.sound.simulator import Fault, Machine

BACKLOG = 1_440
TYPES, SECTIONS, LEARNED = 8, 40, 168  # clips: one an hour

_WEEK = timedelta(days=7)


def _send(client: Client, path: str, clips: Iterator[bytes], times: Sequence[datetime]) -> list[Any]:
    return [
        client.request("POST", f"{path}/scores", content=next(clips), params={"recorded_at": at.isoformat()})
        for at in times
    ]


def _minutes(count: int) -> list[datetime]:
    return [datetime.now(UTC) - timedelta(minutes=count - minute) for minute in range(count)]


def alarm_and_backlog(folder: Path, normals: list[bytes], fresh: list[bytes]) -> None:
    with serving(folder) as (client, _):
        paths = [teach(client, name, normals[:100]) for name in ("faulty", "in-order", "newest-first")]
        trained(client)
        audio = [decoded(clip).audio() for clip in fresh[:20]]
        noise = (
            Machine("rotating").record(take, a.seconds, a.rate, Fault("bearing", 3)) for take, a in enumerate(audio)
        )
        faulty = (
            encode(a.samples + fault[: len(a.samples)] / 2, a.rate) for a, fault in zip(audio, noise, strict=True)
        )
        times = _minutes(len(audio))
        # Before the alarm, whose own diagnosis would analyse the normal clips.
        first = seconds(partial(client.get, f"/scores/{_send(client, paths[0], faulty, times[:1])[0]['id']}/diagnosis"))
        ids = iter([answer["id"] for answer in _send(client, paths[0], faulty, times[1:])])
        usual = seconds(lambda: client.get(f"/scores/{next(ids)}/diagnosis"), 15)
        row("A clip's diagnosis", f"{usual:.2f} s; a section's first {first:.2f} s")
        for took in dashboard.drawn(client, {f"alarms/{client.get(paths[0])['alarm_id']}": "canvas"}).values():
            row("An alarm's page, drawn", f"{took:.2f} s")

        clips, times = distinct(fresh), _minutes(BACKLOG)
        in_order = seconds(lambda: _send(client, paths[1], clips, times))
        reverse = seconds(lambda: _send(client, paths[2], clips, times[::-1]))
        row(
            f"A backlog of {BACKLOG:,} clips, newest first",
            f"{reverse:.1f} s",
            f"{in_order:.1f} s in order",
            in_order / reverse,
        )


def learning(folder: Path, normals: list[bytes], fresh: list[bytes]) -> None:
    """Every section hears a week of the same clips, shifted in time. Then each gets the clip that ends its period."""
    sounds, shifts, start = (
        [decoded(clip).audio() for clip in normals[:LEARNED]],
        count(),
        datetime.now(UTC) - 2 * _WEEK,
    )

    def learn(number: int) -> str:
        client.post("/machines", name=f"L-{number}", type=f"type-{number % TYPES}")
        client.post(f"/machines/L-{number}/sections", name="00", self_learning=True)
        clips = (encode(np.roll(sound.samples, next(shifts)), sound.rate) for sound in sounds)
        path = section_path(f"L-{number}", "00")
        _send(client, path, clips, [start + _WEEK * place / len(sounds) for place in range(len(sounds))])
        return path

    def busy(**kind: str) -> bool:
        return any(client.get("/admin/trainings", state=state, **kind)["items"] for state in ("queued", "running"))

    with serving(folder) as (client, _):
        with ThreadPoolExecutor(4) as pool:
            paths = list(pool.map(learn, range(SECTIONS)))
        while busy():
            time.sleep(1)
        clips, began = distinct(fresh), time.perf_counter()
        waits: list[float] = []
        for path in paths:
            _send(client, path, clips, [start + 1.01 * _WEEK])
        post = Poster(client.url, KEY, clips)
        for stage, kind in (
            ("all serve with their final baselines", {"kind": "refit"}),
            ("and with their networks", {}),
        ):
            while busy(**kind):
                waits.append(seconds(lambda: post(f"/api/v1{paths[len(waits) % SECTIONS]}/scores")))
                time.sleep(0.5)
            answers = f"answers took {1_000 * median(waits):.0f} ms, at most {max(waits):.1f} s"
            took = time.perf_counter() - began
            row(f"{SECTIONS} sections of {TYPES} types finish learning: {stage}", f"{took:.0f} s; {answers}")
        assert {version["recipe"] for version in client.get("/versions", serving=True)["items"]} == {"fusion"}
        assert not any(section["learning"] for section in client.items("/sections"))
