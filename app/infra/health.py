"""Whether this process can take a clip: the database and the storage must both answer, and take a write."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from io import BytesIO
from typing import Literal

from sqlalchemy import select

from app.db import OUTAGES, Database
from app.db.disk_reserve import DISK_FULL
from app.db.tables.admin import Site
from app.errors import Unavailable
from app.infra.storage import Storage

Part = Literal["database", "storage"]

_TIMEOUT = 5.0  # seconds
_FRESH = 1.0  # seconds for which a result holds; anybody may ask, and must not crowd the writers out
_PROBE = "audio/probe"
_ROOM = 1 << 20  # free bytes below which uploads keep no audio, and so need no write


class Health:
    def __init__(self, db: Database, storage: Storage, upload_failed: threading.Event) -> None:
        self._db, self._storage, self._upload_failed = db, storage, upload_failed
        self._probes: dict[Part, _Probe] = {
            "database": _Probe(self._try_database, "The database does not answer, or is held up. Check its server."),
            "storage": _Probe(self._try_storage, "Storage does not answer. Check its server and the network."),
        }

    def faults(self) -> dict[Part, str]:
        """It returns within the timeout, whatever hangs."""
        for probe in self._probes.values():
            probe.start()
        return {part: fault for part, probe in self._probes.items() if (fault := probe.result())}

    def _try_database(self) -> None:
        try:
            self._db.row(select(Site.id))
        except OUTAGES:
            raise Unavailable("The database is out of reach. Check its server and the network.") from None
        if self._db.disk_reserve.disk_is_full():
            raise Unavailable(DISK_FULL)
        try:
            with self._db.write(timeout=_TIMEOUT):
                pass
        except OUTAGES:
            raise Unavailable("The database is held up by a process that does not go on. Try again shortly.") from None

    def _try_storage(self) -> None:
        """It writes only after an upload has failed, since a bucket charges for writes and may keep each version."""
        free = self._storage.free_bytes()
        if self._upload_failed.is_set() and (free is None or free > _ROOM):
            self._storage.put(_PROBE, BytesIO(b"Stethos checks that it can write here.\n"))
            self._storage.delete(_PROBE)
            self._upload_failed.clear()
        else:
            with suppress(FileNotFoundError):
                self._storage.open(_PROBE).close()


class _Probe:
    """One run at a time, on a thread of its own."""

    def __init__(self, attempt: Callable[[], None], hangs: str) -> None:
        self._attempt, self._hangs, self._lock = attempt, hangs, threading.Lock()
        self._run: Future[str | None] = Future()
        self._run.set_result(None)
        self._started = -_FRESH

    def start(self) -> None:
        with self._lock:
            if self._run.done() and time.monotonic() >= self._started + _FRESH:
                self._run, self._started = Future(), time.monotonic()
                threading.Thread(target=self._settle, args=[self._run], daemon=True).start()

    def result(self) -> str | None:
        with self._lock:
            run, deadline = self._run, self._started + _TIMEOUT
        try:
            return run.result(max(0, deadline - time.monotonic()))
        except TimeoutError:
            return self._hangs

    def _settle(self, run: Future[str | None]) -> None:
        try:
            self._attempt()
        except Exception as error:
            run.set_result(str(error) if isinstance(error, Unavailable) else f"{self._hangs} ({type(error).__name__})")
        else:
            run.set_result(None)
