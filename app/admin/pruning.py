"""Bounds the rows that every refit and every event leave behind."""

from datetime import timedelta

from sqlalchemy import String, cast, delete, exists, func, select, update
from sqlalchemy.orm import Session

from app.db.base import now
from app.db.tables.learning import Model, Training
from app.db.tables.monitoring import Alarm
from app.db.tables.notify import Delivery
from app.db.tables.plant import MachineType
from app.infra.leases import Lease
from app.service import Service

_INTERVAL = timedelta(minutes=5)
_DELIVERIES_KEPT = timedelta(days=30)
# Of a type's superseded refits: the newest keep their figures, and older ones only tell a score's version.
_WHOLE, _KEPT = 10, 200
_TRAININGS_KEPT = 100  # of a type's refits
_AT_ONCE = 200  # manifests


def prune(service: Service) -> None:
    if not Lease(service.db, "prune", _INTERVAL).acquire():
        return
    with service.db.write() as db:
        _deliveries(db)
    unfinished = exists().where(Training.type_id == MachineType.id, Training.finished_at.is_(None))
    idle = select(MachineType.id).where(~unfinished)  # a promotion may be about to read any model
    refitted = select(Training.type_id).filter_by(kind="refit").union(select(Model.type_id).filter_by(pruned=True))
    with service.db.read() as db:
        type_ids = db.scalars(refitted).all()
    for type_id in type_ids:
        with service.db.write() as db:
            if db.scalar(idle.filter_by(id=type_id)):
                _models(db, type_id)
                _trainings(db, type_id)


def _deliveries(db: Session) -> None:
    """Those of a sounding alarm say who must be told of its end."""
    sounding = select("alarm:" + cast(Alarm.id, String)).where(Alarm.ended_at.is_(None))
    old = Delivery.state.in_(["delivered", "failed"]) & (Delivery.due_at < now() - _DELIVERIES_KEPT)
    db.execute(delete(Delivery).where(old, Delivery.subject.not_in(sounding)))


def _models(db: Session, type_id: int) -> None:
    """A version is known by its first model, and shown by its last."""
    ends = (select(end(Model.id)).filter_by(type_id=type_id).group_by(Model.number) for end in (func.min, func.max))
    superseded = select(Model.id).filter_by(type_id=type_id, pruned=True).order_by(Model.id.desc())
    superseded = superseded.where(*(Model.id.not_in(end.correlate(None)) for end in ends)).correlate(None)
    db.execute(delete(Model).where(Model.id.in_(superseded.offset(_KEPT))))
    whole = Model.id.in_(superseded.offset(_WHOLE)) & (Model.manifest["sections"].as_string() != "{}")
    for id, manifest in db.execute(select(Model.id, Model.manifest).where(whole).limit(_AT_ONCE)).all():
        db.execute(update(Model).filter_by(id=id).values(manifest=manifest | {"sections": {}, "skipped": {}}))


def _trainings(db: Session, type_id: int) -> None:
    refits = select(Training.id).filter_by(type_id=type_id, kind="refit", from_model_id=None, study_id=None)
    older = refits.order_by(Training.id.desc()).offset(_TRAININGS_KEPT).correlate(None)
    db.execute(delete(Training).where(Training.id.in_(older)))
