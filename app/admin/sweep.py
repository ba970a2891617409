"""Deletes the files that no row names: kills, outages, ended trainings and deleted models leave them."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import delete, exists, func, insert, select, update
from sqlalchemy.orm import Session

from app.db.base import now
from app.db.tables.admin import Orphan, Site
from app.db.tables.learning import Model, Training
from app.db.tables.plant import Clip
from app.errors import Unavailable
from app.infra.leases import Lease
from app.infra.orphans import ARTIFACTS_HELD, MODELS_SWEEP
from app.learning import refits, versions
from app.service import Service

_AT_ONCE = 500  # files
_REST = 100  # times as long as the CPU time of a sweep, which lists every file
_REMEMBERED = timedelta(days=7)  # the longest stall after which an upload still learns that its file is gone
# Storage may be a folder that also holds somebody's own files. Names with a dot are unfinished writes.
_OURS = {
    "audio": re.compile(r"audio/\d+/[\d-]{10}/\.?[0-9a-f]{32}"),
    "models": re.compile(r"models/([0-9a-f]{64}|\.[0-9a-f]{32})"),
    "checkpoints": re.compile(r"checkpoints/\d+/.+"),
}

log = logging.getLogger(__name__)


def sweep_models(service: Service) -> None:
    _if_due(service, MODELS_SWEEP, _Sweep.checkpoints, _Sweep.artifacts)


def sweep_audio(service: Service) -> None:
    _if_due(service, "sweep/audio", _Sweep.audio)


def _if_due(service: Service, name: str, *steps: Callable[["_Sweep"], None]) -> None:
    """One process does it for all, and keeps the lease until the next sweep is due."""
    lease = Lease(service.db, name, timedelta(seconds=service.settings.lease_seconds / 2))
    if not lease.acquire():
        return
    started, fault = time.thread_time(), None
    try:
        service.ownership.require(alone=True)
        sweep = _Sweep(service, service.db.row(select(Site.created_at)).created_at, lease)
        for step in steps:
            step(sweep)
    except Unavailable as outage:
        fault = str(outage)
    replace(lease, duration=max(lease.duration, timedelta(seconds=_REST * (time.thread_time() - started)))).renew()
    if fault != service.db.row(select(Site.storage_fault)).storage_fault:
        log.warning(fault or "Storage is in order again.")
        service.db.change(update(Site).values(storage_fault=fault))


@dataclass
class _Sweep:
    service: Service
    installed_at: datetime
    lease: Lease

    def checkpoints(self) -> None:
        for keys in self._files("checkpoints"):
            with self.service.db.read() as db:
                unfinished = set(db.scalars(select(Training.id).filter_by(finished_at=None)))
            self._delete([key for key in keys if int(key.split("/")[1]) not in unfinished])

    def artifacts(self) -> None:
        """Only between trainings, and after an upgrade's refits: no row names their artifacts until they end."""
        with self.service.db.read() as db:
            if not (before := _idle_marker(db)) or refits.outdated(self.service):
                return
            named = {f"models/{digest}" for digest in versions.named_artifacts(db)}
        for keys in self._files("models"):
            if not (orphans := set(keys) - named):
                continue
            with self.service.db.write() as db:
                if _idle_marker(db) != before:
                    return
                deadline = now() + ARTIFACTS_HELD / 2
                _record(db, orphans)
            if now() < deadline:
                self._delete(list(orphans))
            self.service.db.change(delete(Orphan).where(Orphan.key.in_(orphans)))

    def audio(self) -> None:
        age = timedelta(seconds=self.service.settings.lease_seconds)  # an upload's row follows its file
        for keys in self._files("audio", age):
            with self.service.db.read() as db:
                orphans = _unnamed(db, set(keys))
            if orphans:
                with self.service.db.disk_reserve.lent(), self.service.db.write() as db:
                    _record(db, orphans := _unnamed(db, orphans))
                self._delete(list(orphans))

    def _files(self, prefix: str, age: timedelta | None = None) -> Iterator[list[str]]:
        """In batches. Files from before this database are not its to judge."""
        batch: list[str] = []
        for key, written_at in self.service.storage.list(prefix):
            if _OURS[prefix].fullmatch(key) and written_at >= self.installed_at.replace(microsecond=0):
                batch += [key] if age is None or now() - written_at > age else []
            if len(batch) == _AT_ONCE:
                yield batch
                batch = []
                self.lease.renew()
        if batch:
            yield batch

    def _delete(self, keys: list[str]) -> None:
        if keys:
            self.service.storage.delete(*keys)
            log.info("Deleted %d files that no row names, such as %s.", len(keys), keys[0])


def _idle_marker(db: Session) -> tuple[object, ...] | None:
    """None while a training is under way. Otherwise a value that changes whenever artifacts may have been added."""
    under_way = exists().where(Training.state.in_(["queued", "running"]), Training.attempt > 0)
    latest = (select(func.max(column)).scalar_subquery() for column in (Model.id, Training.started_at))
    busy, *marks = db.execute(select(under_way, *latest)).one()
    return None if busy else tuple(marks)


def _unnamed(db: Session, keys: set[str]) -> set[str]:
    return keys.difference(db.scalars(select(Clip.audio).where(Clip.audio.in_(keys))))


def _record(db: Session, keys: set[str]) -> None:
    db.execute(delete(Orphan).where(Orphan.key.in_(keys) | (Orphan.created_at < now() - _REMEMBERED)))
    if keys:
        db.execute(insert(Orphan), [{"key": key} for key in keys])
