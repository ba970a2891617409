"""Runs each training in a fresh process: CUDA does not survive a fork, and a crash there is only an exit code."""

import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory

from sqlalchemy.exc import DBAPIError

from app.db.tables import Training
from app.processes import child
from app.service import Service
from worker.leases import Lease, Lost, died, requeue


@dataclass
class Runner:
    service: Service
    busy: threading.Lock = field(default_factory=threading.Lock)
    stopping: threading.Event = field(default_factory=threading.Event)

    def run(self, training_id: int) -> None:
        with self.busy:
            if not self.stopping.is_set() and (lease := Lease.claim(self.service, training_id)):
                with suppress(Lost):
                    self._attend(lease)
                self._drop_checkpoints(training_id)

    def _drop_checkpoints(self, training_id: int) -> None:
        with self.service.db.read() as db:
            training = db.get(Training, training_id)
        if training is None or training.finished_at:
            self.service.storage.delete_all(f"checkpoints/{training_id}")

    def _attend(self, lease: Lease) -> None:
        with (
            TemporaryDirectory(prefix=f"{lease.training_id}-", dir=self.service.settings.folder("scratch")) as scratch,
            child("worker.job", str(lease.training_id), str(lease.attempt), env={"TMPDIR": scratch}) as process,
        ):
            while process.poll() is None and not self.stopping.is_set():
                with suppress(DBAPIError), lease.held():  # the lease outlasts a short outage
                    pass
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.5)
        with lease.held() as (_, training):
            if self.stopping.is_set():
                requeue(training)
            else:
                died(
                    training,
                    f"Its process ended with status {process.returncode}. If memory ran out, lower batch_size.",
                )
