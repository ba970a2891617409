import asyncio
from datetime import datetime

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from app.api.access import ADMIN, READ, Reader, Stethos
from app.api.fields import In, Out
from app.api.routing import new_router
from app.archive import retention
from app.db.base import now
from app.db.disk_reserve import DISK_FULL
from app.db.tables.learning import Training
from app.db.tables.monitoring import Alarm
from app.db.tables.notify import Delivery, Hook
from app.errors import Unavailable
from app.learning import trainings
from app.outputs import mqtt
from app.service import Service

router = new_router("Status")
probes = APIRouter(tags=["Status"])


class WorkerOut(Out):
    name: str
    queue: str
    seen_at: datetime


class Retention(In):
    retention_days: float | None = Field(
        gt=0, le=36_500, description="Routine audio that was recorded longer ago is deleted; null keeps everything"
    )


class StorageOut(Retention):
    kind: str
    audio_bytes: int = Field(description="Measured at least every hour")
    bytes_per_day: int
    free_bytes: int | None
    days_left: float | None = Field(description="Until the reserve is reached; null if it never is, or is not known")
    keeps_routine_audio: bool = Field(description="False once the reserve is reached")
    fault: str | None = Field(description="What is wrong with storage or the database's disk, and the remedy")


class Notice(BaseModel):
    text: str
    page: str = Field(description="Of the dashboard")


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
    outage: str | None = Field(description="Why no clips can be taken")
    notices: list[Notice] = Field(description="An outage, and a broker or a heartbeat that fails")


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
        fault=DISK_FULL if service.db.disk_reserve.disk_is_full() else site.storage_fault,
    )


def _notices(service: Service, db: Session) -> list[Notice]:
    site, link = retention.site(db), mqtt.link(db)
    no_states = link.error and mqtt.address(service, link) and f"No states are published over MQTT. {link.error}"
    no_heartbeat = site.heartbeat_error and f"The heartbeat does not get through. {site.heartbeat_error}"
    found = {"#/settings": site.outage, "#/settings/mqtt": no_states, "#/settings/notifications": no_heartbeat}
    return [Notice(text=text, page=page) for page, text in found.items() if text]


@probes.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@probes.get("/readyz")
async def readyz(service: Stethos) -> dict[str, str]:
    """The database and the storage answer too, and can be written to."""
    if faults := await asyncio.to_thread(service.health.faults):  # the usual threads may all be waiting for a store
        raise Unavailable(" ".join(faults.values()))
    return {"status": "ok"}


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
        outage=retention.site(db).outage,
        notices=_notices(service, db),
    )


@router.put("/admin/retention", dependencies=ADMIN)
def set_retention(service: Stethos, db: Reader, body: Retention) -> StorageOut:
    """Labelled clips, test clips and the flagged clips of alarms keep their audio, and every score stays."""
    retention.set_retention(service, body.retention_days)
    return _storage(service, db)
