from datetime import datetime

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field
from sqlalchemy import func, select

from app import trainings
from app.api.access import READ, Reader, Stethos
from app.api.fields import Out
from app.api.routing import new_router
from app.db.base import now
from app.db.tables import Training

router = new_router("Status")
probes = APIRouter(tags=["Status"])


class WorkerOut(Out):
    name: str
    queue: str
    seen_at: datetime


class StatusOut(BaseModel):
    version: str
    time: datetime
    workers: list[WorkerOut]
    queued: int = Field(description="Trainings that wait")
    providers: list[str] = Field(description="What ONNX Runtime runs this process's loaded networks on")


@probes.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@probes.get("/readyz")
def readyz(db: Reader) -> dict[str, str]:
    """The database answers too."""
    db.execute(select(Training.id).limit(1))
    return {"status": "ok"}


@router.get("/status", dependencies=READ)
def get_status(request: Request, service: Stethos, db: Reader) -> StatusOut:
    return StatusOut(
        version=request.app.version,
        time=now(),
        workers=[WorkerOut.model_validate(worker) for worker in trainings.live_workers(db)],
        queued=db.scalar(select(func.count()).where(Training.state == "queued")) or 0,
        providers=service.parts.providers(),
    )
