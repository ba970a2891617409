"""A backup is a data folder: a SQLite file, and the files that its rows name. So one copy serves both ways."""

from collections.abc import Iterator

from sqlalchemy import Connection, delete, func, insert, select, text

from app.db.base import Row
from app.db.migrate import migrate, require_current
from app.db.tables import Clip, Model, Site, Worker
from app.service import Service
from models.errors import Refusal
from models.manifest import Manifest
from models.progress import Progress

_AT_ONCE = 2_000


def copy(source: Service, target: Service, progress: Progress) -> list[str]:
    """Copy one moment of a running installation into an empty one. Returns the files that were missing."""
    require_current(source.db)
    migrate(target.db)
    tables = [table for table in Row.metadata.sorted_tables if table is not Worker.__table__]
    snapshot = {} if source.db.is_sqlite else {"isolation_level": "REPEATABLE READ"}
    with source.db.engine.connect().execution_options(**snapshot) as reader, target.db.write() as db:
        writer = db.connection()
        if any(writer.scalar(select(table.c.id).limit(1)) for table in tables if table is not Site.__table__):
            raise Refusal("The destination already holds data, which is never overwritten. Choose an empty one.")
        writer.execute(delete(Site))
        # The rows are committed last, so a copy that breaks off leaves an empty installation, not half of one.
        keys, missing = sorted(set(_files(reader))), []
        for done, key in enumerate(keys):
            progress(0.9 * done / len(keys), "copying audio and models")
            try:
                with source.storage.open(key) as file:
                    target.storage.put(key, file)
            except FileNotFoundError:
                missing.append(key)
        for table, share in progress.share(0.9, 1).each(tables):
            share(0, f"copying {table.name}")
            rows = reader.execute(select(table).order_by(table.c.id), execution_options={"yield_per": _AT_ONCE})
            for page in rows.mappings().partitions():
                writer.execute(insert(table), [dict(row) for row in page])
            _continue_ids(writer, table.name, _last_id(reader, table.name))
    return missing


def _files(reader: Connection) -> Iterator[str]:
    yield from filter(None, reader.scalars(select(Clip.audio)))
    for document in reader.scalars(select(Model.manifest)):
        yield from (f"models/{part}" for part in Manifest.load(document).parts())


def _last_id(connection: Connection, table: str) -> int:
    """The last id that was given out. It may be of a deleted row, which others still name."""
    if connection.dialect.name == "sqlite":
        return connection.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :table"), {"table": table}) or 0
    return connection.scalar(select(func.pg_sequence_last_value(func.pg_get_serial_sequence(table, "id")))) or 0


def _continue_ids(connection: Connection, table: str, last: int) -> None:
    if connection.dialect.name == "sqlite":
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), {"table": table})
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:table, :last)"), {"table": table, "last": last})
    elif last:
        connection.execute(select(func.setval(func.pg_get_serial_sequence(table, "id"), last)))
