"""What time alone brings about. Every process does it, so that it goes on while any one lives."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from app.admin.sweep import sweep_audio, sweep_models
from app.archive import retention
from app.diagnosis import alarms as diagnoses
from app.monitoring import monitor
from app.notify import deliveries
from app.service import Service

_EVERY = 1.0  # seconds

log = logging.getLogger(__name__)


def keep_ballast(service: Service) -> None:
    service.db.disk_reserve.fill()


def expire_cache(service: Service) -> None:
    service.cache.expire()


# A chore that may wait for something outside holds up only those beside it.
_THREADS: tuple[list[Callable[[Service], object]], ...] = (
    [deliveries.send_due],
    [monitor.notice_time, expire_cache],
    [diagnoses.keep_current],
    [keep_ballast, retention.retain, retention.check],
    [sweep_models, sweep_audio],
)


class Chores:
    """An outage must not end them, nor fill the log."""

    def __init__(self, *chores: Callable[..., object]) -> None:
        self._failing = dict.fromkeys(chores, False)

    def do(self, *arguments: object) -> None:
        for chore, was_failing in self._failing.items():
            try:
                chore(*arguments)
                self._failing[chore] = False
            except Exception as error:
                if not was_failing:
                    log.warning("`%s` failed, and is tried again: %s", chore.__name__, getattr(error, "orig", error))
                self._failing[chore] = True


@contextmanager
def running(service: Service) -> Iterator[None]:
    stop = threading.Event()

    def repeat(chores: Chores) -> None:
        while not stop.wait(_EVERY):
            chores.do(service)

    for chores in _THREADS:
        threading.Thread(target=repeat, args=[Chores(*chores)], daemon=True).start()
    try:
        yield
    finally:
        stop.set()
