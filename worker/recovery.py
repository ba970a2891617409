"""What a worker does between messages: it shows that it lives, and finds the work that messages missed."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from sqlalchemy import delete, insert, select, update

from app.db.base import now
from app.db.tables.admin import Worker
from app.db.tables.learning import Training
from app.infra.periodic import Periodic
from app.learning import studies, trainings
from app.service import Service
from worker.leases import died, is_abandoned
from worker.supervisor import Supervisor

_INTERVAL = 2.0  # seconds
_RESEND = timedelta(seconds=5)
_ACTIVE = select(Training).where(Training.state.in_(["queued", "running"])).order_by(Training.id)


@dataclass(frozen=True)
class Recovery:
    service: Service
    supervisor: Supervisor
    name: str

    def run(self) -> None:
        with Periodic(_INTERVAL, self._heartbeat, self._recover, partial(studies.advance, self.service)) as loop:
            self.supervisor.stopping.wait()
        loop.thread.join()
        with suppress(Exception):
            self.service.db.change(delete(Worker).filter_by(name=self.name))

    def _heartbeat(self) -> None:
        if not self.service.db.change(update(Worker).filter_by(name=self.name).values(seen_at=now())):
            self.service.db.change(delete(Worker).where(Worker.seen_at < now() - trainings.WORKER_SILENCE))
            self.service.db.change(insert(Worker).values(name=self.name, queue=self.supervisor.queue, seen_at=now()))

    def _recover(self) -> None:
        scratch = list(self.service.settings.folder("scratch").iterdir())
        with self.service.db.read() as db:
            active = db.scalars(_ACTIVE).all()
            stuck = any(is_abandoned(db, training) or self._needs_resending(training) for training in active)
        for folder in scratch:  # what a killed worker left
            if folder.name.partition("-")[0] not in {str(training.id) for training in active}:
                shutil.rmtree(folder, ignore_errors=True)
        if stuck:
            with self.service.db.write() as db:
                for training in db.scalars(_ACTIVE).all():
                    if is_abandoned(db, training):
                        died(training, "Its worker stopped answering. See that worker's log.")
                    if self._needs_resending(training):
                        trainings.announce(db, training)

    def _needs_resending(self, training: Training) -> bool:
        """Only an idle worker sends again, so a long queue breeds no messages."""
        waits = training.state == "queued" and trainings.QUEUES[training.kind] == self.supervisor.queue
        return waits and now() - training.touched_at > _RESEND and not self.supervisor.busy.locked()
