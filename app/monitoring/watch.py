"""What the rest of the service tells monitoring."""

from datetime import datetime

from sqlalchemy.orm import Session

from app.db.tables.monitoring import Score
from app.db.tables.plant import Section
from app.monitoring import state
from app.monitoring.state import notice_time, observe
from app.notify import events

__all__ = ["notice_time", "observe"]


def latest(section: Section) -> datetime | None:
    return state._latest(section)


def remove_score(db: Session, score: Score) -> None:
    db.delete(score)
    db.flush()
    state.recount(db, score.section)


def baseline_began(db: Session, section: Section, at: datetime | None = None) -> None:
    state.settle(db, section)


def baseline_undone(db: Session, section: Section) -> None:
    state.recount(db, section)


def settings_changed(db: Session, section: Section) -> None:
    state.expect_next_clip(section)
    state.announce(db, section)


def section_deleted(db: Session, section: Section) -> None:
    for trouble in section.announced:
        events.about_section(db, section, trouble, "ended")
