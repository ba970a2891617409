"""What a worker does between messages: it shows that it lives, and finds the work that messages missed."""

import logging
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, select

from app.db.base import now
from app.db.tables.admin import Worker
from app.db.tables.learning import Training
from app.learning import studies, trainings
from app.service import Service
from worker.leases import died
from worker.supervisor import Supervisor

_EVERY = 2.0  # seconds
_RESEND = timedelta(seconds=5)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recovery:
    service: Service
    supervisor: Supervisor
    name: str

    def run(self) -> None:
        while not self.supervisor.stopping.is_set():
            try:
                self._sign()
                self._recover()
                studies.advance(self.service)
            except Exception as error:  # an outage must not end the recovery
                log.warning("Recovery failed, and will be tried again: %s", getattr(error, "orig", error))
            self.supervisor.stopping.wait(_EVERY)
        with suppress(Exception), self.service.db.write() as db:
            db.execute(delete(Worker).filter_by(name=self.name))

    def _sign(self) -> None:
        with self.service.db.write() as db:
            db.execute(delete(Worker).where(Worker.seen_at < now() - trainings.WORKER_SILENCE))
            worker = db.scalar(select(Worker).filter_by(name=self.name)) or Worker(
                name=self.name, queue=self.supervisor.queue
            )
            worker.seen_at = now()
            db.add(worker)

    def _recover(self) -> None:
        lease = timedelta(seconds=self.service.settings.lease_seconds)
        scratch = list(self.service.settings.folder("scratch").iterdir())
        with self.service.db.write() as db:
            active = db.scalars(
                select(Training).where(Training.state.in_(["queued", "running"])).order_by(Training.id)
            ).all()
            for training in active:
                if training.state == "running" and now() - training.touched_at > lease:
                    died(training, "Its worker stopped answering. See that worker's log.")
            # Only an idle worker sends again, so a long queue breeds no messages.
            waiting = [t for t in active if t.state == "queued" and trainings.QUEUES[t.kind] == self.supervisor.queue]
            for training in waiting:
                if now() - training.touched_at > _RESEND and not self.supervisor.busy.locked():
                    trainings.announce(db, training)
        for folder in scratch:  # what a killed worker left
            if folder.name.partition("-")[0] not in {str(training.id) for training in active}:
                shutil.rmtree(folder, ignore_errors=True)
