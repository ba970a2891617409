"""A section's normal sound: starting it anew, taking that back, and putting it to use."""

from datetime import datetime, timedelta

from sqlalchemy import BigInteger, exists, func, select, type_coerce, update
from sqlalchemy.orm import Session

from app.db import lookup
from app.db.base import MICROSECOND, now
from app.db.tables.learning import Model
from app.db.tables.monitoring import Score
from app.db.tables.plant import Clip, Machine, Section
from app.errors import Conflict
from app.learning import trainings, versions
from app.monitoring import monitor
from app.plant import self_learning
from app.service import Service
from models.errors import Unfittable
from models.training.preflight import FEWEST_CLIPS, check_enough

_UNDONE = ("baseline", "learn_days", "learned", "earlier_baseline")  # so each undo goes one further back
_UNDONE_TIMES = ("baseline_since", "learn_until")
_WRONG_CLOCK = timedelta(days=7)  # a recorder none of whose clips came sooner than this is not just late
_LAG_SAMPLE = 10_000  # scores


def start(service: Service, machine: str, name: str, learn_days: float | None, since: datetime | None) -> Section:
    """After a repair: the old normal clips stop counting, and the history stays."""
    with service.db.write() as db:
        section = lookup.section(db, machine, name)
        times = {fact: (time := getattr(section, fact)) and time.isoformat() for fact in _UNDONE_TIMES}
        section.earlier_baseline = {fact: getattr(section, fact) for fact in _UNDONE} | times
        _unlabel_self_learned(db, section)
        # One that was undone keeps its number, so that its clips and its fit never count again.
        used = db.scalar(select(func.max(Clip.baseline)).filter_by(section_id=section.id)) or 0
        section.baseline, section.baseline_since = max(section.baseline, used) + 1, since or _recorders_now(db, section)
        section.learn_days, section.learn_until, section.learned = learn_days, None, 0
        monitor.baseline_began(db, section, section.baseline_since)
    return section


def _recorders_now(db: Session, section: Section) -> datetime:
    lag = type_coerce(Score.created_at, BigInteger) - type_coerce(Score.recorded_at, BigInteger)
    lags = select(lag.label("lag")).where(Score.section_id == section.id, ~Score.trial)
    lags = lags.order_by(Score.id.desc()).limit(_LAG_SAMPLE)
    least = (db.scalar(select(func.min(lags.subquery().c.lag))) or 0) * MICROSECOND
    present = now() - (least if least > _WRONG_CLOCK else timedelta())
    return max(present, section.counted_to or present)  # its clock may be ahead, too


def _unlabel_self_learned(db: Session, section: Section) -> None:
    """What it learned by itself becomes routine audio. The mark stays, by which `undo` finds it."""
    db.execute(update(Clip).where(self_learning.provisional(section), Clip.label == "normal").values(label=None))


def undo(service: Service, machine: str, name: str) -> Section:
    """Bring back the baseline from before the latest one."""
    with service.db.write() as db:
        section = lookup.section(db, machine, name)
        if not (earlier := section.earlier_baseline):
            raise Conflict("There is no earlier baseline to go back to.")
        _unlabel_self_learned(db, section)
        for fact, value in ({"earlier_baseline": None} | earlier).items():
            setattr(section, fact, value and datetime.fromisoformat(value) if fact in _UNDONE_TIMES else value)
        kept = Clip.label.is_(None) & (Clip.baseline == section.baseline) & Clip.audio.is_not(None)
        db.execute(update(Clip).where(self_learning.provisional(section), kept).values(label="normal"))
        lost = exists().where(
            self_learning.provisional(section), Clip.baseline == section.baseline, Clip.audio.is_(None)
        )
        if _normals(db, section) < FEWEST_CLIPS and db.scalar(select(lost)):
            raise Conflict("The retention has deleted the earlier baseline's clips, so it cannot be brought back.")
        monitor.baseline_undone(db, section)
        trainings.catch_up(db, section.machine.type, final=not section.learn_days)
    return section


def finish(service: Service, machine: str, name: str) -> Section:
    """The baseline is complete as it is: learning ends, and the model takes it up."""
    with service.db.write() as db:
        section = lookup.section(db, machine, name)
        try:
            check_enough(_normals(db, section))
        except Unfittable as cause:
            raise Conflict(f"The section has {cause}.") from None
        self_learning.finish(db, section)
    return section


def model_replaced(db: Session, before: Model | None, model: Model) -> None:
    """People are told of each section that the new serving model no longer watches, and when it is watched again."""
    watched, had = versions.watches(model), versions.watches(before)
    for section in db.scalars(select(Section).join(Section.machine).where(Machine.type_id == model.type_id)).all():
        if section.key in watched:
            monitor.fit_changed(db, section, None)
        elif section.key in had or section.unwatched_for:
            cause = model.manifest["skipped"].get(section.key, "no normal clips; upload some")
            monitor.fit_changed(db, section, f"None of its clips is judged, since it has {cause}.")


def _normals(db: Session, section: Section) -> int:
    return sum(trainings.census(db, Clip.section_id == section.id).get(section.machine.type.name, []))
