"""The database: SQLite in the data folder, or PostgreSQL."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Executable, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, InterfaceError, OperationalError, TimeoutError
from sqlalchemy.orm import Session

from app.db import postgresql
from app.db.disk_reserve import DiskReserve
from app.settings import Settings
from models.errors import Refusal

OUTAGES = (OperationalError, InterfaceError, TimeoutError)

_TIMEOUT = 20.0  # seconds that a writer waits for its turn
_LOG_BYTES = 64 << 20  # what SQLite keeps of a log that grew during a backup or a long deletion


class Database:
    def __init__(self, settings: Settings, send: Callable[[str, int], None] = lambda queue, id: None) -> None:
        self._send = send
        url = _url(settings)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            options = {"timeout": _TIMEOUT, "isolation_level": None}
            # The connection that wrote last is the only one whose cache of pages still holds.
            self.engine = create_engine(url, connect_args=options, max_overflow=-1, pool_use_lifo=True)
            event.listen(self.engine, "connect", _prepare_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        else:
            self.engine = postgresql.engine(url)
        self.disk_reserve = DiskReserve(Path(str(url.database)).absolute().parent if self.is_sqlite else None)
        self._single = self.engine.execution_options(
            **({"single": True} if self.is_sqlite else {"isolation_level": "AUTOCOMMIT"})
        )
        self._lock = threading.Lock()

    def read(self) -> Session:
        return Session(self.engine)

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Every query on it sees the same moment."""
        options = {} if self.is_sqlite else {"isolation_level": "REPEATABLE READ"}
        with self.engine.connect().execution_options(**options) as connection, connection.begin():
            yield connection

    def row(self, query: Executable, **values: object) -> Any:
        """The first row of a query, or None, with no transaction around it."""
        with self._single.connect() as connection:
            return connection.execute(query, values).first()

    def change(self, statement: Executable) -> int:
        """One statement, outside the writers' turn, so that a freeze here stops nobody. Returns its count of rows."""
        with self._single.connect() as connection:
            return connection.execute(statement).rowcount

    @contextmanager
    def write(self, timeout: float = _TIMEOUT, lasting: bool = False) -> Iterator[Session]:
        """A transaction. Writers take turns, so ids are committed in order and checks cannot race.

        PostgreSQL ends one that pauses for 10 s, unless it is `lasting`. So read no storage inside it.
        """
        with (
            self._turn(timeout) if self.is_sqlite else nullcontext(),
            Session(self.engine, expire_on_commit=False) as session,
            session.begin(),
        ):
            connection = session.connection(execution_options={"writes": timeout})
            if not self.is_sqlite:
                postgresql.take_turn(connection, timeout, lasting)
            yield session
        for message in session.info.get("messages", []):
            self._send(*message)

    @contextmanager
    def _turn(self, timeout: float) -> Iterator[None]:
        """SQLite's own wait for the write lock sleeps in long steps; this one wakes at once."""
        if not self._lock.acquire(timeout=timeout):
            raise TimeoutError("another writer keeps the database locked")
        try:
            yield
        finally:
            self._lock.release()


def _url(settings: Settings) -> URL:
    if not settings.database_url:
        return URL.create("sqlite", database=str(settings.file("stethos.db")))
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        url = URL.create("")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise Refusal("STETHOS_DATABASE_URL is wrong. Write postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE.")
    return url


def _prepare_sqlite(connection: sqlite3.Connection, record: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", f"journal_size_limit={_LOG_BYTES}", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    """A transaction that reads first would fail at its first write if another had written meanwhile."""
    options = connection.get_execution_options()
    if options.get("single"):  # one statement is a transaction by itself
        return
    if "writes" in options and (timeout := options["writes"]) != connection.info.get("timeout", _TIMEOUT):  # seconds
        connection.connection.cursor().execute(f"PRAGMA busy_timeout={timeout * 1_000:.0f}")
        connection.info["timeout"] = timeout
    connection.exec_driver_sql("BEGIN IMMEDIATE" if "writes" in options else "BEGIN")
