"""`watched.db`: which files were sent, and how much of each."""

import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

# A power cut may lose the last entries. Their files are then sent again, and the server counts them once.
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS sent (key TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS scored (
        opening TEXT PRIMARY KEY, key TEXT UNIQUE, size INTEGER, modified REAL, kept INTEGER
    ) WITHOUT ROWID;
"""


class Progress(NamedTuple):
    """How much of a file's body was scored."""

    length: int
    digest: str  # of that much
    until: float  # the Unix time at which it ends
    kept: bool  # the server has all of it, or wants none


class Watched:
    """A `place` is a path and its section, and a `key` is the file there for as long as it does not change."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, isolation_level=None)
        self._db.executescript(_SCHEMA)
        if not self._row("SELECT 1 FROM pragma_table_info('scored') WHERE name = ?", "digest"):
            self._db.execute("ALTER TABLE scored ADD COLUMN digest TEXT")

    def close(self) -> None:
        self._db.close()

    def is_sent(self, key: str) -> bool:
        return bool(self._row("SELECT 1 FROM sent WHERE key = ?", key))

    def is_kept(self, key: str) -> bool:
        return bool(self._row("SELECT 1 FROM scored WHERE key = ? AND kept", key))

    def progress(self, place: str) -> Progress | None:
        row = self._row("SELECT size, digest, modified, kept FROM scored WHERE opening = ?", place)
        return Progress(*row) if row else None

    def was_complete(self, place: str) -> bool:
        return bool(self._row("SELECT 1 FROM scored JOIN sent USING (key) WHERE opening = ?", place))

    def advance(self, place: str, key: str, progress: Progress) -> None:
        columns = "opening, key, size, digest, modified, kept"
        self._db.execute(f"REPLACE INTO scored ({columns}) VALUES (?, ?, ?, ?, ?, ?)", (place, key, *progress))

    def mark_sent(self, key: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO sent VALUES (?)", [key])

    def forget(self, key: str) -> None:
        for table in ("sent", "scored"):
            self._db.execute(f"DELETE FROM {table} WHERE key = ?", [key])

    def _row(self, query: str, value: str) -> tuple[Any, ...] | None:
        return self._db.execute(query, [value]).fetchone()
