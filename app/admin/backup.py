"""A backup is a data folder: a SQLite file, and the files that its rows name. So one copy serves both ways."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import JSON, BigInteger, Connection, Table, Text, cast, delete, func, select, text, type_coerce

from app.db.base import Instant, Row
from app.db.migrate import migrate, require_current
from app.db.tables.access import Key
from app.db.tables.admin import Site, Worker
from app.db.tables.learning import Model
from app.db.tables.plant import Clip
from app.service import Service
from models.errors import Refusal
from models.progress import Progress
from models.scoring.manifest import Manifest

_AT_ONCE = 2_000  # rows
_FILES_AT_ONCE = 8


def copy(source: Service, target: Service, progress: Progress) -> list[str]:
    """Copy one moment of a running installation into an empty one. Returns the files that were missing."""
    require_current(source.db)
    migrate(target.db)
    tables = [table for table in Row.metadata.sorted_tables if table is not Worker.__table__]
    snapshot = {} if source.db.is_sqlite else {"isolation_level": "REPEATABLE READ"}
    with source.db.engine.connect().execution_options(**snapshot) as reader, target.db.write() as db:
        writer = db.connection()
        writer.execute(delete(Key).filter_by(purpose="link"))  # a first start prints one
        if any(writer.scalar(select(table.c.id).limit(1)) for table in tables if table is not Site.__table__):
            raise Refusal("The destination already holds data, which is never overwritten. Choose an empty one.")
        writer.execute(delete(Site))
        # The rows are committed last, so a copy that breaks off leaves an empty installation, not half of one.
        missing = _copy_files(sorted(set(_files(reader))), source, target, progress.share(0, 0.7))
        for table, share in progress.share(0.7, 1).each(tables):
            share(0, f"copying {table.name}")
            _copy_rows(table, reader, writer)
            _continue_ids(writer, table.name, _last_id(reader, table.name))
    return missing


def _copy_files(keys: list[str], source: Service, target: Service, progress: Progress) -> list[str]:
    def copied(key: str) -> bool:
        try:
            with source.storage.open(key) as file:
                target.storage.put(key, file)
        except FileNotFoundError:
            return False
        return True

    missing = []
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        for start in range(0, len(keys), _AT_ONCE // 10):
            progress(start / len(keys), "copying audio and models")
            some = keys[start : start + _AT_ONCE // 10]
            missing += [key for key, found in zip(some, pool.map(copied, some), strict=True) if not found]
    return missing


def _copy_rows(table: Table, reader: Connection, writer: Connection) -> None:
    """As the drivers give and take them: parsing times and JSON would take most of the time."""
    raw = [
        cast(c, Text) if isinstance(c.type, JSON) else type_coerce(c, BigInteger) if isinstance(c.type, Instant) else c
        for c in table.c
    ]
    names = ", ".join(map(writer.dialect.identifier_preparer.quote, table.c.keys()))
    marks = ", ".join(["?" if writer.dialect.name == "sqlite" else "%s"] * len(raw))
    rows = reader.execute(select(*raw).order_by(table.c.id), execution_options={"yield_per": _AT_ONCE})
    for page in rows.partitions():
        writer.exec_driver_sql(f"INSERT INTO {table.name} ({names}) VALUES ({marks})", [tuple(row) for row in page])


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
