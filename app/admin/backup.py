"""A backup is a data folder: a SQLite file, and the files that its rows name. So one copy serves both ways.

Every file is checked against the digest that the database has for it, and the rows come last.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, inspect, select, text, true
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from app.admin import rows
from app.db import Database
from app.db.migrate import migrate
from app.db.tables.plant import Clip, Machine, Section
from app.infra.storage import Folder, Storage, sync_folder
from app.learning import versions
from app.service import Service
from app.settings import Settings
from models.errors import Refusal
from models.progress import Progress
from models.sound.audio import digest

_DATABASE = "stethos.db"
_UNFINISHED = "unfinished"  # the folder in which the database is written, to be moved out last
_BATCH, _THREADS = 200, 8  # files

Files = dict[str, str]  # by key: the digest, or what is wrong


class Damaged(Refusal):
    def __init__(self, faults: list[str]) -> None:
        super().__init__("\n".join(faults))


def back_up(source: Service, folder: Path, progress: Progress) -> list[str]:
    """Copy one moment of a running installation. Names the files that were missing or damaged at the source."""
    with _claimed(folder) as draft, _opened(draft) as target:
        migrate(target)
        storage, copied, faults = Folder(folder / "storage"), set[str](), Files()
        while True:
            with _snapshot(source.db) as reader:
                files = _files(reader)
                new = {key: files[key] for key in files.keys() - copied - faults.keys()}
                failed = _copy_files(new, source.storage, storage, progress.share(0, 0.7))
                copied |= new.keys() - failed.keys()
                faults |= failed
                if failed and _were_deleted(source.db, failed):
                    continue  # this moment cannot be had whole any more, so take a later one
                storage.delete(*(copied - files.keys()))
                with target.write() as db:
                    rows.copy(reader, db.connection(), progress.share(0.7, 1))
                return _described(reader, {key: faults[key] for key in faults.keys() & files.keys()})


def restore(folder: Path, target: Service, progress: Progress, allow_damage: bool = False) -> list[str]:
    """Fill an empty installation, which stays empty if that fails. The backup is only read."""
    with _readable(folder, target.settings.folder()) as source, _snapshot(source) as reader:
        # Holding the writers' turn throughout also keeps a running sweep from the files.
        with target.db.write(lasting=True) as db:
            rows.require_empty(db.connection())
            faults = _copy_files(_files(reader), Folder(folder / "storage"), target.storage, progress.share(0, 0.7))
            if faults and not allow_damage:
                raise Damaged(_described(reader, faults))
            rows.copy(reader, db.connection(), progress.share(0.7, 1))
        return _described(reader, faults)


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


@contextmanager
def _snapshot(database: Database) -> Iterator[Connection]:
    options = {} if database.is_sqlite else {"isolation_level": "REPEATABLE READ"}
    with database.engine.connect().execution_options(**options) as connection, connection.begin():
        yield connection


def _files(reader: Connection) -> Files:
    with Session(reader) as db:
        parts = {f"models/{part}": part for part in versions.parts_only_in(db, true())}
    clips = reader.execute(select(Clip.audio, Clip.digest).where(Clip.audio.is_not(None)))
    return parts | {key: content for key, content in clips if key}


def _were_deleted(database: Database, files: Files) -> bool:
    with _snapshot(database) as reader:
        return bool(files.keys() - _files(reader).keys())


def _copy_files(files: Files, source: Storage, target: Storage, progress: Progress) -> Files:
    """What is wrong with each one that was left out."""

    def copy(key: str) -> str | None:
        try:
            file = source.open(key)
        except FileNotFoundError:
            return "missing"
        with file:
            if digest(file) != files[key]:
                return "damaged"
            target.put(key, file)
        return None

    keys, faults = sorted(files), Files()
    with ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, len(keys), _BATCH):
            progress(start / len(keys), "copying audio and models")
            some = keys[start : start + _BATCH]
            faults |= {key: fault for key, fault in zip(some, pool.map(copy, some), strict=True) if fault}
    return faults


def _described(reader: Connection, faults: Files) -> list[str]:
    clips = select(Clip.id, Machine.name, Section.name).join(Clip.section).join(Section.machine)

    def what(key: str) -> str:
        clip = reader.execute(clips.where(Clip.audio == key)).first()
        return "clip {} of {}/{}".format(*clip) if clip else "a part of a model"

    return [f"{key} is {fault} ({what(key)})" for key, fault in sorted(faults.items())]
