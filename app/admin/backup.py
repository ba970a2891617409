"""A backup is a data folder: a SQLite file, and the files that its rows name. So one copy serves both ways.

Every file is checked against the digest that the database has for it, and the rows come last.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DatabaseError

from app.admin import files, rows
from app.admin.files import Files
from app.db import Database
from app.db.migrate import migrate
from app.infra.storage.folder import Folder, sync_folder
from app.service import Service
from app.settings import Settings
from models.errors import Refusal
from models.progress import Progress

_DATABASE = "stethos.db"
_UNFINISHED = "unfinished"  # the folder in which the database is written, to be moved out last


class Damaged(Refusal):
    """Its message names the files, one a line."""


def back_up(source: Service, folder: Path, progress: Progress) -> list[str]:
    """Copy one moment of a running installation. Names the files that were missing or damaged at the source."""
    with _claimed(folder) as draft, _opened(draft) as target:
        migrate(target)
        storage, copied, faults = Folder(folder / "storage"), set[str](), Files()
        while True:
            with source.db.snapshot() as reader:
                named = files.named(reader)
                new = {key: named[key] for key in named.keys() - copied - faults.keys()}
                failed = files.copy(new, source.storage, storage, progress.share(0, 0.7))
                copied |= new.keys() - failed.keys()
                faults |= failed
                if files.still_named(source.db, failed) != failed:
                    continue  # this moment cannot be had whole any more, so take a later one
                storage.delete(*(copied - named.keys()))
                with target.write() as db:
                    rows.copy(reader, db.connection(), progress.share(0.7, 1))
                return files.described(reader, {key: faults[key] for key in faults.keys() & named.keys()})


def restore(folder: Path, target: Service, progress: Progress, allow_damage: bool = False) -> list[str]:
    """Fill an empty installation, which stays empty if that fails. The backup is only read."""
    with _readable(folder, target.settings.folder()) as source, source.snapshot() as reader:
        # Holding the writers' turn throughout also keeps a running sweep from the files.
        with target.db.write(lasting=True) as db:
            rows.require_empty(db.connection())
            faults = files.copy(files.named(reader), Folder(folder / "storage"), target.storage, progress.share(0, 0.7))
            if faults and not allow_damage:
                raise Damaged("\n".join(files.described(reader, faults)))
            rows.copy(reader, db.connection(), progress.share(0.7, 1))
        return files.described(reader, faults)


@contextmanager
def _claimed(folder: Path) -> Iterator[Path]:
    """Where to write the database. It takes its place once the block is through; a failure leaves nothing."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft, descriptor = folder / _UNFINISHED, os.open(folder, os.O_RDONLY)

    def clear() -> None:
        for path in (folder / "storage", draft):
            shutil.rmtree(path, ignore_errors=True)

    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal(f"Another backup is being written to {folder}. Wait for it.") from None
        broke_off = (draft / _DATABASE).exists()
        if (folder / _DATABASE).exists() or (not broke_off and ((folder / "storage").exists() or draft.exists())):
            raise Refusal(f"{folder} already holds data, which is never overwritten. Choose an empty folder.")
        clear()
        try:
            draft.mkdir()
            yield draft
        except BaseException:
            clear()
            raise
        (draft / _DATABASE).rename(folder / _DATABASE)
        sync_folder(folder)
        shutil.rmtree(draft)
    finally:
        os.close(descriptor)


@contextmanager
def _opened(folder: Path) -> Iterator[Database]:
    database = Database(Settings(data_dir=folder, database_url=None))
    try:
        yield database
        # Closing would do it too, but would keep quiet about a full disk.
        database.row(text("PRAGMA wal_checkpoint(TRUNCATE)"))
    finally:
        database.engine.dispose()


@contextmanager
def _readable(folder: Path, scratch: Path) -> Iterator[Database]:
    """A copy of the backup's database, checked and brought up to date."""
    broke_off = Refusal(f"The backup in {folder} broke off before it was complete. Use another one.")
    if (folder / _UNFINISHED / _DATABASE).exists():
        raise broke_off
    if not (folder / _DATABASE).is_file():
        raise Refusal(f"{folder} is not a backup. Name a folder that `stethos backup` wrote.")
    for left in scratch.glob("restoring-*"):  # by a restore that was killed
        shutil.rmtree(left, ignore_errors=True)
    with TemporaryDirectory(prefix="restoring-", dir=scratch) as name, _opened(Path(name)) as database:
        shutil.copyfile(folder / _DATABASE, Path(name) / _DATABASE)
        with suppress(FileNotFoundError):
            shutil.copyfile(folder / f"{_DATABASE}-wal", Path(name) / f"{_DATABASE}-wal")
        try:
            verdict = database.row(text("PRAGMA integrity_check(1)"))[0]
        except DatabaseError as error:
            verdict = str(error.orig)
        if verdict != "ok":
            raise Refusal(f"{folder / _DATABASE} is damaged ({verdict.splitlines()[-1]}). Use another backup.")
        with database.engine.connect() as connection:
            if _has_no_rows(connection):
                raise broke_off
        migrate(database)
        yield database


def _has_no_rows(connection: Connection) -> bool:
    """The first release wrote its database in place, and committed all rows at the end."""
    tables = {"site", "machine_types"}.intersection(inspect(connection).get_table_names())
    return not any(connection.scalar(text(f"SELECT 1 FROM {table}")) for table in tables)
