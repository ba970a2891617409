"""What tells a database from a copy of it."""

from pathlib import Path

from sqlalchemy import Connection, func, select, text

_CLUSTER = text(
    "SELECT system_identifier, oid FROM pg_control_system(), pg_database WHERE datname = current_database()"
)


def last_id(connection: Connection, table: str) -> int:
    """The last id that was given out. It may be of a deleted row, which others still name."""
    if connection.dialect.name == "sqlite":
        return connection.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :table"), {"table": table}) or 0
    return connection.scalar(select(func.pg_sequence_last_value(func.pg_get_serial_sequence(table, "id")))) or 0


def place(connection: Connection, storage_folder: Path | None) -> str:
    """Where it lives, however it is reached. A data folder may move, if its storage moves with it."""
    if connection.dialect.name != "sqlite":
        return "PostgreSQL cluster {}, database {}".format(*connection.execute(_CLUSTER).one())
    file = Path(str(connection.engine.url.database)).resolve()
    if storage_folder and storage_folder.resolve().parent == file.parent:
        return f"../{file.name}"
    return f"{file}, inode {file.stat().st_ino}"
