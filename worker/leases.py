"""A worker's lease on a training. However often a message comes, one attempt holds it at a time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.db.base import now
from app.db.tables.learning import Training
from app.infra import leases, orphans
from app.learning.trainings import finish
from app.service import Service

MOST_DEATHS = 3

log = logging.getLogger(__name__)


class Lost(Exception):
    """The training was cancelled, deleted, finished or handed to another worker."""


@dataclass(frozen=True)
class TrainingLease:
    service: Service
    training_id: int
    attempt: int

    @classmethod
    def claim(cls, service: Service, training_id: int) -> "TrainingLease | None":
        with service.db.write() as db:
            training = db.get(Training, training_id)
            if training is None or training.state != "queued" or orphans.artifacts_are_being_swept(db):
                return None
            training.state, training.stage = "running", "starting"
            training.attempt += 1
            training.started_at = training.touched_at = now()
            (claimed := cls(service, training_id, training.attempt))._lease.grant(db)
            return claimed

    @property
    def _lease(self) -> leases.Lease:
        duration = timedelta(seconds=self.service.settings.lease_seconds)
        return leases.Lease(self.service.db, f"training/{self.training_id}", duration, str(self.attempt))

    def renew(self, **progress: object) -> None:
        """A heartbeat, which may bring the training's progress. It takes no turn from the writers."""
        if progress:
            self.service.db.change(update(Training).filter_by(**self._ours).values(progress))
        if not self.service.db.row(select(Training.id).filter_by(**self._ours)) or not self._lease.renew():
            raise Lost

    def release(self) -> None:
        self._lease.release()

    @property
    def _ours(self) -> dict[str, object]:
        return {"id": self.training_id, "state": "running", "attempt": self.attempt}

    @contextmanager
    def held(self) -> Iterator[tuple[Session, Training]]:
        """A transaction with the training's row, if this attempt still holds it."""
        with self.service.db.write() as db:
            training = db.scalar(select(Training).filter_by(**self._ours))
            if training is None:
                raise Lost
            yield db, training


def is_abandoned(db: Session, training: Training) -> bool:
    return training.state == "running" and not leases.is_held(db, f"training/{training.id}")


def requeue(training: Training) -> None:
    training.state, training.stage = "queued", None


def died(training: Training, cause: str) -> None:
    """An attempt ended through no fault of the training's. It gets a bounded number of further ones."""
    training.deaths += 1
    if training.deaths < MOST_DEATHS:
        log.warning("Training %d will be tried again. %s", training.id, cause)
        requeue(training)
    else:
        finish(training, "failed", f"The training died {MOST_DEATHS} times. {cause}")
