"""Copying every table from one database to an empty one, of either kind."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Connection,
    LargeBinary,
    Table,
    Text,
    cast,
    delete,
    func,
    select,
    text,
    type_coerce,
    update,
)

from app.db.base import Instant, Row
from app.db.identity import last_id
from app.db.tables.access import Key
from app.db.tables.admin import LeaseRow, Orphan, Site, Worker
from app.db.tables.notify import MqttLink
from models.errors import Refusal
from models.progress import Progress

_AT_ONCE, _FILES_AT_ONCE = 2_000, 50  # rows, and rows that may each hold a file


def _tables() -> list[Table]:
    """Those that hold a plant's records, and not the passing state of its processes."""
    transient = Worker.__table__, Orphan.__table__, LeaseRow.__table__
    return [table for table in Row.metadata.sorted_tables if table not in transient]


def require_empty(writer: Connection) -> None:
    """What a first start writes by itself does not count."""
    writer.execute(delete(Key).filter_by(purpose="link"))
    writer.execute(delete(MqttLink))
    if any(writer.scalar(select(table.c.id).limit(1)) for table in _tables() if table is not Site.__table__):
        raise Refusal("The destination already holds data, which is never overwritten. Choose an empty one.")


def copy(reader: Connection, writer: Connection, progress: Progress) -> None:
    installed_at = writer.scalar(select(Site.created_at))
    writer.execute(delete(Site))
    for table, share in progress.each(_tables()):
        share(0, f"copying {table.name}")
        _copy_rows(table, reader, writer)
        _continue_ids(writer, table.name, last_id(reader, table.name))
    # The copy is another installation, with storage of its own.
    writer.execute(update(Site).values(created_at=installed_at, storage_fault=None))


def _copy_rows(table: Table, reader: Connection, writer: Connection) -> None:
    """As the drivers give and take them: parsing times and JSON would take most of the time."""
    raw = [
        cast(c, Text) if isinstance(c.type, JSON) else type_coerce(c, BigInteger) if isinstance(c.type, Instant) else c
        for c in table.c
    ]
    names = ", ".join(map(writer.dialect.identifier_preparer.quote, table.c.keys()))
    marks = ", ".join(["?" if writer.dialect.name == "sqlite" else "%s"] * len(raw))
    at_once = _FILES_AT_ONCE if any(isinstance(column.type, LargeBinary) for column in table.c) else _AT_ONCE
    rows = reader.execute(select(*raw).order_by(table.c.id), execution_options={"yield_per": at_once})
    for page in rows.partitions():
        writer.exec_driver_sql(f'INSERT INTO "{table.name}" ({names}) VALUES ({marks})', [tuple(row) for row in page])


def _continue_ids(connection: Connection, table: str, last: int) -> None:
    if connection.dialect.name == "sqlite":
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), {"table": table})
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:table, :last)"), {"table": table, "last": last})
    elif last:
        connection.execute(select(func.setval(func.pg_get_serial_sequence(table, "id"), last)))
