"""What time alone brings about. Every process does it, so that it goes on while any one lives."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from app.archive import retention
from app.monitoring import watch
from app.notify import deliveries
from app.service import Service

_EVERY = 1.0  # seconds

log = logging.getLogger(__name__)


@contextmanager
def running(service: Service) -> Iterator[None]:
    stop = threading.Event()

    def repeat(*chores: Callable[[Service], None]) -> None:
        failing = set()
        while not stop.wait(_EVERY):
            for chore in chores:
                try:
                    chore(service)
                    failing.discard(chore)
                except Exception as error:  # an outage must not end the housekeeping, nor fill the log
                    if chore not in failing:
                        log.warning(
                            "`%s` failed, and is tried again: %s", chore.__name__, getattr(error, "orig", error)
                        )
                    failing.add(chore)

    for chores in ([deliveries.send_due], [watch.notice_time, retention.check, retention.retain]):
        threading.Thread(target=repeat, args=chores, daemon=True).start()
    try:
        yield
    finally:
        stop.set()
