"""Room for audio: how long it will last, and what may be deleted to make more."""

import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import ColumnElement, exists, func, select, update
from sqlalchemy.orm import Session

from app.archive.clips import delete_audio
from app.db.base import now
from app.db.tables.admin import Site
from app.db.tables.monitoring import Alarm, Decision, Score, its_scores
from app.db.tables.plant import Clip
from app.infra import leases
from app.infra.ownership import SharedStorage
from app.notify import events
from app.service import Service
from gateway.plurals import plural

_WARN_DAYS, _CALM_DAYS = 14, 21
_AT_ONCE = 500
_LEASE = "retention"
_PAUSES, _REST = (5, 3_600), 100  # seconds between two passes, and times as long as the last one took
_ALARM_FORMS = timedelta(days=1)  # within which the rest of a backlog comes, and may make an alarm of a flagged clip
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
        row.retention_days, row.checked_at = days, None
        leases.revoke(db, _LEASE)


def check(service: Service) -> None:
    """Measure the use of storage now and then, and say early if it runs out."""
    with service.db.read() as db:
        # The sums read every clip's row, so a larger installation takes them more rarely.
        pause = timedelta(seconds=min(3_600, 10 + (db.scalar(select(func.max(Clip.id))) or 0) / 1_000))
        if (checked := site(db).checked_at) and now() - checked < pause:
            return
        stored = _bytes(db, Clip.audio.is_not(None))
        routine = Clip.label.is_(None) | Clip.presumed  # an import is no rate
        latest = routine & (Clip.created_at > now() - timedelta(days=1))
        first, taken = db.scalar(select(func.min(Clip.created_at)).where(latest)), _bytes(db, latest)
    with service.db.write() as db:
        row = site(db)
        row.checked_at, row.stored_bytes = now(), stored
        row.bytes_per_day = round(taken / max((now() - first) / timedelta(days=1), 0.25)) if first else 0
        days = days_left(service, row)
        if row.disk_low != (low := days is not None and days < (_CALM_DAYS if row.disk_low else _WARN_DAYS)):
            row.disk_low = low
            when = f"full in {plural(round(days), 'day')}" if days and days > 1.5 else "nearly full"
            text = f"The disk is {when}. Add space, or set a retention." if low else "The disk has room again."
            events.emit(db, f"disk_low.{'started' if low else 'ended'}", text, days_left=days)


def _bytes(db: Session, among: ColumnElement[bool]) -> int:
    """A recording of several channels is stored once, however many sections have it."""
    shared = select(func.max(Clip.bytes).label("bytes")).where(among, Clip.channels > 1).group_by(Clip.digest)
    sums = select(func.sum(Clip.bytes)).where(among, Clip.channels <= 1), select(func.sum(shared.subquery().c.bytes))
    return sum(int(db.scalar(query) or 0) for query in sums)


def retain(service: Service) -> None:
    """Delete routine audio that is past the retention. One process does it for all, and then rests."""
    lease = leases.Lease(service.db, _LEASE, timedelta(seconds=_PAUSES[0]))
    with service.db.read() as db:
        if not (days := site(db).retention_days) or leases.is_held(db, _LEASE):
            return
    with service.db.disk_reserve.lent():
        if not lease.acquire():
            return
    started, after = time.monotonic(), 0
    with suppress(SharedStorage):  # the sweep shows it
        while (after := _delete_some(service, days, after)) and lease.renew():
            pass
    rest = min(max(_REST * (time.monotonic() - started), _PAUSES[0]), _PAUSES[1])
    replace(lease, duration=timedelta(seconds=rest)).renew()


def _delete_some(service: Service, days: float, after: int) -> int:
    """Gives the last clip whose audio went, or 0."""
    with service.db.read() as db:
        ids = db.scalars(select(Clip.id).where(Clip.id > after, _expired(days)).order_by(Clip.id).limit(_AT_ONCE)).all()
    if not ids:
        return 0
    service.ownership.require()  # or the rows would let go of files that stay
    still = Clip.id.in_(ids) & _expired(days)
    with service.db.disk_reserve.lent(), service.db.write() as db:
        if site(db).retention_days != days:
            return 0
        keys = db.scalars(select(Clip.audio).where(still)).all()
        db.execute(update(Clip).where(still).values(audio=None), execution_options={"synchronize_session": False})
    delete_audio(service, *keys)
    return ids[-1]


def _expired(days: float) -> ColumnElement[bool]:
    """Labelled clips, test clips and the flagged clips of alarms never are. A clip is as old as its recording."""
    limit = now() - timedelta(days=days)
    in_alarm = exists().where(Score.clip_id == Clip.id, its_scores(Alarm))
    undecided = (Clip.created_at > now() - _ALARM_FORMS) & exists().where(Score.clip_id == Clip.id, Score.flagged)
    old = (Clip.created_at < limit) | ((Clip.recorded_at < limit) & ~undecided)
    # The clips that a new baseline let go are as old as that decision, or a mistaken one could not be undone.
    recent = (Decision.kind == "baseline") & (Decision.created_at > limit)
    undoable = Clip.provisional & exists().where(Decision.section_id == Clip.section_id, recent)
    return _UNLABELLED & old & ~Clip.test & ~in_alarm & ~undoable
