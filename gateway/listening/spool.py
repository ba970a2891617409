"""Clips that wait to be sent: files in `<machine>/<section>/`, whose names hold their metadata.

A recording for several sections is one file, with a hard link in the folder of each.
"""

import os
import re
import secrets
import shutil
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from gateway.files.times import EARLIEST
from gateway.listening.clock import Clock, uptime
from gateway.terminal import complain
from gateway.uploader import Destination

RECORD = ".record"  # the ending of a vibration record, whatever its format

_NAME = re.compile(r"(-?\d+\.\d{3})_([0-9a-f]{16})(?:_([0-9a-f]{8})_(-?\d+\.\d{3}))?(\.flac|\.wav|\.record)")
_DISK_RESERVE = 500_000_000  # bytes that are left to the system, or a twentieth of a small disk


class Clip(NamedTuple):
    time: float  # Unix
    id: str  # of the recording; by it, a section knows a retry
    destination: Destination
    size: int
    suffix: str
    boot: str | None = None  # with the uptime, for as long as nobody has confirmed the time
    uptime: float = 0.0

    @property
    def key(self) -> str:
        return f"{self.id}{self.destination}"

    @property
    def recorded_at(self) -> datetime:
        return datetime.fromtimestamp(round(self.time, 3), UTC)

    @property
    def name(self) -> str:
        return f"{self.time:.3f}_{self.id}{f'_{self.boot}_{self.uptime:.3f}' if self.boot else ''}{self.suffix}"

    def __str__(self) -> str:
        return f"{'/'.join(self.destination)} {self.recorded_at:%Y-%m-%dT%H:%M:%SZ}"


