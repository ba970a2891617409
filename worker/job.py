"""The child process that makes one model: `python -m worker.job TRAINING ATTEMPT`."""

import logging
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.exc import DBAPIError

from app import clips, logs, lookup, models
from app.db.tables import Model, Section, Training
from app.processes import stop_with_parent
from app.service import Service
from app.settings import Settings
from app.storage import Shelf
from models.errors import Refusal
from models.manifest import Manifest
from models.progress import Progress
from models.recipes import Choice
from models.training import Job, refit, train
from worker.leases import Lease, Lost, finish, requeue

_REPORT_EVERY = 0.5  # seconds
_LOSS_POINTS = 200

log = logging.getLogger("worker.job")


@dataclass
class Attempt:
    service: Service
    lease: Lease
    reported: float = 0.0

    def run(self) -> None:
        with self.lease.held() as (db, training):
            base_id = training.from_model_id or training.type.model_id if training.kind == "refit" else None
            manifest = Manifest.load(lookup.by_id(db, Model, base_id).manifest) if base_id else None
        if manifest is None:
            job, _ = self._job(training, Progress(self._report, 0, 0.99))
            manifest = train(job, Choice(training.recipe, training.settings))
        # After a long training too: clips that came meanwhile belong in the baseline.
        job, section_ids = self._job(training, Progress(self._report, 0 if base_id else 0.99))
        manifest = refit(job, manifest)
        with self.lease.held() as (db, training):
            if base_id and not training.from_model_id and training.type.model_id != base_id:
                requeue(training)  # publishing would undo a newer model
            else:
                training.model_id = models.publish(self.service, db, training.type, manifest, section_ids, base_id).id
                finish(training, "succeeded")

    def _job(self, training: Training, progress: Progress) -> tuple[Job, set[int]]:
        with self.service.db.read() as db:
            section_ids = set(db.scalars(select(Section.id)))
            recordings = clips.recordings(self.service, db)
        checkpoints = Shelf(self.service.storage, f"checkpoints/{training.id}")
        return Job(training.type.name, recordings, self.service.parts, progress, checkpoints), section_ids

    def _report(self, done: float, stage: str, loss: float | None) -> None:
        if time.monotonic() - self.reported < _REPORT_EVERY:
            return
        self.reported = time.monotonic()
        with suppress(DBAPIError), self.lease.held() as (_, training):
            training.progress, training.stage = done, stage
            if loss is not None and (not training.losses or done - training.losses[-1][0] > 1 / _LOSS_POINTS):
                training.losses = [*training.losses, (round(done, 4), round(loss, 5))]


def main(training_id: int, attempt: int) -> None:
    stop_with_parent()
    service = Service.open(Settings.load())
    logs.configure(service.settings)
    lease = Lease(service, training_id, attempt)
    with suppress(Lost):
        try:
            Attempt(service, lease).run()
        except Lost:
            raise
        except Exception as error:
            if not isinstance(error, Refusal):
                log.exception("Training %d failed", training_id)
            with lease.held() as (_, training):
                if isinstance(error, Refusal):
                    finish(training, "failed", str(error))
                else:
                    cause = f"{type(error).__name__}: {str(error)[:300]}"
                    finish(training, "failed", f"Unexpected failure ({cause}). The worker's log has the details.")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
