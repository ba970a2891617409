"""Uploads are handled in rounds: one thread analyses those that wait, then stores them with one commit.

With a thread for each upload, a third of the time would go to passing the GIL around.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, BinaryIO, Generic, TypeVar

from sqlalchemy.orm import Session

from app.db import OUTAGES, Database
from app.errors import Unavailable
from app.infra.storage import Storage

_MOST = 64  # uploads in a round; each has a file open
_LONGEST = 0.1  # seconds of analysis after which a round takes no more
_STALLED = 2.0  # seconds; an outage that shows only after so long is a time-out

log = logging.getLogger(__name__)

Result = TypeVar("Result")


@dataclass(eq=False)
class Parcel(Generic[Result]):
    """What an analysed upload leaves to be stored."""

    file: BinaryIO
    key: str | None  # where the file goes, if anywhere
    write: Callable[[Session], tuple[Result, bool]]  # also says whether a row now names the key; may be called twice
    named: bool = False


_Upload = tuple[Callable[[], Parcel[Any]], Future[Any]]
_Waiting = deque[_Upload]
_Results = dict[Parcel[Any], Any]  # each one's result, or its error


def _taking(waiting: _Waiting) -> Iterator[_Upload]:
    while waiting:
        if (upload := waiting.popleft())[1].set_running_or_notify_cancel():
            yield upload


def _outage(outcomes: list[Future[Any]]) -> BaseException | None:
    """A store's failure, if no upload got through."""
    errors = [outcome.exception() for outcome in outcomes]
    outages = (error for error in errors if isinstance(error, (*OUTAGES, Unavailable)))
    return next(outages, None) if all(errors) else None


class Rounds:
    def __init__(self, db: Database, storage: Storage) -> None:
        self._db, self._storage = db, storage
        self._waiting: _Waiting = deque()
        self._shared, self._own = ThreadPoolExecutor(1), ThreadPoolExecutor()

    def submit(self, analyse: Callable[[], Parcel[Result]], alone: bool = False) -> Future[Result]:
        """Done once the file and the rows would survive a power cut. One that is `alone` holds no other up."""
        outcome: Future[Result] = Future()
        waiting: _Waiting = deque() if alone else self._waiting
        waiting.append((analyse, outcome))
        (self._own if alone else self._shared).submit(self._round, waiting)
        return outcome

    def _round(self, waiting: _Waiting) -> None:
        if not waiting:  # an earlier round took its upload
            return
        start, taken = time.monotonic(), []
        outcomes: dict[Parcel[Any], Future[Any]] = {}
        for analyse, outcome in _taking(waiting):
            taken.append(outcome)
            try:
                outcomes[analyse()] = outcome
            except Exception as error:
                outcome.set_exception(error)
            if len(taken) == _MOST or time.monotonic() > start + _LONGEST:
                break
        try:
            results = self._store(list(outcomes))
        except BaseException as error:  # the executor would keep it to itself, and the requests would hang
            results = dict.fromkeys(outcomes, error)
        for parcel, result in results.items():
            outcome = outcomes[parcel]
            (outcome.set_exception if isinstance(result, BaseException) else outcome.set_result)(result)

        if time.monotonic() > start + _STALLED and (outage := _outage(taken)):
            for _, outcome in _taking(waiting):  # or each in turn would wait for its own time-out
                outcome.set_exception(outage)

    def _store(self, parcels: list[Parcel[Any]]) -> _Results:
        failures = self._storage.add({parcel.key: parcel.file for parcel in parcels if parcel.key})
        failed = {parcel: failures[parcel.key] for parcel in parcels if parcel.key in failures}
        stored = [parcel for parcel in parcels if parcel not in failed]
        results = self._commit(stored) if stored else {}
        for parcel in stored:
            if parcel.key and not parcel.named:
                try:
                    self._storage.delete(parcel.key)
                except (Unavailable, FileNotFoundError) as error:  # no reason to deny what was committed
                    log.warning("The stray file %s could not be deleted: %s", parcel.key, error)
        return results | failed

    def _commit(self, parcels: list[Parcel[Any]]) -> _Results:
        results: _Results = {}
        for parcel in parcels:
            parcel.named = False
        try:
            with self._db.write() as db:
                for parcel in parcels:
                    results[parcel], parcel.named = parcel.write(db)
        except Exception as error:
            if len(parcels) == 1 or isinstance(error, OUTAGES):  # in an outage the commit may have happened
                return dict.fromkeys(parcels, error)
            return {parcel: self._commit([parcel])[parcel] for parcel in parcels}
        return results
