"""The child process that makes one model. It loads its libraries, then reads from its input which one."""

import json
import logging
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import configure_mappers

from app import logs
from app.db import OUTAGES, lookup
from app.db.tables.learning import Model, Study, Training
from app.db.tables.plant import MachineType
from app.errors import NotFound, Unavailable
from app.infra.processes import stop_with_parent
from app.learning import rates, refits, studies, versions
from app.learning.trainings import finish, queue_refit
from app.learning.versions import Fitted
from app.service import Service
from app.settings import Settings
from models.errors import Refusal
from models.evaluation.validation import measure
from models.progress import Progress
from models.recipes import Choice
from models.scoring.manifest import Manifest
from models.training.pipeline import train
from models.training.refit import Job
from worker.leases import Lease, Lost, died, requeue

_REPORT_EVERY = 0.5  # seconds
_LOSS_POINTS = 200
_FITTING = ("scipy.linalg", "scipy.sparse.csgraph")  # SciPy would load them on first use

log = logging.getLogger("worker.training_process")


@dataclass
class Attempt:
    service: Service
    lease: Lease
    reported: float = 0.0
    losses: list[tuple[float, float]] = field(default_factory=list)

    def run(self) -> None:
        with self.lease.held() as (db, training):
            base_id = training.from_model_id or training.type.model_id if training.kind == "refit" else None
            earlier = Fitted.of(lookup.by_id(db, Model, base_id)) if base_id else None
        self.losses = list(training.losses)
        progress = Progress(self._report)
        making = progress.share(0, 0.6) if training.trial else progress
        if earlier is None:
            job, names = refits.job(self.service, training.type, making.share(0, 0.99), True, training.id)
            self._offer_shared_extractors(job, training)
            earlier, making = (
                Fitted(train(job, Choice(training.recipe, training.settings)), names),
                making.share(0.99, 1),
            )
        # After a long training too: clips that came meanwhile belong in the baseline.
        with self.lease.held() as (_, training):
            serving = training.type.model_id
        job, names = refits.job(self.service, training.type, making, training.trial, training.id)
        fitted = refits.refitted(self.service, job, names, earlier)
        figures = self._figures(training, replace(job, progress=progress.share(0.6, 1)), fitted.manifest)
        with self.lease.held() as (db, training):
            if base_id and not training.from_model_id and training.type.model_id != base_id:
                requeue(training)  # publishing would undo a newer model
                return
            overtaken = training.type.model_id != serving  # by a refit, which may have had newer clips
            base = db.get(Model, base_id) if base_id else None
            model = versions.publish(db, training.type, fitted, base, serve=not training.trial)
            model.automatic = model.automatic or training.stand_in
            training.model_id, training.figures = model.id, figures
            finish(training, "succeeded")
            if not training.trial and (overtaken or not rates.are_current(db, fitted)):
                queue_refit(db, training.type)

    def _offer_shared_extractors(self, job: Job, training: Training) -> None:
        """A recipe with one network for all types trains it once: the other types find it here."""
        query = select(Model.manifest).where(
            Model.id.in_(select(MachineType.model_id)), Model.recipe == training.recipe
        )
        with self.service.db.read() as db:
            for document in db.scalars(query.where(Model.type_id != training.type_id)):
                if extractor := Manifest.load(document).extractor:
                    job.checkpoints[extractor.identity] = extractor.model_dump_json().encode()

    def _figures(self, training: Training, job: Job, manifest: Manifest) -> dict[str, Any] | None:
        if not training.trial or not training.study_id:
            return None
        with self.service.db.read() as db:
            study = lookup.by_id(db, Study, training.study_id)
            validation = studies.validation(self.service, db, study)
        return measure(job, manifest, study.machine_types, validation, study.basis)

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
    lease = Lease(service, training_id, attempt)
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
