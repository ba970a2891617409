"""Uploads are handled in rounds: one thread analyses those that wait, then stores them with one commit.

With a thread for each upload, a third of the time would go to passing the GIL around.
"""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, Generic, TypeVar

from sqlalchemy.orm import Session

from app.db import OUTAGES, Database
from app.errors import Unavailable
from app.storage import Storage

_MOST = 64  # uploads in a round; each has a file open
_LONGEST = 0.1  # seconds of analysis after which a round takes no more

Result = TypeVar("Result")


@dataclass
class Parcel(Generic[Result]):
    """What an analysed upload leaves to be stored."""

    file: BinaryIO
    key: str | None  # where the file goes, if anywhere
    write: Callable[[Session], tuple[Result, bool]]  # also says whether a row now names the key; may be called twice
    named: bool = False


_Waiting = deque[tuple[Callable[[], Parcel[Any]], Future[Any]]]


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
        parcels: list[Parcel[Any]] = []
        outcomes, end = [], time.monotonic() + _LONGEST
        outage: Exception | None = None
        while waiting and (outage or not parcels or (len(parcels) < _MOST and time.monotonic() < end)):
            analyse, outcome = waiting.popleft()
            if not outcome.set_running_or_notify_cancel():
                continue
            if outage:  # or each in turn would wait for its own time-out
                outcome.set_exception(outage)
                continue
            try:
                parcels.append(analyse())
                outcomes.append(outcome)
            except Exception as error:
                outcome.set_exception(error)
                outage = error if isinstance(error, OUTAGES) else None
        for outcome, result in zip(outcomes, self._store(parcels) if parcels else [], strict=True):
            (outcome.set_exception if isinstance(result, Exception) else outcome.set_result)(result)

    def _store(self, parcels: list[Parcel[Any]]) -> list[Any]:
        """Each one's result, or its error."""
        try:
            self._storage.add({parcel.key: parcel.file for parcel in parcels if parcel.key})
        except Exception as error:
            return [error if parcel.key else self._commit([parcel])[0] for parcel in parcels]
        results = self._commit(parcels)
        with suppress(Unavailable):  # a stray file is no reason to deny what was committed
            for parcel in parcels:
                if parcel.key and not parcel.named:
                    self._storage.delete(parcel.key)
        return results

    def _commit(self, parcels: list[Parcel[Any]]) -> list[Any]:
        results = []
        for parcel in parcels:
            parcel.named = False
        try:
            with self._db.write() as db:
                for parcel in parcels:
                    result, parcel.named = parcel.write(db)
                    results.append(result)
        except Exception as error:
            if len(parcels) == 1 or isinstance(error, OUTAGES):  # in an outage the commit may have happened
                return [error] * len(parcels)
            return [self._commit([parcel])[0] for parcel in parcels]
        return results
