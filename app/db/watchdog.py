"""A frozen PostgreSQL server's kernel still acknowledges every packet, so no timeout would end a wait for it.

Nor can a client limit all waits, since some queries are long. So after a while it asks on a second connection.
"""

import time
from collections.abc import Generator
from datetime import timedelta
from typing import Any, TypeVar

import psycopg
from psycopg.errors import ConnectionTimeout

Result = TypeVar("Result")

_QUIET = 4.0  # seconds without an answer, after which the server is asked
_FAIL_FAST = 2.0  # seconds after a connection timed out, or each waiting request would sit out its own timeout

_IS_IDLE = "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND state LIKE 'idle%%' AND now() - state_change > %s"


class Connector:
    def __init__(self) -> None:
        self._failing_until = 0.0

    def connect(self, dialect: object, record: object, arguments: Any, options: dict[str, Any]) -> "_Connection":
        """For SQLAlchemy's `do_connect`."""
        connection = self.open(arguments, options)
        connection.origin = self, arguments, options
        return connection

    def open(self, arguments: Any, options: dict[str, Any]) -> "_Connection":
        if time.monotonic() < self._failing_until:
            raise ConnectionTimeout("the server does not answer")
        try:
            return _Connection.connect(*arguments, **options)
        except ConnectionTimeout:
            self._failing_until = time.monotonic() + _FAIL_FAST
            raise


class _Connection(psycopg.Connection[Any]):
    origin: tuple[Connector, Any, dict[str, Any]] | None = None  # None for the one that asks

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return super().wait(self._watched(gen), *arguments, **options)
        except ConnectionTimeout:
            self.pgconn.finish()
            raise

    def _watched(self, steps: Generator[Any, Any, Result]) -> Generator[Any, Any, Result]:
        """psycopg resumes these steps ten times a second, with 0 if the socket is not ready."""
        heard = time.monotonic()
        try:
            awaited = next(steps)
            while True:
                if ready := (yield awaited):
                    heard = time.monotonic()
                elif time.monotonic() > heard + _QUIET:
                    self._require_progress()
                    heard = time.monotonic()
                awaited = steps.send(ready)
        except StopIteration as end:
            return end.value

    def _require_progress(self) -> None:
        """A backend that has long been idle has not got the query: it alone is frozen, or the way to it is cut."""
        if self.origin:
            connector, arguments, options = self.origin
            try:
                with connector.open(arguments, options | {"autocommit": True}) as other:
                    if not other.execute(_IS_IDLE, [self.pgconn.backend_pid, timedelta(seconds=_QUIET)]).fetchone():
                        return
            except psycopg.OperationalError as error:
                if not isinstance(error, ConnectionTimeout):  # a refusal, such as of too many clients, is an answer
                    return
        raise ConnectionTimeout("the server does not answer")
