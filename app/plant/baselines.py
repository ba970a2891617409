"""A section's normal sound: starting it anew, and learning it with nobody labelling."""

from contextlib import suppress
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.archive import clips
from app.db import lookup
from app.db.tables.learning import Training
from app.db.tables.plant import Clip, Section
from app.learning import trainings
from app.monitoring import state
from app.service import Service
from models.errors import Refusal
from models.nouns import Status
from models.recipes import Choice

_FIRST_FIT = 16  # clips; and again each time that they double


def start(service: Service, machine: str, name: str, learn_days: float | None) -> Section:
    """After a repair: the old normal clips stop counting, and the history stays."""
    with service.db.write() as db:
        section = lookup.section(db, machine, name)
        section.baseline += 1
        section.learn_days, section.learn_until, section.learned = learn_days, None, 0
        state.settle(db, section)
        section.counted_after = section.counted_after and section.counted_after + timedelta(
            microseconds=1
        )  # past any undo
    return section


def learn(db: Session, clip: Clip, status: Status, recorded_at: datetime, running: bool | None) -> bool:
    """Whether the section is learning by itself; if so, it takes the clip. Afterwards nothing unreviewed is learned."""
    section = clip.section
    if not section.learn_days:
        return False
    if section.learn_until and recorded_at > section.learn_until and section.learned >= _FIRST_FIT:
        section.learn_days = section.learn_until = None
        _fit(db, section, final=True)
        return False
    if not section.learn_until or recorded_at > section.learn_until:  # a period that heard too little starts over
        section.learn_until = recorded_at + timedelta(days=section.learn_days)
    if clip.audio and status != "unusable" and not clip.test and (not clip.label or clip.presumed):
        # Until there is a model to say so, the fit sets stopped clips aside, unless the upload says that they ran.
        stopped = running is False or (status == "off" and not running)
        is_new = not stopped and (clip.label, clip.baseline) != ("normal", section.baseline)
        clips.describe(clip, {"label": "off" if stopped else "normal", "presumed": not running})
        section.learned += is_new
        if is_new and section.learned >= _FIRST_FIT and section.learned.bit_count() == 1:
            _fit(db, section, final=False)
    return True


def _fit(db: Session, section: Section, final: bool) -> None:
    """A type with no model gets a quick one meanwhile, and the default at the end. What an admin trained stays."""
    machine_type = section.machine.type
    made = select(Training).filter_by(type=machine_type, kind="train", trial=False)
    last = db.scalar(made.where(Training.state.not_in(["failed", "cancelled"])).order_by(Training.id.desc()).limit(1))
    with suppress(Refusal):  # too few clips: the section goes on saying that it has no model
        if machine_type.model_id:
            trainings.queue_refit(db, machine_type)
        if (last and last.stand_in and final) or not (last or machine_type.model_id):
            trainings.queue_training(db, machine_type, Choice() if final else Choice("spectral"), stand_in=not final)
