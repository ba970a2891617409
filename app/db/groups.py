"""Group commit: writes that wait at the same time share one transaction, and one sync of the disk."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from sqlalchemy.exc import InterfaceError, OperationalError, TimeoutError
from sqlalchemy.orm import Session

OUTAGES = (OperationalError, InterfaceError, TimeoutError)

Result = TypeVar("Result")
_Job = tuple[Callable[[Session], Any], Future[Any]]


class Groups:
    def __init__(self, write: Callable[[], AbstractContextManager[Session]]) -> None:
        self._write = write
        self._waiting: list[_Job] = []
        self._joining, self._committing = threading.Lock(), threading.Lock()

    def run(self, work: Callable[[Session], Result], gather: Callable[[], None]) -> Result:
        """Returns once the work is committed. If another's work fails, it is rolled back and runs again.

        The first to come writes for all, after `gather` has given others the time to join.
        """
        outcome: Future[Result] = Future()
        with self._joining:
            self._waiting.append((work, outcome))
            first = len(self._waiting) == 1
        if first:
            gather()
            with self._committing:
                with self._joining:
                    jobs, self._waiting = self._waiting, []
                self._commit(jobs)
        return outcome.result()

    def _commit(self, jobs: list[_Job]) -> None:
        try:
            with self._write() as db:
                results = [work(db) for work, _ in jobs]
        except Exception as error:
            for job in jobs:
                if len(jobs) == 1 or isinstance(error, OUTAGES):  # in an outage the commit may have happened
                    job[1].set_exception(error)
                else:
                    self._commit([job])
        else:
            for (_, outcome), result in zip(jobs, results, strict=True):
                outcome.set_result(result)
