"""What a worker does between messages: it shows that it lives, and finds the work that messages missed."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, insert, select, update

from app.admin.housekeeping import Chores
from app.db.base import now
from app.db.tables.admin import Worker
from app.db.tables.learning import Training
from app.learning import studies, trainings
from app.service import Service
from worker.leases import died
from worker.supervisor import Supervisor

_EVERY = 2.0  # seconds
_RESEND = timedelta(seconds=5)
_ACTIVE = select(Training).where(Training.state.in_(["queued", "running"])).order_by(Training.id)


@dataclass(frozen=True)
class Recovery:
    service: Service
    supervisor: Supervisor
    name: str

    def run(self) -> None:
        chores = Chores(self._sign, self._recover, self._advance_studies)
        while not self.supervisor.stopping.is_set():
            chores.do()
            self.supervisor.stopping.wait(_EVERY)
        with suppress(Exception):
            self.service.db.change(delete(Worker).filter_by(name=self.name))

    def _sign(self) -> None:
        if not self.service.db.change(update(Worker).filter_by(name=self.name).values(seen_at=now())):
            self.service.db.change(delete(Worker).where(Worker.seen_at < now() - trainings.WORKER_SILENCE))
            self.service.db.change(insert(Worker).values(name=self.name, queue=self.supervisor.queue, seen_at=now()))

    def _advance_studies(self) -> None:
        studies.advance(self.service)

    def _recover(self) -> None:
        scratch = list(self.service.settings.folder("scratch").iterdir())
        with self.service.db.read() as db:
            active = db.scalars(_ACTIVE).all()
        for folder in scratch:  # what a killed worker left
            if folder.name.partition("-")[0] not in {str(training.id) for training in active}:
                shutil.rmtree(folder, ignore_errors=True)
        if any(self._is_abandoned(training) or self._is_unheard(training) for training in active):
            with self.service.db.write() as db:
                for training in db.scalars(_ACTIVE).all():
                    if self._is_abandoned(training):
                        died(training, "Its worker stopped answering. See that worker's log.")
                    if self._is_unheard(training):
                        trainings.announce(db, training)

    def _is_abandoned(self, training: Training) -> bool:
        lease = timedelta(seconds=self.service.settings.lease_seconds)
        return training.state == "running" and now() - training.touched_at > lease

    def _is_unheard(self, training: Training) -> bool:
        """Only an idle worker sends again, so a long queue breeds no messages."""
        waits = training.state == "queued" and trainings.QUEUES[training.kind] == self.supervisor.queue
        return waits and now() - training.touched_at > _RESEND and not self.supervisor.busy.locked()
