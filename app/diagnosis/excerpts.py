"""Stored clips, measured alike with the normal clips that they are to be compared with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from app.archive.clips import decodable
from app.db.tables.monitoring import Score
from app.db.tables.plant import Clip, Section
from app.errors import Unavailable
from app.service import Service
from models.diagnosis.comparison import NEAREST, Excerpt, speed_steps
from models.diagnosis.spectra import FEWEST_SAMPLES, LONGEST, Resolution, Spectra
from models.errors import Refusal

Item = TypeVar("Item")

_CANDIDATES = 12  # normal recordings
_MOST_SECONDS = 300  # of them; long clips are slow to decode, and each gives several


class Pair(NamedTuple):
    """One channel of a clip, and the normal recordings that it may be compared with."""

    excerpt: Excerpt
    candidates: list[Excerpt]
    subject: "Subject"


@dataclass(frozen=True)
class Subject:
    """A clip to be diagnosed."""

    clip: Clip
    score: Score | None = None

    @property
    def rpm(self) -> float | None:
        return (self.score and self.score.rpm) or self.clip.rpm

    @property
    def is_judged(self) -> bool:
        """By a baseline that was learned."""
        return bool(self.score and self.score.score is not None and self.score.status != "learning")

    @property
    def place(self) -> float:
        """Where a long clip sounds worst, as a share of its length."""
        pieces = [-math.inf if piece is None else piece for piece in (self.score and self.score.pieces) or [0]]
        return (int(np.argmax(pieces)) + 0.5) / len(pieces)


def subjects(db: Session, scores: Sequence[Score]) -> list[Subject]:
    """Of the scores whose audio is still there."""
    clips = db.scalars(select(Clip).where(Clip.id.in_([s.clip_id for s in scores]), Clip.audio.is_not(None)))
    by_id: dict[int | None, Clip] = {clip.id: clip for clip in clips}
    return [Subject(by_id[score.clip_id], score) for score in scores if score.clip_id in by_id]


def with_normals(
    service: Service, db: Session, chosen: Sequence[Subject], rpm: float | None, compare: bool = True
) -> list[Pair]:
    """Clips of one section, and of vibration each axis. Those whose audio cannot be had are left out.

    `rpm` holds where a clip has no speed of its own.
    """
    if not chosen:
        return []
    section = chosen[0].clip.section
    normal = _normal_clips(db, section, chosen) if compare else []
    candidates = [_candidates(rpm, subject, normal) for subject in chosen]
    every: list[Clip | Row[Any]] = [
        *(subject.clip for subject in chosen),
        *(row for rows in candidates for row in rows),
    ]
    slowest = min((speed for subject in chosen if (speed := subject.rpm or rpm)), default=None)
    resolution = Resolution.common(min(c.rate for c in every), min(c.seconds for c in every), slowest)

    def excerpts(
        clip: Clip | Row[Any], measured: float | None, channel: int | None, places: Sequence[float]
    ) -> list[tuple[int, Excerpt]]:
        return [
            (number, Excerpt(spectra, measured or rpm, bool(measured), axis))
            for number, axis, spectra in _spectra(service, section, clip, channel, resolution, places)
        ]

    pairs = []
    for subject, rows in zip(chosen, candidates, strict=True):
        channel = subject.score.channel if subject.score else None
        normals = []
        for row in rows:
            count = max(1, min(_CANDIDATES // len(rows), int(row.seconds // LONGEST)))
            normals += excerpts(row, row.rpm, channel, [(part + 0.5) / count for part in range(count)])
        for number, one in excerpts(subject.clip, subject.rpm, channel, [subject.place]):
            pairs.append(Pair(one, [other for its, other in normals if its == number], subject))
    return pairs


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most so many, evenly spaced."""
    return (
        [items[int((place + 0.5) * len(items) / count)] for place in range(count)] if len(items) > count else [*items]
    )


def _normal_clips(db: Session, section: Section, chosen: Sequence[Subject]) -> list[Row[Any]]:
    """Of the baseline that held at the time, as far as its audio is there."""
    facts = Clip.id, Clip.digest, Clip.audio, Clip.rate, Clip.seconds, Clip.rpm, Clip.domain, Clip.baseline
    query = select(*facts, Clip.file_options).filter_by(section_id=section.id, label="normal", test=False, defect=None)
    own = [subject.clip.id for subject in chosen]
    rows = db.execute(
        query.where(Clip.audio.is_not(None), Clip.id.not_in(own), Clip.rate * Clip.seconds >= FEWEST_SAMPLES).order_by(
            Clip.id
        )
    ).all()
    then = min(chosen[-1].clip.baseline, section.baseline)
    baseline = min({row.baseline for row in rows}, key=lambda number: (abs(number - then), number), default=None)
    return [row for row in rows if row.baseline == baseline]


def _candidates(default_rpm: float | None, subject: Subject, normal: list[Row[Any]]) -> list[Row[Any]]:
    """The clip that the model found nearest; then some at the nearest speed, in the same operating condition."""
    score, rpm = subject.score, subject.rpm or default_rpm
    nearest = ((score and score.explanation) or {}).get("nearest")

    def distance(row: Row[Any]) -> tuple[int, bool]:
        return speed_steps(rpm, row.rpm or default_rpm), row.domain != (score.domain if score else subject.clip.domain)

    rows: list[Row[Any]] = []
    for _, tier in groupby(sorted(normal, key=distance), distance):
        if len(rows) < NEAREST:
            rows += spread([*tier], _CANDIDATES - len(rows))
    longest = max((row.seconds for row in rows), default=1)
    rows = spread(rows, max(2, int(_MOST_SECONDS // longest)))
    return [*rows, *(row for row in normal if row.digest == nearest and row not in rows)]


def _spectra(
    service: Service,
    section: Section,
    clip: Clip | Row[Any],
    channel: int | None,
    resolution: Resolution,
    places: Sequence[float],
) -> list[tuple[int, str | None, Spectra]]:
    """At each place: of sound, the one channel as number 0; of vibration, each axis with its number and its name."""
    sensor = section.sensor.with_options(clip.file_options)
    unit = sensor.own_unit

    def measure() -> list[tuple[int, str | None, Spectra]]:
        found = []
        try:
            with decodable(service, clip) as file:
                signal = sensor.read(file)
                for audio in signal.each() if unit else [signal.audio(channel)]:
                    if audio.defect or len(audio.samples) < FEWEST_SAMPLES:
                        continue
                    axis = signal.name(audio.channel) if unit and signal.channels > 1 else None
                    starts = np.multiply(places, audio.seconds) - LONGEST / 2
                    for start in starts.clip(0, max(0, audio.seconds - LONGEST)):
                        spectra = Spectra(audio.samples[int(start * audio.rate) :], audio.rate, resolution, unit)
                        found.append((audio.channel if unit else 0, axis, spectra))
        except Unavailable:
            raise
        except Refusal:  # its audio has gone, or is damaged
            return []
        return found

    which = None if unit else channel, tuple(places) if clip.seconds > LONGEST else None
    key = "spectra", clip.digest, sensor, resolution, *which
    return service.cache.get(key, measure, lambda parts: sum(spectra.bytes for *_, spectra in parts))
