"""The threads that judge uploads.

One thread does the work while each task is quick: with one for each upload, a third of the time would go to passing
the GIL around. A task that takes long keeps its thread, and a new one goes on with the others.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable

_TIMEOUT = 0.03  # seconds for which one task may hold up other lanes

Task = Callable[[], None]


class Pool:
    """The tasks of one lane run one at a time, in order. Lanes take turns."""

    def __init__(self, on_idle: Callable[[], None] = lambda: None) -> None:
        self._on_idle = on_idle
        self._lanes: dict[Hashable, deque[Task]] = {}  # those that wait or run
        self._ready: deque[Hashable] = deque()
        self._lock = threading.Lock()
        self._for_worker, self._for_watchdog = threading.Condition(self._lock), threading.Condition(self._lock)
        self._worker: threading.Thread | None = None
        self._busy_since: float | None = None
        self._watching = False

    def submit(self, lane: Hashable, task: Task) -> None:
        """The task must raise nothing."""
        with self._lock:
            if not self._worker:
                self._replace_worker()
                threading.Thread(target=self._watch, daemon=True).start()
            if lane not in self._lanes:
                self._lanes[lane] = deque()
                self._make_ready(lane)
            self._lanes[lane].append(task)

    def _make_ready(self, lane: Hashable) -> None:
        self._ready.append(lane)
        self._for_worker.notify()
        if not self._watching and len(self._lanes) > 1:
            self._for_watchdog.notify()

    def _replace_worker(self) -> None:
        self._worker, self._busy_since = threading.Thread(target=self._work, daemon=True), None
        self._worker.start()

    def _work(self) -> None:
        me = threading.current_thread()
        while self._worker is me:
            with self._lock:
                self._for_worker.wait_for(lambda: self._ready)
                lane, self._busy_since = self._ready.popleft(), time.monotonic()
                task = self._lanes[lane].popleft()
            task()
            del task  # it holds a file
            with self._lock:
                if self._worker is me:
                    self._busy_since = None
                if self._lanes[lane]:
                    self._make_ready(lane)
                else:
                    del self._lanes[lane]
                idle = not self._ready
            if idle:
                self._on_idle()

    def _watch(self) -> None:
        with self._lock:
            while True:
                self._watching = bool(self._ready)
                self._for_watchdog.wait(_TIMEOUT if self._watching else None)
                if self._ready and self._busy_since and time.monotonic() - self._busy_since >= _TIMEOUT:
                    self._replace_worker()
