"""Uploads that wait together are stored together: their rows share one transaction."""

import threading
import time
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar

from sqlalchemy.orm import Session

from app.db import OUTAGES, Database
from app.errors import Unavailable
from app.infra import orphans
from app.infra.staged_files import FileWriter, StagedFile

_MOST = 64  # uploads in a group
_LINGER = 0.1  # seconds that a group waits for more, unless it is flushed
_STALLED = 2.0  # seconds; an outage that shows only after so long is a time-out

Result = TypeVar("Result", covariant=True)


class Entry(Protocol[Result]):
    """A judged upload, as plain data."""

    @property
    def file(self) -> StagedFile: ...

    def write(self, db: Session) -> tuple[Result, bool]:
        """Add its rows. Also says whether one of them names the file."""


_Group = dict[Future[Any], Entry[Any]]
_Outcomes = dict[Future[Any], Any]  # each one's result, or its error


class GroupCommit:
    def __init__(self, db: Database, writer: FileWriter) -> None:
        self._db, self._writer = db, writer
        self._waiting: _Group = {}
        self._flushed = False
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    def add(self, entry: Entry[Result], outcome: Future[Result]) -> None:
        """The outcome is set once the file and the rows would survive a power cut."""
        entry.file.release()
        with self._changed:
            self._waiting[outcome] = entry
            if not self._thread:
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()
            if len(self._waiting) in (1, _MOST):
                self._changed.notify()

    def flush(self) -> None:
        """No more is coming for now."""
        with self._changed:
            self._flushed = bool(self._waiting)
            self._changed.notify()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                self._changed.wait_for(lambda: self._flushed or len(self._waiting) >= _MOST, _LINGER)
            self._settle(self._take(_MOST))

    def _take(self, most: int | None = None) -> _Group:
        with self._changed:
            group = {outcome: self._waiting.pop(outcome) for outcome in list(self._waiting)[:most]}
            self._flushed = self._flushed and bool(self._waiting)
        return group

    def _settle(self, group: _Group) -> None:
        start = time.monotonic()
        try:
            outcomes = self._store(group)
        except BaseException as error:  # or the requests would hang
            outcomes = dict.fromkeys(group, error)
        failed = all(isinstance(result, (*OUTAGES, Unavailable)) for result in outcomes.values())
        if failed and time.monotonic() > start + _STALLED:  # or each group in turn would wait for its own time-out
            outcomes |= dict.fromkeys(self._take(), next(iter(outcomes.values())))
        for outcome, result in outcomes.items():
            (outcome.set_exception if isinstance(result, BaseException) else outcome.set_result)(result)

    def _store(self, group: _Group) -> _Outcomes:
        failed = {outcome: error for outcome, entry in group.items() if (error := entry.file.wait())}
        stored = {outcome: entry for outcome, entry in group.items() if outcome not in failed}
        return (self._commit(stored) if stored else {}) | failed

    def _commit(self, group: _Group) -> _Outcomes:
        keys = [entry.file.key for entry in group.values() if entry.file.is_kept]
        try:
            with self._db.write() as db:
                orphans.refuse_swept(db, keys)
                written = {outcome: entry.write(db) for outcome, entry in group.items()}
        except OUTAGES as error:  # the commit may have happened, so the files stay
            return dict.fromkeys(group, error)
        except Exception as error:
            if len(group) > 1:  # to find the one at fault
                return {outcome: self._commit({outcome: entry})[outcome] for outcome, entry in group.items()}
            written = dict.fromkeys(group, (error, False))
        self._writer.discard(*(group[outcome].file for outcome, (_, named) in written.items() if not named))
        return {outcome: result for outcome, (result, _) in written.items()}
