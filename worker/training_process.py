"""The child process that makes one model. It loads its libraries, then reads from its input which one."""

import json
import logging
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import Any

from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session, configure_mappers

from app import logs
from app.db import OUTAGES, lookup
from app.db.tables.learning import Model, Study, Training
from app.db.tables.plant import MachineType
from app.errors import NotFound, Unavailable
from app.infra.processes import stop_with_parent
from app.learning import rates, refits, studies, versions
from app.learning.trainings import census, finish, queue_refit
from app.plant import baselines
from app.service import Service
from app.settings import Settings
from models.errors import Refusal
from models.evaluation.validation import measure
from models.progress import Progress
from models.recipes import Choice
from models.scoring.manifest import Manifest
from models.training.pipeline import train
from models.training.refit import Job
from worker.leases import Lost, TrainingLease, died, requeue

_REPORT_EVERY = 0.5  # seconds
_LOSS_POINTS = 200
_FITTING = ("scipy.linalg", "scipy.sparse.csgraph")  # SciPy would load them on first use

log = logging.getLogger("worker.training_process")


def _base_id(training: Training) -> int | None:
    """The model whose extractor it keeps: a promotion's own, or for a refit the serving one."""
    return (training.from_model_id or training.type.model_id) if training.kind == "refit" else None


def _inputs(db: Session, training: Training) -> object:
    """Changes when a refit serves, which may have had newer clips; or, before there can be one, when clips come."""
    return training.type.model_id or census(db, MachineType.id == training.type_id)


def _store(db: Session, training: Training, manifest: Manifest, base: Model | None, before: object) -> Model:
    """As the training's model, which serves unless it is a trial. `before` are the `_inputs` that it was made from."""
    overtaken, replaced = _inputs(db, training) != before, versions.serving(db, training.type)
    model = versions.publish(db, training.type, manifest, base, serve=not training.trial)
    training.model_id = model.id
    if not training.trial:
        baselines.model_replaced(db, replaced, model)
        if overtaken or rates.pending(db, manifest):
            queue_refit(db, training.type)
    return model


@dataclass
class Attempt:
    service: Service
    lease: TrainingLease
    reported: float = 0.0
    losses: list[tuple[float, float]] = field(default_factory=list)

    def run(self) -> None:
        """Train or load an extractor, fit the sections to today's clips, measure a study's trial, and publish."""
        with self.lease.held() as (db, training):
            base_id = _base_id(training)
            base = Manifest.load(lookup.by_id(db, Model, base_id).manifest) if base_id else None
        self.losses = list(training.losses)
        study_id = training.study_id if training.trial else None
        progress, fitted_at = Progress(self._report), 0.6 if study_id else 1.0
        trained_at = 0.0 if base else 0.99 * fitted_at

        manifest = base or self._train(training, progress.share(0, trained_at))

        # After a training too: clips that came meanwhile belong in the baseline.
        with self.lease.held() as (db, training):
            before = _inputs(db, training)
        job = refits.job(self.service, training.type, progress.share(trained_at, fitted_at), all_types=bool(study_id))
        # If a refit failed for want of clips, the old fits would serve on, with clips that are gone or were faults.
        manifest = refits.refitted(self.service, job, manifest, may_be_empty=bool(base) and not training.from_model_id)

        measuring = replace(job, progress=progress.share(fitted_at, 1))
        figures = self._measure(study_id, measuring, manifest) if study_id else None

        self._publish(manifest, figures, base_id, before)

    def _train(self, training: Training, progress: Progress) -> Manifest:
        with self.service.db.read() as db:
            before = _inputs(db, training)
        job = refits.job(self.service, training.type, progress, all_types=True, training_id=training.id)
        # A recipe with one network for all types trains it once: the other types find it among their checkpoints.
        peers = Model.id.in_(select(MachineType.model_id)) & (Model.type_id != training.type_id)
        with self.service.db.read() as db:
            for document in db.scalars(select(Model.manifest).where(peers, Model.recipe == training.recipe)):
                if extractor := Manifest.load(document).extractor:
                    job.checkpoints[extractor.identity] = extractor.model_dump_json().encode()
        interim = None if training.trial or training.type.model_id else partial(self._serve_meanwhile, before)
        return train(job, Choice(training.recipe, training.settings), interim)

    def _serve_meanwhile(self, before: object, manifest: Manifest) -> None:
        """A type's first model need not wait for its network. The whole one then joins the same version."""
        rates.apply(self.service, manifest)
        with self.lease.held() as (db, training):
            if not training.type.model_id:
                _store(db, training, manifest, None, before).automatic = True

    def _measure(self, study_id: int, job: Job, manifest: Manifest) -> dict[str, Any]:
        with self.service.db.read() as db:
            study = lookup.by_id(db, Study, study_id)
            validation = studies.validation(self.service, db, study)
        return measure(job, manifest, study.machine_types, validation, study.basis)

    def _publish(self, manifest: Manifest, figures: dict[str, Any] | None, base_id: int | None, before: object) -> None:
        with self.lease.held() as (db, training):
            if _base_id(training) != base_id:  # publishing would undo a newer model
                requeue(training)
                return
            base = db.get(Model, family) if (family := base_id or training.model_id) else None
            if training.kind == "train" and manifest.is_at_chance and (serving := versions.serving(db, training.type)):
                training.trial |= not Manifest.load(serving.manifest).is_at_chance  # then only a promotion serves it
            model = _store(db, training, manifest, base, before)
            model.automatic = model.automatic if base_id else training.stand_in
            training.figures = figures
            finish(training, "succeeded")

    def _report(self, done: float, stage: str, loss: float | None) -> None:
        if time.monotonic() - self.reported < _REPORT_EVERY:
            return
        self.reported = time.monotonic()
        if loss is not None and (not self.losses or done - self.losses[-1][0] > 1 / _LOSS_POINTS):
            self.losses.append((round(done, 4), round(loss, 5)))
        with suppress(*OUTAGES):
            self.lease.renew(progress=done, stage=stage, losses=self.losses)


def main() -> None:
    service = Service.open(Settings.load())
    logs.configure(service.settings)
    configure_mappers()
    for module in _FITTING:
        import_module(module)
    if not (order := sys.stdin.readline()):
        return
    training_id, attempt, tempfile.tempdir = json.loads(order)
    stop_with_parent()
    lease = TrainingLease(service, training_id, attempt)
    with suppress(Lost):
        try:
            Attempt(service, lease).run()
        except Lost:
            raise
        except Exception as error:
            with lease.held() as (_, training):
                _give_up(training, error)


def _give_up(training: Training, error: Exception) -> None:
    if isinstance(error, NotFound | Unavailable):  # a clip deleted meanwhile, or an outage
        died(training, str(error))
    elif isinstance(error, OperationalError):
        died(training, "The database was out of reach.")
    elif isinstance(error, Refusal):
        finish(training, "failed", str(error))
    else:
        log.error("Training %d failed", training.id, exc_info=error)
        cause = f"{type(error).__name__}: {str(error)[:300]}"
        finish(training, "failed", f"Unexpected failure ({cause}). The worker's log has the details.")


if __name__ == "__main__":
    main()
