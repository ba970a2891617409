"""How scoring, memory and the dashboard hold up with many clips, sections and scores."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import cycle
from pathlib import Path

import numpy as np

from app.db import lookup
from app.learning import versions
from app.plant import machines
from app.service import Service
from benchmarks.service import (
    KEY,
    decoded,
    distinct,
    embedded,
    fill_history,
    megabytes,
    recording,
    serving,
    serving_model,
)
from benchmarks.speed import dashboard
from benchmarks.speed.load import Poster
from benchmarks.speed.timing import in_turns, row
from gateway.client import section_path
from models.scoring.model import Model
from models.sound.audio import encode
from models.training.refit import Job, refit

SECTIONS, SCORES, NORMALS = 500, 20_000_000, 10_000


def _against_small(path: str, large: float, small: float) -> None:
    row(path, f"{1_000 * large:.1f} ms", f"{1_000 * small:.1f} ms in the small case", small / large)


def many_normals(folder: Path, normals: list[bytes], fresh: list[bytes]) -> None:
    """The further clips are the first ones, shifted in time."""

    def shifted(number: int) -> BytesIO:
        audio = decoded(normals[number % len(normals)]).audio()
        return BytesIO(encode(np.roll(audio.samples, 7 * number), audio.rate))

    small, key = serving_model(embedded(folder))
    like = recording(normals[0], section=key, machine_type="pump")
    more = [replace(like, digest=f"{number:064x}", open=partial(shifted, number)) for number in range(NORMALS)]
    artifacts, clips = small.artifacts.scratch(), distinct(fresh)
    large = Model(refit(Job("pump", more, artifacts), small.manifest), artifacts)

    def judge(model: Model) -> None:
        model.judge(key, decoded(next(clips)))

    _against_small(f"A verdict with {NORMALS:,} normal clips", *in_turns(partial(judge, large), partial(judge, small)))


def large_fleet(folder: Path, large: Path, fresh: list[bytes]) -> None:
    """A copy of the installation grows, and takes turns with the original."""
    shutil.copytree(folder, large)
    _multiply(embedded(large))
    clips, path = distinct(fresh), section_path("M", "00")
    with serving(folder, "api") as (small, _):

        def against_small(name: str, paths: Iterator[str]) -> float:
            with serving(large, "api") as (client, process):
                post, post_small = (Poster(f"{c.url}/api/v1{path}/scores", KEY, clips) for c in (client, small))
                times = in_turns(lambda: post(f"/api/v1{next(paths)}/scores"), post_small, rounds=50)
                _against_small(name, *times)
                return megabytes(process, "VmHWM")

        each = [section_path(f"M-{number}", "00") for number in range(1, SECTIONS)]
        memory = against_small(f"An answer with {SECTIONS} sections in turn", cycle([path, *each]))
        row(f"An API process with {SECTIONS} sections", f"{memory:.0f} MB")
        young = shutil.copytree(large, large.with_name("young"), ignore=shutil.ignore_patterns("audio"))
        fill_history(embedded(large), SCORES)
        against_small(f"An answer with {SCORES:,} stored scores", cycle([path]))
    with serving(large, "api") as (client, _), serving(young, "api") as (without, _):
        times = in_turns(dashboard.poll(client, "M"), dashboard.poll(without, "M"), times=5)
        _against_small("The dashboard's poll with those scores", *times)
        times = list(dashboard.drawn(client, {"fleet": "tbody tr", "section/M/00?range=Year": "canvas"}).values())
        for name, took in zip(("The fleet page", "A year of one section"), times, strict=False):
            row(f"{name}, drawn", f"{took:.2f} s")


def _multiply(service: Service) -> None:
    """More sections like the first. Each has a fit of the same size in a file of its own, so none is shared."""
    model, key = serving_model(service)
    [channel] = (entry := (manifest := model.manifest).sections[key]).channels
    fit = service.artifacts.fit(channel.fits[length := max(channel.fits)])
    for number in range(1, SECTIONS):
        machines.add(service, name := f"M-{number}", "pump")
        section = machines.add_section(service, name, "00", {})
        own = service.artifacts.put(
            replace(fit, references=replace(fit.references, centre=fit.references.centre + number * 1e-5)).to_bytes()
        )
        channels = [channel.model_copy(update={"fits": {length: own}})]
        manifest.sections[section.key] = entry.model_copy(update={"channels": channels})
    with service.db.write() as db:
        versions.publish(db, lookup.machine_type(db, "pump"), manifest)
