"""What a section's latest clips say of its recorder, its stops and its rhythm."""

from bisect import insort
from datetime import timedelta
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

from sqlalchemy import Row

from app.db.tables.monitoring import Score
from app.db.tables.plant import Section
from models.types import Status

KEPT = 30
IN_A_ROW = 3  # one garbled upload is no sensor fault, and one pause no stop

_RECOVERED = 4  # usable clips in a row that end a sensor fault
_DAY = 86_400  # seconds
_LEAST_GAP = 2  # seconds; clips closer than this are somebody trying files, not a recorder
_LEAST_SILENCE = 15 * 60  # seconds


class Entry(NamedTuple):
    time: float
    status: Status
    score: float | None


def of(section: Section) -> list[Entry]:
    return [Entry(*entry) for entry in section.recent or []]


def entry(score: Score | Row[Any]) -> list[Any]:
    return [score.recorded_at.timestamp(), score.status, None if score.score is None else round(score.score, 3)]


def add(section: Section, score: Score) -> None:
    entries = list(section.recent)
    insort(entries, entry(score), key=lambda entry: entry[0])
    section.recent = entries[-KEPT:]


def judged(clips: list[Entry]) -> bool:
    """Whether the last usable clip was."""
    return next((clip.status != "learning" for clip in reversed(clips) if clip.status != "unusable"), False)


def stopped(clips: list[Entry]) -> list[Entry]:
    """The clips of the stop that is going on. An unusable one says nothing either way."""
    usable = (clip for clip in reversed(clips) if clip.status != "unusable")
    return list(takewhile(lambda clip: clip.status == "off", usable))[::-1]


def unusable_since(clips: list[Entry]) -> float | None:
    """A loose cable works now and then, so a few usable clips in between mend nothing."""
    bad: list[float] = []
    usable = 0
    for clip in reversed(clips):
        usable = 0 if clip.status == "unusable" else usable + 1
        if usable == _RECOVERED:
            break
        bad += [clip.time] * (not usable)
    # Where clips are rare, waiting for three would leave the state untrue for weeks.
    alone = len(clips) > 1 and clips[-1].status == "unusable" and clips[-1].time - clips[-2].time > _DAY
    return bad[-1] if len(bad) >= IN_A_ROW or alone else None


def timeout(section: Section) -> timedelta:
    """How long it may go without a clip, or 0 for ever. The longest gap may have been an outage, so it is left out."""
    if section.silent_after_minutes is not None:
        return timedelta(minutes=section.silent_after_minutes)
    gaps = sorted(later[0] - earlier[0] for earlier, later in pairwise(section.recent or []))
    if not gaps or gaps[len(gaps) // 2] < _LEAST_GAP:
        return timedelta(days=1)
    gap = gaps[-2] if len(gaps) > IN_A_ROW else gaps[-1]
    least = _LEAST_SILENCE if len(gaps) >= KEPT // 3 else _DAY  # a few clips show no rhythm yet
    return timedelta(seconds=max(least, min(5 * gap, 2 * gap + _DAY)))
