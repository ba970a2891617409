"""One Celery worker for one queue: `python -m worker QUEUE`. `stethos worker` starts these."""

import os
import signal
import socket
import sys
import threading

from kombu.transport.sqlalchemy import Transport

from app import logs
from app.admin import housekeeping
from app.infra.broker import TASK
from app.infra.processes import stop_with_parent
from app.service import Service
from app.settings import Settings
from worker.recovery import Recovery
from worker.supervisor import Supervisor


def main(queue: str) -> None:
    stop_with_parent()
    service = Service.open(Settings.load())
    logs.configure(service.settings)
    name = f"{queue}-{os.getpid()}@{socket.gethostname()}"
    supervisor = Supervisor(service, queue)

    def run(training_id: int) -> None:
        supervisor.run(training_id)
        service.broker.prune()

    def consume() -> None:
        try:
            supervisor.stand_by()
            service.broker.prepare(queue)
            # The task only waits for a child process, so it needs no pool.
            service.broker.celery.WorkController(
                hostname=name,
                queues=[queue],
                pool="solo",
                without_heartbeat=True,
                without_gossip=True,
                without_mingle=True,
            ).start()
        finally:
            supervisor.stopping.set()

    Transport.polling_interval = 0.2  # as a transport option, kombu would pass it on to SQLAlchemy, which refuses it
    service.broker.celery.task(name=TASK)(run)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda number, frame: supervisor.stopping.set())
    # Celery needs no orderly end, since a message that it drops is sent again. A training does.
    threading.Thread(target=consume, daemon=True).start()
    with housekeeping.running(service, api=False):
        Recovery(service, supervisor, name).run()
    with supervisor.busy:
        os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
