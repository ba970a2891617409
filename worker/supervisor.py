"""Runs each training in a fresh process: CUDA does not survive a fork, and a crash there is only an exit code."""

import json
import subprocess
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory

from app.db import OUTAGES
from app.db.tables.learning import Training
from app.errors import Unavailable
from app.infra import orphans
from app.infra.processes import child, killed_if_frozen, send_line
from app.learning.trainings import QUEUES
from app.service import Service
from worker.leases import Lost, TrainingLease, died, requeue


@dataclass
class Supervisor:
    service: Service
    queue: str
    busy: threading.Lock = field(default_factory=threading.Lock)
    stopping: threading.Event = field(default_factory=threading.Event)
    _process: subprocess.Popen[bytes] | None = None
    _lifetime: ExitStack = field(default_factory=ExitStack)

    def stand_by(self) -> None:
        """Loading libraries would be most of a refit's time, so its process starts before it is asked for."""
        if self.queue == QUEUES["refit"] and not self.stopping.is_set():
            self._started()

    def _started(self) -> subprocess.Popen[bytes]:
        if not self._process or self._process.poll() is not None:
            self._lifetime.close()
            self._process = self._lifetime.enter_context(child("worker.training_process", f"--for={self.queue}"))
        return self._process

    def run(self, training_id: int) -> None:
        with self.busy:
            if not self.stopping.is_set() and (lease := TrainingLease.claim(self.service, training_id)):
                with suppress(Lost):
                    self._supervise(lease)
                lease.release()
                self._clear_up(training_id)
                self.stand_by()

    def _clear_up(self, training_id: int) -> None:
        with self.service.db.read() as db:
            training = db.get(Training, training_id)
        if training is None or training.state in ("failed", "cancelled"):
            with self.service.db.write() as db:
                orphans.sweep_soon(db)
        if training is None or training.finished_at:
            with suppress(Unavailable, *OUTAGES):
                self.service.storage.delete_all(f"checkpoints/{training_id}")

    def _supervise(self, lease: TrainingLease) -> None:
        seconds = self.service.settings.lease_seconds
        with (
            TemporaryDirectory(prefix=f"{lease.training_id}-", dir=self.service.settings.folder("scratch")) as scratch,
            self._lifetime,
            killed_if_frozen(process := self._started(), seconds) as frozen,
        ):
            self._lifetime.callback(process.terminate)  # while it loads its libraries, it would not see its input close
            send_line(process, json.dumps([lease.training_id, lease.attempt, scratch]))
            while process.poll() is None and not self.stopping.is_set():
                with suppress(*OUTAGES):  # the lease outlasts a short outage
                    lease.renew()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.5)
        with lease.held() as (_, training):
            if self.stopping.is_set():
                requeue(training)
            elif frozen.is_set():
                died(training, "Its process froze. See the worker's log.")
            else:
                cause = f"Its process ended with status {process.returncode}."
                died(training, f"{cause} If memory ran out, lower `batch_size`.")
