"""`stethos watch`. It runs on recorders' small computers, so it loads nothing for sound or learning."""

import hashlib
import os
import signal
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from gateway.errors import Refusal, Unavailable
from gateway.files.layouts import digest, recordings_in
from gateway.files.riff import Header
from gateway.files.times import recorded_at, zone_named
from gateway.remote import described
from gateway.terminal import Rpm, Zone, complain, say

if TYPE_CHECKING:
    from gateway.uploader import Destination, Uploader

_UNFINISHED_FACTOR = 20  # times as long is waited for a file whose header says that it is not done
_OPEN_FILE_TIMEOUT = 600.0  # seconds are waited for a file that its recorder has not closed
_FINGERPRINT_BYTES = 1 << 14  # bytes of samples that tell one recording from the next of the same name
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS sent (key TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS scored (
        opening TEXT PRIMARY KEY, key TEXT UNIQUE, size INTEGER, modified REAL, kept INTEGER
    ) WITHOUT ROWID;
"""


def watch(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    machine: Annotated[str | None, typer.Option(help="By default, files lie in DIR/<machine>/<section>/.")] = None,
    section: Annotated[str | None, typer.Option()] = None,
    settle: Annotated[float, typer.Option(min=0.1, help="Seconds without a change before a file is complete.")] = 3.0,
    delete: Annotated[bool, typer.Option("--delete", help="Delete each file that the server has taken.")] = False,
    rpm: Rpm = None,
    timezone: Zone = None,
) -> None:
    """Score a recorder's files as they are completed. Each is sent once, whatever stops in between."""
    from gateway.settings import ClientSettings, private_folder
    from gateway.uploader import Uploader

    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder. Name the one that the recorder writes to.")
    if bool(machine) != bool(section):
        raise Refusal("Give both --machine and --section, or neither.")
    destination, zone = (machine, section) if machine and section else None, zone_named(timezone) if timezone else None
    uploader = Uploader(settings := ClientSettings.load())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        closing(sqlite3.connect(private_folder(settings.data_dir) / "watched.db", isolation_level=None)) as db,
        suppress(KeyboardInterrupt),
    ):
        db.executescript(_SCHEMA)
        watcher = Watcher(folder.resolve(), destination, settle, db, uploader, delete, zone, rpm)
        say(f"Watching {watcher.folder}")
        while True:
            try:
                watcher.send_complete_files()
                time.sleep(min(1.0, settle / 2))
            except Unavailable as outage:
                time.sleep(uploader.back_off(outage))


class PendingFile(NamedTuple):
    """A file, for as long as it does not change."""

    recorded_at: datetime
    path: Path
    destination: "Destination"
    key: str
    stat: os.stat_result
    since: float


