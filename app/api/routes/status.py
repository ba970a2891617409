import threading
from contextlib import suppress
from datetime import datetime

from cachetools import TTLCache, cached
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from app.api import problems
from app.api.access import ADMIN, READ, Reader, Stethos
from app.api.fields import In, Out
from app.api.routing import new_router
from app.archive import retention
from app.db import OUTAGES, Database
from app.db.base import now
from app.db.tables.learning import Training
from app.db.tables.monitoring import Alarm
from app.db.tables.notify import Delivery, Hook
from app.errors import Unavailable
from app.learning import trainings
from app.service import Service

_READY_WITHIN = 5.0  # seconds

router = new_router("Status")
probes = APIRouter(tags=["Status"])


class WorkerOut(Out):
    name: str
    queue: str
    seen_at: datetime


class Retention(In):
    retention_days: float | None = Field(
        gt=0, le=36_500, description="Routine audio older than this is deleted; null keeps everything"
    )


class StorageOut(Retention):
    kind: str
    audio_bytes: int = Field(description="Measured at least every hour")
    bytes_per_day: int
    free_bytes: int | None
    days_left: float | None = Field(description="Until the reserve is reached; null if it never is, or is not known")
    keeps_routine_audio: bool = Field(description="False once the reserve is reached")
    fault: str | None = Field(description="What is wrong with storage or the database's disk, and the remedy")


class StatusOut(BaseModel):
    version: str
    time: datetime
    workers: list[WorkerOut]
    queued: int = Field(description="Trainings that wait")
    open_alarms: int
    undelivered: int = Field(description="Notifications that wait")
    failing_recipients: int = Field(description="Recipients whose last notification did not get through")
    providers: list[str] = Field(description="What ONNX Runtime runs this process's loaded networks on")
    storage: StorageOut


def _count(db: Session, condition: ColumnElement[bool]) -> int:
    return db.scalar(select(func.count()).where(condition)) or 0


def _storage(service: Service, db: Session) -> StorageOut:
    site = retention.site(db)
    return StorageOut(
        kind=type(service.storage).__name__.lower(),
        retention_days=site.retention_days,
        audio_bytes=site.stored_bytes,
        bytes_per_day=site.bytes_per_day,
        free_bytes=service.storage.free_bytes(),
        days_left=retention.days_left(service, site),
        keeps_routine_audio=retention.has_room(service, routine=True),
        fault=problems.DISK_FULL if service.db.disk_reserve.disk_is_full() else site.storage_fault,
    )


@probes.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@probes.get("/readyz")
def readyz(service: Stethos) -> dict[str, str]:
    """The database answers too, and can be written to."""
    service.db.row(select(Training.id).limit(1))
    if service.db.disk_reserve.disk_is_full():
        raise Unavailable(problems.DISK_FULL)
    if not _is_writable(service.db):
        raise Unavailable("The database is held up by a process that does not go on. Try again shortly.")
    return {"status": "ok"}


@cached(TTLCache(1, ttl=1), condition=threading.Condition())  # anybody may ask, and must not crowd the writers out
def _is_writable(database: Database) -> bool:
    with suppress(*OUTAGES), database.write(timeout=_READY_WITHIN):
        return True
    return False


@router.get("/status", dependencies=READ)
def get_status(request: Request, service: Stethos, db: Reader) -> StatusOut:
    return StatusOut(
        version=request.app.version,
        time=now(),
        workers=[WorkerOut.model_validate(worker) for worker in trainings.live_workers(db)],
        queued=_count(db, Training.state == "queued"),
        open_alarms=_count(db, Alarm.resolved_at.is_(None)),
        undelivered=_count(db, Delivery.state == "pending"),
        failing_recipients=_count(db, Hook.error.is_not(None)),
        providers=service.artifacts.providers(),
        storage=_storage(service, db),
    )


@router.put("/admin/retention", dependencies=ADMIN)
def set_retention(service: Stethos, db: Reader, body: Retention) -> StorageOut:
    """Labelled, test and alarm clips keep their audio, and every score stays."""
    retention.set_retention(service, body.retention_days)
    return _storage(service, db)
