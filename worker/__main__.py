"""One Celery worker for one queue: `python -m worker QUEUE`. `stethos worker` starts these."""

import os
import socket
import sys
import threading
import warnings

from celery import signals
from celery.exceptions import SecurityWarning

from app import logs
from app.broker import TASK
from app.processes import stop_with_parent
from app.service import Service
from app.settings import Settings
from worker.runner import Runner
from worker.upkeep import Upkeep


def main(queue: str) -> None:
    stop_with_parent()
    service = Service.open(Settings.load())
    logs.configure(service.settings)
    name = f"{queue}-{os.getpid()}@{socket.gethostname()}"
    runner = Runner(service)
    upkeep = threading.Thread(target=Upkeep(service, runner, name, queue).run, daemon=True)

    def stop(**details: object) -> None:
        runner.stopping.set()

    def keep_our_logging(**details: object) -> None:
        """Celery leaves logging alone once this signal has a listener."""

    signals.worker_shutting_down.connect(stop)
    signals.setup_logging.connect(keep_our_logging)
    celery = service.broker.celery

    def run(training_id: int) -> None:
        runner.run(training_id)

    celery.task(name=TASK)(run)
    warnings.simplefilter("ignore", SecurityWarning)  # about running pickles as root; messages here are JSON
    # The task only waits for a child process, so it needs no pool.
    worker = celery.Worker(
        hostname=name,
        queues=[queue],
        pool="solo",
        quiet=True,
        without_heartbeat=True,
        without_gossip=True,
        without_mingle=True,
    )
    upkeep.start()
    try:
        worker.start()
    finally:
        stop()
        upkeep.join(2)


if __name__ == "__main__":
    main(sys.argv[1])