class Spool:
    """Recorders add to it, and one sender takes from it. When it is full, the oldest clips go."""

    def __init__(self, root: Path, destinations: list[Destination], limit: float, clock: Clock) -> None:
        self.root, self.limit, self.clock = root, limit, clock
        self.dropped = 0
        self.changed = threading.Event()
        self._lock = threading.RLock()
        self._clips: dict[str, Clip] = {}  # oldest first
        self._links: Counter[str] = Counter()  # of each recording
        self._bytes = 0
        self._reserved = dict.fromkeys(destinations, 0.0)  # the bytes that each section's next clip will need
        self._in_flight: str | None = None
        self._settled: tuple[float, bool] | None = None
        self._folders = {destination: root.joinpath(*map(_folder_name, destination)) for destination in destinations}
        for clip in sorted(clip for destination in destinations for clip in self._found_in(destination)):
            self._enter(clip)
        filled = {path.parent for path in root.glob("*/*/*") if _NAME.fullmatch(path.name)}
        for folder in sorted(filled - {*self._folders.values()}):
            complain(f"{folder} holds clips of a section that this command does not listen to. They are left alone.")
        self._evict()

    def __len__(self) -> int:
        return len(self._clips)

    def path(self, clip: Clip) -> Path:
        return self._folders[clip.destination] / clip.name

    def part_file(self, destination: Destination) -> Path:
        """Where to write a clip."""
        self._folders[destination].mkdir(parents=True, exist_ok=True)
        return self._folders[destination] / f"{secrets.token_hex(8)}.part"

    def add(self, part_file: Path, destinations: Sequence[Destination], began: float, suffix: str) -> None:
        """The `part_file` is one of the first destination's."""
        _sync_file(part_file)
        files = [(part_file, part_file.stem), *(self._linked(part_file, other) for other in destinations[1:])]
        size = part_file.stat().st_size
        with self._lock:
            boot_time, confirmed = self.confirm_times()
            boot = None if confirmed else self.clock.boot
            for destination, (file, recording) in zip(destinations, files, strict=True):
                clip = Clip(boot_time + began, recording, destination, size, suffix, boot, began)
                file.rename(self.path(clip))
                self._reserved[destination] = size / len(destinations)
                self._enter(clip)
            self._evict()
        for destination in destinations:
            _sync(self._folders[destination])
        self.changed.set()

    def _linked(self, part_file: Path, destination: Destination) -> tuple[Path, str]:
        """The same bytes in that section's folder, and their recording's id."""
        link = self.part_file(destination)
        with suppress(OSError):
            link.hardlink_to(part_file)
            return link, part_file.stem
        try:  # FAT has no links, and a copy takes room of its own
            _sync_file(shutil.copyfile(part_file, link))
        except OSError:
            link.unlink(missing_ok=True)
            raise
        return link, link.stem

    def _enter(self, clip: Clip) -> None:
        self._bytes += 0 if self._links[clip.id] else clip.size
        self._links[clip.id] += 1
        self._clips[clip.key] = clip

    def waiting(self) -> list[Clip]:
        with self._lock:
            return list(self._clips.values())

    def claim(self, clip: Clip | None) -> Clip | None:
        """The clip as it is by now, if it is still there. It stays so until another, or none, is claimed."""
        with self._lock:
            self._in_flight = clip.id if clip else None
            return self._clips.get(clip.key) if clip else None

    def remove(self, clip: Clip) -> None:
        with self._lock:
            if self._clips.pop(clip.key, None):
                self._links[clip.id] -= 1
                if not self._links[clip.id]:
                    del self._links[clip.id]
                    self._bytes -= clip.size
                self.path(clip).unlink(missing_ok=True)

    def drop(self, clip: Clip, why: str) -> None:
        self.remove(clip)
        self.lose(str(clip), why)

    def lose(self, what: str, why: str) -> None:
        self.dropped += 1
        complain(f"{what}: dropped ({self.dropped:,} so far). {why}")

    def confirm_times(self) -> tuple[float, bool]:
        """Correct unconfirmed timestamps, if the clock has changed. Gives the clock's reading."""
        with self._lock:
            reading = boot_time, confirmed = self.clock.reading()
            if self._settled and self._settled[1] == confirmed and abs(self._settled[0] - boot_time) < 1:
                return reading
            self._settled = reading
            unconfirmed = [clip for clip in self._clips.values() if clip.boot and clip.id != self._in_flight]
            ends = {clip.boot: clip.uptime for clip in sorted(unconfirmed, key=lambda clip: clip.uptime)}
            for clip in unconfirmed:
                if clip.boot == self.clock.boot:
                    self._retimestamp(clip, boot_time + clip.uptime, None if confirmed else clip.boot)
                elif confirmed and not EARLIEST.timestamp() <= clip.time <= boot_time + uptime():
                    complain(f"{clip}: recorded while the clock was never set. It is dated just before this boot.")
                    self._retimestamp(clip, boot_time - ends[clip.boot] + clip.uptime, None)
            self._clips = {clip.key: clip for clip in sorted(self._clips.values())}
            return reading

    def _retimestamp(self, clip: Clip, time: float, boot: str | None) -> None:
        dated = clip._replace(time=time, boot=boot)
        with suppress(OSError):  # sending it says what is wrong
            self.path(clip).rename(self.path(dated))
            self._clips[clip.key] = dated

    def _found_in(self, destination: Destination) -> list[Clip]:
        clips = []
        for path in self._folders[destination].glob("*"):
            if found := _NAME.fullmatch(path.name):
                time, recording, boot, began, suffix = found.groups()
                size = path.stat().st_size
                clips.append(Clip(float(time), recording, destination, size, suffix, boot, float(began or 0)))
            elif path.suffix == ".part":
                path.unlink()
                self.lose("/".join(destination), "The clip was still being recorded when the last run was cut short.")
        return clips

    def _evict(self) -> None:
        """A clip for each section always fits: they may end together, before the sender has run."""
        while len(self._clips) > len(self._folders) + self._links[self._in_flight or ""]:
            reserved, disk = sum(self._reserved.values()), shutil.disk_usage(self.root)
            if self._bytes + reserved > self.limit:
                why = f"The spool is full ({self.limit / 1e6:,g} MB), and this was its oldest clip."
            elif disk.free < min(_DISK_RESERVE, disk.total / 20) + reserved:
                why = "The disk is nearly full, and this was the oldest clip."
            else:
                return
            self.drop(next(clip for clip in self._clips.values() if clip.id != self._in_flight), why)


def _folder_name(name: str) -> str:
    return re.sub(r'[/\\:*?"<>|%]', lambda found: quote(found[0], safe=""), name)


def _sync_file(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    """So that a power cut does not lose the rename."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
