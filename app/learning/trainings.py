"""Trainings as users ask for them. `worker` carries them out."""

import logging
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from app.archive import clips
from app.db import lookup
from app.db.base import now
from app.db.tables.admin import Worker
from app.db.tables.learning import Model, Training, TrainingKind, TrainingState
from app.db.tables.plant import Clip, Machine, MachineType, Section
from app.errors import Conflict
from app.learning import versions
from app.service import Service
from models.errors import Refusal
from models.recipes import Choice
from models.sound.recordings import pieces
from models.training.preflight import Census, check_trainable

# Refits take seconds, so they do not wait behind hours of training.
QUEUES: dict[TrainingKind, str] = {"train": "trainings", "refit": "refits"}
WORKER_SILENCE = timedelta(seconds=20)
_DEFERRED = "waiting for more clips"  # a stage
_LONGEST_DEFERRAL = timedelta(minutes=10)

log = logging.getLogger(__name__)


def start(service: Service, type_name: str, choice: Choice, serve: bool) -> Training:
    with service.db.write() as db:
        return queue_training(db, lookup.machine_type(db, type_name), choice, trial=not serve)


def refit(service: Service, type_name: str) -> Training:
    """Bring the serving model up to date with the clips, keeping its extractor."""
    with service.db.write() as db:
        return queue_refit(db, lookup.machine_type(db, type_name))


def promote(service: Service, model_id: int, force: bool) -> Training:
    """Serve a model's extractor. Sections that have changed since are refitted, so no baseline goes back in time."""
    with service.db.write() as db:
        if not force and (unwatched := versions.left_unwatched(db, lookup.by_id(db, Model, model_id))):
            raise Conflict(
                f"This version cannot watch {', '.join(unwatched)}: it was trained without them. Train again instead. "
                "To promote it all the same, add `force=true`.",
                unwatched=unwatched,
            )
        return queue_promotion(db, model_id)


def catch_up(db: Session, machine_type: MachineType, final: bool) -> None:
    """A type with no model gets a quick one meanwhile, and the default at the end. What an admin chose stays."""
    chosen = (Training.kind == "train") | Training.from_model_id.is_not(None)
    made = select(Training).filter_by(type=machine_type, trial=False).where(chosen)
    last = db.scalar(made.where(Training.state.not_in(["failed", "cancelled"])).order_by(Training.id.desc()).limit(1))
    refit_if_trained(db, machine_type)
    with suppress(Refusal):  # too few clips: the section goes on saying that it has no model
        if (last and last.stand_in and final) or not (last or machine_type.model_id):
            queue_training(db, machine_type, Choice() if final else Choice("spectral"), stand_in=not final)


def refit_if_trained(db: Session, machine_type: MachineType) -> None:
    if machine_type.model_id:
        queue_refit(db, machine_type)


def refit_after_pause(db: Session, machine_type: MachineType) -> None:
    """Once no clip has come for some seconds, so that an import makes one model.

    No message is sent. An idle worker finds a queued training that has not been touched for that long.
    """
    if machine_type.model_id:
        training = _waiting_refit(db, machine_type)
        if training.stage == _DEFERRED and now() - training.created_at < _LONGEST_DEFERRAL:
            training.touched_at = now()


def queue_refit(db: Session, machine_type: MachineType) -> Training:
    if (training := _waiting_refit(db, machine_type)).stage == _DEFERRED:
        announce(db, training)
    return training


def _waiting_refit(db: Session, machine_type: MachineType) -> Training:
    """A type has one at most. A new one is deferred until it is announced."""
    if machine_type.model_id is None:
        raise Conflict(f"{machine_type.name!r} has no model to refit. Train it first.")
    waiting = select(Training).filter_by(type=machine_type, kind="refit", state="queued", from_model_id=None)
    if not (training := db.scalar(waiting)):
        recipe = lookup.by_id(db, Model, machine_type.model_id).recipe
        db.add(training := Training(type=machine_type, kind="refit", recipe=recipe, stage=_DEFERRED, touched_at=now()))
        db.flush()
    return training


def queue_training(db: Session, machine_type: MachineType, choice: Choice, **facts: object) -> Training:
    check_trainable(choice, machine_type.name, census(db))
    return _queue(db, machine_type, kind="train", recipe=choice.name, settings=choice.settings, **facts)


def queue_promotion(db: Session, model_id: int, **facts: object) -> Training:
    model = lookup.by_id(db, Model, model_id)
    serving = versions.serving(db, model.type)
    facts["rolls_back"] = serving is not None and model.number < serving.number
    return _queue(db, model.type, kind="refit", recipe=model.recipe, from_model_id=model.id, **facts)


def _queue(db: Session, machine_type: MachineType, **facts: object) -> Training:
    db.add(training := Training(type=machine_type, **facts))
    announce(db, training)
    return training


def announce(db: Session, training: Training) -> None:
    """Tell the workers, once the transaction has been committed."""
    training.touched_at, training.stage = now(), None
    db.flush()
    db.info.setdefault("messages", []).append((QUEUES[training.kind], training.id))


def cancel(service: Service, training_id: int) -> Training:
    with service.db.write() as db:
        training = lookup.by_id(db, Training, training_id)
        if training.finished_at:
            raise Conflict(f"Training {training_id} has already ended ({training.state}). There is nothing to cancel.")
        finish(training, "cancelled")
    return training


def finish(training: Training, state: TrainingState, error: str | None = None) -> None:
    training.state, training.error, training.finished_at, training.stage = state, error, now(), None
    if state == "succeeded":
        training.progress = 1.0
    log.info("Training %d of %r: %s. %s", training.id, training.type.name, state, error or "")


def census(db: Session, *among: ColumnElement[bool]) -> Census:
    query = select(MachineType.name, Clip.section_id, Clip.seconds, func.count()).select_from(Clip).join(Clip.section)
    query = query.join(Section.machine).join(Machine.type).where(clips.for_learning(), Clip.label == "normal", *among)
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for name, section, seconds, count in db.execute(query.group_by(MachineType.name, Clip.section_id, Clip.seconds)):
        counts[name][section] += count * pieces(seconds)
    return {name: list(sections.values()) for name, sections in counts.items()}


def live_workers(db: Session) -> list[Worker]:
    return list(db.scalars(select(Worker).where(Worker.seen_at > now() - WORKER_SILENCE).order_by(Worker.name)))
