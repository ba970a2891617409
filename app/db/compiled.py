"""The look-ups that every upload makes. SQLAlchemy takes five times as long to run one as SQLite does."""

from collections import namedtuple
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from sqlalchemy import PoolProxiedConnection, Select
from sqlalchemy.dialects import sqlite

_SQLITE = sqlite.dialect(paramstyle="named")


class Compiled:
    """A query whose values are all bound by name, as text or whole numbers."""

    def __init__(self, query: Select[*tuple[Any, ...]]) -> None:
        self.query = query
        columns = query.selected_columns
        self._readers = [column.type.dialect_impl(_SQLITE).result_processor(_SQLITE, None) for column in columns]
        self._row: Any = namedtuple("_row", columns.keys())  # type: ignore[misc]

    @cached_property
    def _sql(self) -> str:
        return str(self.query.compile(dialect=_SQLITE))

    def first(self, connection: PoolProxiedConnection, values: Mapping[str, object]) -> Any:
        """The first row on SQLite, or None."""
        for row in connection.cursor().execute(self._sql, values).fetchall():
            return self._row._make(read(cell) if read else cell for read, cell in zip(self._readers, row, strict=True))
        return None
