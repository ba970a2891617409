"""The one loop for background tasks."""

import logging
import threading
from collections.abc import Callable
from typing import Self

log = logging.getLogger(__name__)


class Periodic:
    """Runs tasks in turn on a thread of its own while its block lasts: every `interval` seconds, and on `wake`."""

    def __init__(self, interval: float, *tasks: Callable[[], object], wake: threading.Event | None = None) -> None:
        self.interval, self._tasks, self._wake, self._stopped = interval, tasks, wake or threading.Event(), False
        self.thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self.thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopped = True
        self._wake.set()

    def _run(self) -> None:
        """An outage must not end the loop, nor fill the log."""
        failing = set()
        while not self._stopped:
            for task in self._tasks:
                try:
                    task()
                    failing.discard(task)
                except Exception as error:
                    if task not in failing:
                        name = getattr(task, "func", task).__name__
                        log.warning("`%s` failed, and is tried again: %s", name, getattr(error, "orig", error))
                    failing.add(task)
            self._wake.wait(self.interval)
            self._wake.clear()
