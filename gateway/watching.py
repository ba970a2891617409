"""`stethos watch`. It runs on recorders' small computers, so it loads nothing for sound or learning."""

import hashlib
import os
import signal
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from gateway.errors import Refusal, Unavailable
from gateway.files.growing import Body, Divisible, body_of
from gateway.files.layouts import digest, is_record, name_of, recordings_in
from gateway.files.riff import Header
from gateway.files.times import recorded_at, zone_named
from gateway.files.watched import Progress, Watched
from gateway.remote import described
from gateway.terminal import Columns, Rate, Rpm, Scale, Unit, Zone, complain, say
from gateway.types import VIBRATION

if TYPE_CHECKING:
    from gateway.uploader import Destination, Uploader

_UNFINISHED_FACTOR = 20  # times as long is waited for a file whose header says that it is not done
_OPEN_FILE_TIMEOUT = 600.0  # seconds are waited for a file that its recorder has not closed
_SENSOR_KEPT = 60.0  # seconds for which a section's kind of sensor is not asked again
_REST = 10  # times the CPU time of a scan passes before the next


def watch(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    machine: Annotated[str | None, typer.Option(help="By default, files lie in DIR/<machine>/<section>/.")] = None,
    section: Annotated[str | None, typer.Option()] = None,
    settle: Annotated[float, typer.Option(min=0.1, help="Seconds without a change before a file is complete.")] = 3.0,
    delete: Annotated[bool, typer.Option("--delete", help="Delete each file that the server has taken.")] = False,
    rpm: Rpm = None,
    rate: Rate = None,
    columns: Columns = None,
    unit: Unit = None,
    scale: Scale = None,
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
    with closing(Watched(private_folder(settings.data_dir) / "watched.db")) as watched, suppress(KeyboardInterrupt):
        options = {"rate": rate, "columns": columns, "unit": unit, "scale": scale}
        watcher = Watcher(folder.resolve(), destination, settle, watched, uploader, delete, zone, rpm, options)
        say(f"Watching {watcher.folder}")
        while True:
            try:
                watcher.send_complete_files()
                time.sleep(max(min(1.0, settle / 2), _REST * watcher.scan_seconds))
            except Unavailable as outage:
                time.sleep(uploader.back_off(outage))


Version = tuple[int, int]  # a file's size, and the nanosecond at which it was last written


class PendingFile(NamedTuple):
    """A file, for as long as it does not change."""

    recorded_at: datetime
    path: Path
    destination: "Destination"
    key: str
    version: Version
    since: float
    unsent_since: float  # which goes on through its changes


@dataclass
class Watcher:
    folder: Path
    destination: tuple[str, str] | None
    settle: float
    watched: Watched
    uploader: "Uploader"
    delete: bool = False
    zone: tzinfo | None = None
    rpm: float | None = None
    record_options: dict[str, Any] = field(default_factory=dict)
    waiting: dict[str, PendingFile] = field(default_factory=dict)  # by path
    done: dict[str, Version] = field(default_factory=dict)  # so that a scan costs such a file only its `stat`
    skipped: set[str] = field(default_factory=set)
    sensors: dict["Destination", tuple[float, str | None]] = field(default_factory=dict)  # as asked at that time
    scan_seconds: float = 0.0

    def send_complete_files(self) -> None:
        being_written, began = cache(_files_being_written), time.process_time()
        self._scan(being_written)
        self.scan_seconds = min(1.0, time.process_time() - began)
        for file in sorted(self.waiting.values()):
            if self.uploader.is_due(file.destination, file.key):
                with suppress(FileNotFoundError):  # the recorder may rename or delete it at any time
                    self._send_if_complete(file, being_written)

    def _scan(self, being_written: Callable[[], set[str]]) -> None:
        waiting: dict[str, PendingFile] = {}
        done: dict[str, Version] = {}
        skipped: dict[str, str] = {}
        destination_in = cache(self._destination)
        for path in recordings_in(self.folder, skipped.__setitem__, records=True):
            try:
                if self.done.get(path) == (version := _version(path)):
                    done[path] = version
                elif why := self._unwanted(path, destination := destination_in(os.path.dirname(path))):
                    skipped[path] = why
                elif not self.watched.is_sent(key := _hashed(f"{destination}{path}:{version[0]}:{version[1]}")):
                    waiting[path] = self._pending(path, destination, key, version)
                elif not (self.delete and self.watched.is_kept(key)):
                    done[path] = version
                elif os.path.realpath(path) not in being_written():
                    os.unlink(path)
                    self.watched.forget(key)
            except OSError as error:
                skipped[path] = f"it cannot be looked at or deleted ({error.strerror})"
        for key in {file.key for file in self.waiting.values()} - {file.key for file in waiting.values()}:
            self.uploader.forget(key)
        self.waiting, self.done = waiting, done
        self._report_skipped(skipped)

    def _report_skipped(self, skipped: dict[str, str]) -> None:
        """Each once. A file that is still being written may get its true name yet."""
        self.skipped &= skipped.keys()
        for path in sorted(skipped.keys() - self.skipped):
            with suppress(OSError):
                if abs(time.time() - os.stat(path).st_mtime) >= self.settle:
                    self.skipped.add(path)
                    complain(f"{path}: skipped, since {skipped[path]}.")

    def _destination(self, folder: str) -> "Destination":
        return self.destination or tuple(map(name_of, Path(folder).relative_to(self.folder).parts[:2]))

    def _unwanted(self, path: str, destination: "Destination") -> str | None:
        if len(destination) < 2:
            return "it is not in DIR/<machine>/<section>/. Move it, or give --machine and --section"
        if is_record(path) and not self._has_vibration(destination):
            return "the server knows of no vibration sensor in its section"
        return None

    def _has_vibration(self, destination: "Destination") -> bool:
        from gateway.client import Rejected

        if destination not in self.sensors or time.monotonic() - self.sensors[destination][0] > _SENSOR_KEPT:
            try:
                kind = self.uploader.client.sensor_kind(*destination)
            except Rejected as rejection:
                complain(f"{'/'.join(destination)}: {rejection}")
                kind = None
            self.sensors[destination] = time.monotonic(), kind
        return self.sensors[destination][1] in VIBRATION

    def _pending(self, path: str, destination: "Destination", key: str, version: Version) -> PendingFile:
        if (before := self.waiting.get(path)) and before.key == key:
            return before
        when = recorded_at(Path(path), self.zone, self._has_vibration(destination))
        when, now = when or datetime.fromtimestamp(version[1] / 1e9, UTC), time.monotonic()
        return PendingFile(when, Path(path), destination, key, version, now, before.unsent_since if before else now)

    def _send_if_complete(self, file: PendingFile, being_written: Callable[[], set[str]]) -> None:
        """One that is never complete is sent in parts, if it can be divided."""
        unchanged, is_overdue = time.monotonic() - file.since, file.since - file.unsent_since > _OPEN_FILE_TIMEOUT
        if unchanged < self.settle and not is_overdue:
            return
        try:
            with file.path.open("rb") as content:
                body = body_of(file.path, content, header := Header.of(content))
                timeout = self.settle * (_UNFINISHED_FACTOR if header.unfinished or header.cut_off else 1)
                if os.path.realpath(file.path) in being_written():
                    timeout = max(timeout, _OPEN_FILE_TIMEOUT)
                is_complete = unchanged >= timeout and _version(file.path) == file.version
                if is_complete or (is_overdue and isinstance(body, Divisible)):
                    self._send(file, body, is_complete)
        except FileNotFoundError:
            raise
        except OSError as error:
            self.uploader.put_off(file.path, file.key, f"The file cannot be read ({error.strerror}).")

    def _send(self, file: PendingFile, body: Body, is_complete: bool) -> None:
        """All of it, or what was added since it was scored."""
        from gateway.uploader import PermanentError

        place = _hashed(f"{file.destination}{file.path}")
        earlier = self.watched.progress(place)
        if earlier and not (earlier.length <= body.length and body.digest(earlier.length) == earlier.digest):
            earlier = None  # another recording of the same name
        is_known = bool(earlier and earlier.length == body.length)  # only its header or its tags have changed
        if is_known and body.start + body.length == file.version[0] and self.watched.was_complete(place):
            earlier, is_known = None, False  # it was saved anew, as a dead microphone's silence is
        try:
            progress = earlier if is_known else self._scored(file, body, earlier, is_complete)
        except PermanentError as refusal:
            complain(f"{file.path}: {refusal}")
            progress = Progress(body.length, body.digest(body.length), file.version[1] / 1e9, False)
        if progress:
            self.watched.advance(place, file.key, progress)
            if is_complete and progress.length == body.length:
                self.watched.mark_sent(file.key)
            elif not is_complete and body.seconds(body.length - progress.length) < 1:
                self.waiting[str(file.path)] = file._replace(unsent_since=time.monotonic())

    def _scored(self, file: PendingFile, body: Body, earlier: Progress | None, is_complete: bool) -> Progress | None:
        """None if the file must wait."""
        first, last, written = earlier.length if earlier else 0, body.length, file.version[1] / 1e9
        when = file.recorded_at
        if earlier:
            when = datetime.fromtimestamp(max(earlier.until, written - body.seconds(last - first)), UTC)
        if isinstance(body, Divisible) and (earlier or not is_complete):
            data, last = body.part(first, is_complete)
            with TemporaryDirectory() as folder:
                (part := Path(folder, file.path.name)).write_bytes(data)
                answer = self._answer(file, part, when)
        else:
            answer = self._answer(file, file.path, when)
        if not answer:
            return None
        say(f"{file.path}{', as it has grown' if earlier else ''}: {described(answer)}")
        unwanted = answer.get("keep_routine_audio") is False and answer["status"] != "anomalous"
        kept = (answer["audio_kept"] or unwanted) and (not earlier or earlier.kept)
        if self.delete and not kept:
            complain(f"{file.path}: not deleted, since the server has no room for it.")
        return Progress(last, body.digest(last), written - body.seconds(body.length - last), kept)

    def _answer(self, file: PendingFile, content: Path, when: datetime) -> Any:
        """The same sound at the same time counts once, wherever it is moved."""
        with content.open("rb") as opened:
            identity = f"{digest(opened)}@{when.timestamp()}"
        options = self.record_options if self._has_vibration(file.destination) else {}
        when = min(when, datetime.now(UTC))
        return self.uploader.send(content, file.destination, file.key, identity, when, self.rpm, **options)


def _version(path: str | Path) -> Version:
    stat = os.stat(path)
    return stat.st_size, stat.st_mtime_ns


def _hashed(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()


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
