"""Room for audio: how long it will last, and what may be deleted to make more."""

from datetime import timedelta

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from app.archive.clips import delete_audio
from app.db.base import now
from app.db.tables.admin import Site
from app.db.tables.monitoring import Alarm, Decision, Score, its_scores
from app.db.tables.plant import Clip
from app.notify import events
from app.service import Service

_WARN_DAYS, _CALM_DAYS = 14, 21
_AT_ONCE = 500
_UNLABELLED = Clip.audio.is_not(None) & Clip.label.is_(None)  # an index holds just these


def site(db: Session) -> Site:
    return db.get_one(Site, 1)


def has_room(service: Service, routine: bool = False) -> bool:
    """Routine clips leave the reserve alone, so that faults and the database have room in it."""
    free = service.storage.free_bytes()
    return free is None or free > (service.settings.reserve_mb << 20) * (1 if routine else 0.5)


def days_left(service: Service, row: Site) -> float | None:
    """Until the reserve is reached. None if it never is, or if that cannot be known."""
    free = service.storage.free_bytes()
    if free is None:
        return None
    if (room := free - (service.settings.reserve_mb << 20)) <= 0:
        return 0.0
    levels_off = row.retention_days and row.retention_days * row.bytes_per_day < room + row.stored_bytes
    return None if levels_off or not row.bytes_per_day else room / row.bytes_per_day


def set_retention(service: Service, days: float | None) -> None:
    with service.db.write() as db:
        row = site(db)
        row.retention_days, row.retained_to, row.checked_at = days, 0, None


def check(service: Service) -> None:
    """Measure the use of storage now and then, and say early if it runs out."""
    with service.db.read() as db:
        # The sums read every clip's row, so a larger installation takes them more rarely.
        pause = timedelta(seconds=min(3_600, 10 + (db.scalar(select(func.max(Clip.id))) or 0) / 1_000))
        if (checked := site(db).checked_at) and now() - checked < pause:
            return
        stored = db.scalar(select(func.sum(Clip.bytes)).where(Clip.audio.is_not(None))) or 0
        routine = Clip.label.is_(None) | Clip.presumed  # an import is no rate
        since = now() - timedelta(days=1)
        first, taken = db.execute(
            select(func.min(Clip.created_at), func.sum(Clip.bytes)).where(routine, Clip.created_at > since)
        ).one()
    with service.db.write() as db:
        row = site(db)
        if not _overdue(db, row):
            row.retained_to = 0  # go round again: clips that were passed may have lost their label or their alarm
        row.checked_at, row.stored_bytes = now(), int(stored)
        row.bytes_per_day = round(int(taken) / max((now() - first) / timedelta(days=1), 0.25)) if taken else 0
        days = days_left(service, row)
        if row.disk_low != (low := days is not None and days < (_CALM_DAYS if row.disk_low else _WARN_DAYS)):
            row.disk_low = low
            when = f"full in {days:.0f} days" if days and days > 1.5 else "nearly full"
            text = f"The disk is {when}. Add space, or set a retention." if low else "The disk has room again."
            events.emit(db, f"disk_low.{'started' if low else 'ended'}", text, days_left=days)


def retain(service: Service) -> None:
    """Delete routine audio that is past the retention. Labelled, test and alarm clips stay, and so does every score."""
    with service.db.read() as db:
        if not (old := _overdue(db, row := site(db))):
            return
    in_alarm = exists().where(Score.clip_id == Clip.id, its_scores(Alarm))
    # The clips that a new baseline let go are as old as that decision, or a mistaken one could not be undone.
    recent = (Decision.kind == "baseline") & (Decision.created_at > now() - timedelta(days=row.retention_days or 0))
    undoable = Clip.provisional & exists().where(Decision.section_id == Clip.section_id, recent)
    routine = select(Clip).where(Clip.id.in_(old), _UNLABELLED, ~Clip.test, ~in_alarm, ~undoable)
    with service.db.disk_reserve.lent(), service.db.write() as db:
        if ((current := site(db)).retention_days, current.retained_to) != (row.retention_days, row.retained_to):
            return
        clips = db.scalars(routine).all()
        keys = [clip.audio for clip in clips if clip.audio]
        for clip in clips:
            clip.audio = None
        current.retained_to = max(old)
    delete_audio(service, *keys)


def _overdue(db: Session, row: Site) -> list[int]:
    """The next unlabelled clips that have their audio, and are past the retention."""
    if not row.retention_days:
        return []
    following = select(Clip.id, Clip.created_at).where(Clip.id > row.retained_to, _UNLABELLED).order_by(Clip.id)
    limit = now() - timedelta(days=row.retention_days)
    return [id for id, created_at in db.execute(following.limit(_AT_ONCE)) if created_at < limit]
