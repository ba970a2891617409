"""A section's normal sound: starting it anew, and learning it with nobody labelling."""

from contextlib import suppress
from datetime import datetime, timedelta

from sqlalchemy.orm import Session

from app import clips, health, lookup, trainings
from app.db.tables import Clip, Model, Section
from app.service import Service
from models.errors import Refusal
from models.recipes import Choice

_FIRST_FIT = 16  # clips; and again each time that they double


def start(service: Service, machine: str, name: str, learn_days: float | None) -> Section:
    """After a repair: the old normal clips stop counting, and the history stays."""
    with service.db.write() as db:
        section = lookup.section(db, machine, name)
        section.baseline += 1
        section.learn_days, section.learn_until, section.learned = learn_days, None, 0
        health.settle(db, section)
        section.counted_after = section.counted_after and section.counted_after + timedelta(
            microseconds=1
        )  # past any undo
    return section


def learn(db: Session, clip: Clip, recorded_at: datetime, running: bool | None) -> bool:
    """Whether the section is learning by itself; if so, it takes the clip. Afterwards nothing unreviewed is learned."""
    section = clip.section
    if not section.learn_days:
        return False
    section.learn_until = section.learn_until or recorded_at + timedelta(days=section.learn_days)
    if recorded_at > section.learn_until:
        section.learn_days = section.learn_until = None
        _fit(db, section, final=True)
        return False
    if clip.audio and not clip.defect and not clip.test and (not clip.label or clip.presumed):
        # The fit sets stopped and badly recorded clips aside, once it can compare them with the rest.
        clips.describe(clip, {"label": "off" if running is False else "normal", "presumed": True})
        section.learned += 1
        if section.learned >= _FIRST_FIT and section.learned.bit_count() == 1:
            _fit(db, section, final=False)
    return True


def _fit(db: Session, section: Section, final: bool) -> None:
    """A type that has a network keeps it. Others get a quick model meanwhile, and the default one at the end."""
    machine_type = section.machine.type
    serving = db.get(Model, machine_type.model_id) if machine_type.model_id else None
    with suppress(Refusal):  # too few clips: the section goes on saying that it has no model
        if serving:
            trainings.queue_refit(db, machine_type)
        if final and (not serving or serving.recipe == "spectral"):
            trainings.queue_training(db, machine_type, Choice())
        elif not serving:
            trainings.queue_training(db, machine_type, Choice("spectral"))