@dataclass
class Watcher:
    folder: Path
    destination: tuple[str, str] | None
    settle: float
    db: sqlite3.Connection
    uploader: "Uploader"
    delete: bool = False
    zone: tzinfo | None = None
    rpm: float | None = None
    waiting: dict[str, PendingFile] = field(default_factory=dict)
    skipped: set[Path] = field(default_factory=set)

    def send_complete_files(self) -> None:
        being_written = cache(_files_being_written)
        self._scan(being_written)
        for file in sorted(self.waiting.values()):
            unchanged = time.monotonic() - file.since
            if unchanged < self.settle or not self.uploader.is_due(file.destination, file.key):
                continue
            with suppress(FileNotFoundError):  # the recorder may rename or delete it at any time
                header, fingerprint = _header_and_fingerprint(file)
                timeout = self.settle * _UNFINISHED_FACTOR * (header.unfinished or header.cut_off)
                if os.path.realpath(file.path) in being_written():
                    timeout = max(timeout, _OPEN_FILE_TIMEOUT)
                if unchanged >= timeout and self._key(file.path, file.path.stat()) == file.key:
                    self._send(file, fingerprint)

    def _scan(self, being_written: Callable[[], set[str]]) -> None:
        waiting: dict[str, PendingFile] = {}
        skipped: dict[Path, str] = {}
        for path in recordings_in(self.folder, skipped.__setitem__):
            with suppress(OSError):
                key, destination = self._key(path, stat := path.stat()), self._destination(path)
                if len(destination) < 2:
                    skipped[path] = "it is not in DIR/<machine>/<section>/. Move it, or give --machine and --section"
                elif not self._row("SELECT 1 FROM sent WHERE key = ?", key):
                    waiting[key] = self.waiting.get(key) or PendingFile(
                        recorded_at(path, self.zone) or datetime.fromtimestamp(stat.st_mtime, UTC),
                        *(path, destination, key, stat, time.monotonic()),
                    )
                elif self.delete and self._row("SELECT 1 FROM scored WHERE key = ? AND kept", key):
                    try:
                        if os.path.realpath(path) not in being_written():
                            self._delete(path, key)
                    except OSError as error:
                        skipped[path] = f"it was sent but cannot be deleted ({error.strerror})"
        for key in self.waiting.keys() - waiting.keys():
            self.uploader.forget(key)
        self.waiting = waiting
        self._report_skipped(skipped)

    def _report_skipped(self, skipped: dict[Path, str]) -> None:
        """Each once. A file that is still being written may get its true name yet."""
        self.skipped &= skipped.keys()
        for path in sorted(skipped.keys() - self.skipped):
            with suppress(OSError):
                if abs(time.time() - path.stat().st_mtime) >= self.settle:
                    self.skipped.add(path)
                    complain(f"{path}: skipped, since {skipped[path]}.")

    def _destination(self, path: Path) -> "Destination":
        return self.destination or path.relative_to(self.folder).parent.parts[:2]

    def _key(self, path: Path, stat: os.stat_result) -> str:
        return hashlib.sha256(
            os.fsencode(f"{self._destination(path)}{path}:{stat.st_size}:{stat.st_mtime_ns}")
        ).hexdigest()

    def _row(self, query: str, value: str) -> tuple[float, ...] | None:
        return self.db.execute(query, [value]).fetchone()

    def _send(self, file: PendingFile, fingerprint: str) -> None:
        """The same sound at the same time counts once, wherever it is moved."""
        from gateway.uploader import PermanentError

        earlier = self._row("SELECT size, modified FROM scored WHERE opening = ?", fingerprint)
        if earlier and earlier[0] < file.stat.st_size:
            self.settle = max(self.settle, min(_OPEN_FILE_TIMEOUT, 2 * (file.stat.st_mtime - earlier[1])))
            complain(
                f"{file.path}: it grew after it was scored, and is not scored again. "
                f"From now on a file must rest for {self.settle:.0f} s; give that as --settle."
            )
        else:
            content = file.key
            with suppress(OSError), file.path.open("rb") as opened:
                content = digest(opened)
            identity, when = f"{content}@{file.recorded_at.timestamp()}", min(file.recorded_at, datetime.now(UTC))
            try:
                if not (answer := self.uploader.send(file.path, file.destination, file.key, identity, when, self.rpm)):
                    return
                unwanted = answer.get("keep_routine_audio") is False and answer["status"] != "anomalous"
                deletable = answer["audio_kept"] or unwanted
                row = fingerprint, file.key, file.stat.st_size, file.stat.st_mtime, deletable
                self.db.execute("INSERT OR REPLACE INTO scored VALUES (?, ?, ?, ?, ?)", row)
                say(f"{file.path}: {described(answer)}")
                if self.delete and not deletable:
                    complain(f"{file.path}: not deleted, since the server has no room for it.")
            except PermanentError as refusal:
                complain(f"{file.path}: {refusal}")
        self.db.execute("INSERT OR IGNORE INTO sent VALUES (?)", [file.key])

    def _delete(self, path: Path, key: str) -> None:
        path.unlink()
        for table in ("sent", "scored"):
            self.db.execute(f"DELETE FROM {table} WHERE key = ?", [key])


def _header_and_fingerprint(file: PendingFile) -> tuple[Header, str]:
    """Its header, and a fingerprint that stays the same as it grows."""
    try:
        with file.path.open("rb") as content:
            content.seek((header := Header.of(content)).start)
            fingerprint = hashlib.sha256(
                os.fsencode(f"{file.destination}{file.path}") + content.read(_FINGERPRINT_BYTES)
            ).hexdigest()
            return header, fingerprint
    except OSError:  # sending it says why
        return Header(), file.key


def _files_being_written() -> set[str]:
    """As far as the system tells: on Linux, by this user's programs."""
    paths = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError), os.scandir(process / "fd") as links:
            for link in links:
                with suppress(OSError):
                    if link.stat(follow_symlinks=False).st_mode & 0o200:
                        paths.add(os.readlink(link))
    return paths
