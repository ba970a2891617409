"""For how much of a period a section was really watched."""

from datetime import datetime, timedelta
from itertools import pairwise

from sqlalchemy import BigInteger, bindparam, cast, exists, func, select, type_coerce
from sqlalchemy.orm import Session

from app.db.base import EPOCH, MICROSECOND
from app.db.tables.monitoring import Score
from app.db.tables.plant import Section
from app.monitoring import recent

_MOST_SLOTS = 672  # a week's quarters of an hour; with an index seek for each, a year costs no more than a week
_LONGEST_SLOT = timedelta(days=1)

_width, _last = (cast(bindparam(name), BigInteger) for name in ("width", "last"))
_slots = select(cast(bindparam("first"), BigInteger).label("start")).cte("slots", recursive=True)
_slots = _slots.union_all(select(_slots.c.start + _width).where(_slots.c.start < _last))
_time = type_coerce(Score.recorded_at, BigInteger)
_judged = exists().where(
    Score.section_id == bindparam("section"),
    _time >= _slots.c.start,
    _time < _slots.c.start + _width,
    Score.status.in_(["normal", "anomalous", "off"]) | Score.zone.is_not(None),
    ~Score.trial,
    ~Score.repeated,
)
_WATCHED = select(func.count()).select_from(_slots).where(_judged)


def share(db: Session, section: Section, since: datetime, until: datetime) -> float:
    """The share of equal slots of time in which a clip was judged. A slot is longer than the recorder's usual pause."""
    if not section.recent or until <= since:
        return 0.0
    gaps = sorted(later.time - earlier.time for earlier, later in pairwise(recent.of(section)))
    pause = timedelta(seconds=gaps[len(gaps) * 3 // 4] if gaps else 0)
    slots = int((until - since) / max(min(2 * pause, _LONGEST_SLOT), (until - since) / _MOST_SLOTS, MICROSECOND)) or 1
    first, width = (since - EPOCH) // MICROSECOND, (until - since) // MICROSECOND // slots
    values = {"section": section.id, "first": first, "width": width, "last": first + (slots - 1) * width}
    return db.execute(_WATCHED, values).scalar_one() / slots
