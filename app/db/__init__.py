"""The database: SQLite in the data folder, or PostgreSQL."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from sqlalchemy import URL, Connection, Executable, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, InterfaceError, OperationalError, TimeoutError
from sqlalchemy.orm import Session

from app.settings import Settings
from models.errors import Refusal

OUTAGES = (OperationalError, InterfaceError, TimeoutError)


class Database:
    def __init__(self, settings: Settings, send: Callable[[str, int], None] = lambda queue, id: None) -> None:
        self._send = send
        url = _url(settings)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = create_engine(url, connect_args={"timeout": 30, "isolation_level": None}, max_overflow=-1)
            event.listen(self.engine, "connect", _prepare_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        else:
            self.engine = create_engine(url, connect_args={"connect_timeout": 5}, pool_pre_ping=True, pool_timeout=10)
        self._writer = self.engine.execution_options(writes=True)
        self._single = self.engine.execution_options(
            **({"single": True} if self.is_sqlite else {"isolation_level": "AUTOCOMMIT"})
        )
        # SQLite's own wait for the write lock sleeps in long steps; this one wakes at once.
        self._turn: AbstractContextManager[object] = threading.Lock() if self.is_sqlite else nullcontext()

    def read(self) -> Session:
        return Session(self.engine)

    def row(self, query: Executable, **values: object) -> Any:
        """The first row of a query that was built beforehand, or None. Every upload's look-ups take this short way."""
        with self._single.connect() as connection:
            return connection.execute(query, values).first()

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction. Writers take turns, so ids are committed in order and checks cannot race."""
        with self._turn, Session(self._writer, expire_on_commit=False) as session, session.begin():
            if not self.is_sqlite:
                session.execute(select(func.pg_advisory_xact_lock(0x57E7405)))
            yield session
        for message in session.info.get("messages", []):
            self._send(*message)


def _url(settings: Settings) -> URL:
    if not settings.database_url:
        if not (path := settings.folder() / "stethos.db").exists():
            path.touch(0o600)  # it holds secrets, and its folder may be anyone's to read
        return URL.create("sqlite", database=str(path))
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
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(connection: Connection) -> None:
    """A transaction that reads first would fail at its first write if another had written meanwhile."""
    options = connection.get_execution_options()
    if not options.get("single"):  # one statement is a transaction by itself
        connection.exec_driver_sql("BEGIN IMMEDIATE" if options.get("writes") else "BEGIN")
