"""Trainings as users ask for them. `worker` carries them out."""

from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app import clips, lookup
from app.db.base import now
from app.db.tables import Clip, Machine, MachineType, Model, Section, Training, TrainingKind, Worker
from app.errors import Conflict
from app.service import Service
from models.recipes import Choice
from models.section import check_trainable

# Refits take seconds, so they do not wait behind hours of training.
QUEUES: dict[TrainingKind, str] = {"train": "trainings", "refit": "refits"}
WORKER_SILENCE = timedelta(seconds=20)


def start(service: Service, type_name: str, choice: Choice) -> Training:
    choice.recipe()
    with service.db.write() as db:
        machine_type = lookup.machine_type(db, type_name)
        check_trainable(type_name, normal_clips(db, machine_type).values())
        training = _queue(db, machine_type, kind="train", recipe=choice.name, settings=choice.settings)
    return announce(service, training)


def refit(service: Service, type_name: str) -> Training:
    """Bring the serving model up to date with the clips, keeping its extractor."""
    with service.db.write() as db:
        machine_type = lookup.machine_type(db, type_name)
        if machine_type.model_id is None:
            raise Conflict(f"{type_name!r} has no model to refit. Train it first.")
        training = _queue(db, machine_type, kind="refit", recipe=lookup.by_id(db, Model, machine_type.model_id).recipe)
    return announce(service, training)


def promote(service: Service, model_id: int) -> Training:
    """Serve a model's extractor. Sections that have changed since are refitted, so no baseline goes back in time."""
    with service.db.write() as db:
        model = lookup.by_id(db, Model, model_id)
        training = _queue(db, model.type, kind="refit", recipe=model.recipe, from_model_id=model.id)
    return announce(service, training)


def _queue(db: Session, machine_type: MachineType, **facts: object) -> Training:
    db.add(training := Training(type=machine_type, touched_at=now(), **facts))
    return training


def announce(service: Service, training: Training) -> Training:
    service.broker.send(QUEUES[training.kind], training.id)
    return training


def cancel(service: Service, training_id: int) -> Training:
    with service.db.write() as db:
        training = lookup.by_id(db, Training, training_id)
        if training.finished_at:
            raise Conflict(f"Training {training_id} has already ended ({training.state}). There is nothing to cancel.")
        training.state, training.finished_at, training.stage = "cancelled", now(), None
    return training


def remove(service: Service, training_id: int) -> None:
    """Forget a training, and stop it if it runs. Its model stays."""
    with service.db.write() as db:
        db.delete(lookup.by_id(db, Training, training_id))


def normal_clips(db: Session, machine_type: MachineType) -> dict[int, int]:
    """How many each section has to train on."""
    query = select(Clip.section_id, func.count()).join(Clip.section).join(Section.machine)
    query = query.where(Machine.type_id == machine_type.id, clips.for_learning(), Clip.label == "normal")
    return dict(db.execute(query.group_by(Clip.section_id)).all())


def live_workers(db: Session) -> list[Worker]:
    return list(db.scalars(select(Worker).where(Worker.seen_at > now() - WORKER_SILENCE).order_by(Worker.name)))
