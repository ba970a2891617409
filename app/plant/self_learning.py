"""A section that learns its normal sound with nobody labelling."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from sqlalchemy import ColumnElement, bindparam, func, select, update
from sqlalchemy.orm import Session

from app.archive import clips, retention
from app.db.base import EPOCH
from app.db.tables.monitoring import Score
from app.db.tables.plant import Clip, Section
from app.learning import trainings
from app.service import Service
from gateway.plurals import plural
from models.training.preflight import FEWEST_CLIPS
from models.types import Label, Status

_FIRST_FIT = 16  # clips; and again each time that they double
_KEPT: dict[Label, int] = {"normal": 900, "off": 100}  # more would add storage and time, and no knowledge
_THINNED_EVERY = 256  # clips
_LONGEST_GAP = timedelta(days=1)  # a longer one is an outage or a wrong clock, and not time that was heard
_REGULAR = 3  # gaps as long show that it is the recorder's pace
_DAY = timedelta(days=1)
# `Section.learned` counts what was ever taken, and only paces the refits. This counts what it still holds.
_HELD = (
    select(func.count())
    .select_from(Clip)
    .join(Clip.section)
    .where(Clip.section_id == bindparam("section"), Clip.label == "normal", clips.for_learning())
)


def offer(
    db: Session, clip: Clip, status: Status, recorded_at: datetime, running: bool | None, zone: str | None = None
) -> str | None:
    """A section that is learning takes the clip, and says so. Afterwards nothing unreviewed is learned."""
    section = clip.section
    if not section.learn_days:
        return None
    if section.baseline_since and recorded_at < section.baseline_since:
        return "It was recorded before the new baseline began, so it is not learned."
    is_over = False
    if section.learn_until is None or not section.learned:  # the period begins when the machine first runs
        section.learn_until = recorded_at + section.learn_days * _DAY
    elif recorded_at > section.learn_until:
        left = section.learn_days * _DAY - _observed_time(db, section, recorded_at)
        section.learn_until, is_over = recorded_at + max(left, timedelta()), left <= timedelta()
    if is_over and _held(db, section) >= FEWEST_CLIPS:
        finish(db, section)
        return None
    if zone == "D":
        return "Its vibration is in zone D, so it is not learned as healthy."
    if not clip.audio:
        return "The disk is nearly full, so the clip is not learned. Free some space."
    if status != "unusable" and not clip.test and (clip.presumed if clip.label else not clip.reviewed):
        _take(db, clip, status, running)
    held = _held(db, section) if is_over or section.learned < _FIRST_FIT else section.learned
    if held < FEWEST_CLIPS:  # a date would be a guess: the next clip may be a month away
        least = f"at least {FEWEST_CLIPS} clips, over {plural(section.learn_days, 'day')} or more"
        return f"The section learns its normal sound from {least}. It has {held}."
    if is_over:
        finish(db, section)
        return f"The section has learned its normal sound from {held} clips, and judges the next one."
    return f"The section learns its normal sound until about {section.learn_until:%Y-%m-%d %H:%M} UTC."


def _held(db: Session, section: Section) -> int:
    return db.execute(_HELD, {"section": section.id}).scalar_one()


def _take(db: Session, clip: Clip, status: Status, running: bool | None) -> None:
    section = clip.section
    # Until there is a model to say so, the fit sets stopped clips aside, unless the upload says that they ran.
    stopped = running is False or (status == "off" and not running)
    is_new = not stopped and (clip.label, clip.baseline) != ("normal", section.baseline)
    provisional = bool(clip.provisional or not clip.label)
    clips.describe(clip, {"label": "off" if stopped else "normal", "presumed": not running, "provisional": provisional})
    section.learned += is_new
    if is_new and section.learned % _THINNED_EVERY == 0:
        _thin(db, section)
    if is_new and section.learned >= _FIRST_FIT and section.learned.bit_count() == 1:
        trainings.catch_up(db, section.machine.type, final=False)


def finish(db: Session, section: Section) -> None:
    section.learn_days = section.learn_until = None
    _thin(db, section)
    trainings.catch_up(db, section.machine.type, final=True)


def _observed_time(db: Session, section: Section, until: datetime) -> timedelta:
    """The time that the usable clips span since the machine first ran. An outage counts as a regular gap."""
    usable = Score.status.in_(["learning", "off"]) & Score.audio_kept & ~Score.trial
    usable &= (Score.section_id == section.id) & (Score.recorded_at >= (section.baseline_since or EPOCH))
    first_run = select(func.min(Score.recorded_at)).where(usable, Score.status == "learning")
    times = select(Score.recorded_at).where(usable, Score.recorded_at >= (db.scalar(first_run) or until))
    gaps = np.diff([*db.scalars(times.order_by(Score.recorded_at)), until]).tolist()
    regular = sorted(gaps)[-_REGULAR] if len(gaps) >= _REGULAR else timedelta()
    return sum((min(gap, regular) if gap > _LONGEST_GAP else abs(gap) for gap in gaps), timedelta())


def _thin(db: Session, section: Section) -> None:
    """Keep a bounded sample that is spread evenly over the period. The other clips become routine audio again."""
    for label, most in _KEPT.items():
        query = select(Clip.id, Clip.recorded_at).where(provisional(section), Clip.label == label)
        found = db.execute(query.order_by(Clip.recorded_at, Clip.id)).all()
        if len(found) > most:
            dropped = [
                found[row].id for row in redundant(np.array([(time or EPOCH).timestamp() for _, time in found]), most)
            ]
            routine = update(Clip).where(Clip.id.in_(dropped)).values(label=None, presumed=False, provisional=False)
            db.execute(routine if section.keep_routine_audio else routine.values(audio=None))  # the sweep deletes it


def redundant(times: np.ndarray, most: int) -> list[int]:
    """Which of some rising times to drop, so that `most` stay: again and again, the one with the nearest neighbours."""
    rows, dropped = np.arange(len(times)), []
    while len(rows) > most:
        room = times[rows[2:]] - times[rows[:-2]]
        dropped.append(int(rows[place := 1 + room.argmin()]))
        rows = np.delete(rows, place)
    return dropped


def provisional(section: Section) -> ColumnElement[bool]:
    """The clips that it took by itself. Those that a person has labelled or confirmed are not among them."""
    return (Clip.section_id == section.id) & Clip.provisional & ~Clip.reviewed & Clip.recorded_at.is_not(None)


@dataclass(frozen=True)
class Progress:
    progress: float  # from 0 to 1
    heard_days: float
    days: float
    clips: int
    clips_needed: int
    held_up: str | None  # why it does not move on


def progress(service: Service, section: Section) -> Progress | None:
    if not (days := section.learn_days):
        return None
    latest, heard = section.counted_to, 0.0
    if latest and section.learn_until:
        heard = float(np.clip(days - (section.learn_until - latest) / _DAY, 0, days))
    (held,), held_up = service.db.row(_HELD, section=section.id), None
    if not retention.has_room(service, routine=True):
        held_up = "The disk is nearly full, so no clip is learned. Free some space, or set a retention."
    elif latest and section.baseline_since and latest < section.baseline_since:
        held_up = "No clip recorded since the new baseline began has come yet. Check the recorder and its clock."
    elif heard == days and held < FEWEST_CLIPS:
        held_up = f"It needs {FEWEST_CLIPS} usable clips of the running machine, and has {held}."
    return Progress(min(heard / days, held / FEWEST_CLIPS), heard, days, held, FEWEST_CLIPS, held_up)
