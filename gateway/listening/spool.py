"""Clips that wait to be sent: FLAC files in `<machine>/<section>/`, whose names say all there is to know."""

import os
import re
import secrets
import shutil
import threading
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from gateway.files.times import EARLIEST
from gateway.listening.clock import Clock, uptime
from gateway.terminal import complain
from gateway.uploader import Place

_NAME = re.compile(r"(-?\d+\.\d{3})_([0-9a-f]{16})(?:_([0-9a-f]{8})_(-?\d+\.\d{3}))?\.flac")
_RESERVE = 500_000_000  # bytes that are left to the system, or a twentieth of a small disk


class Clip(NamedTuple):
    time: float  # Unix
    id: str  # by which the server knows a retry
    place: Place
    size: int
    boot: str | None = None  # with the uptime, for as long as nobody has confirmed the time
    uptime: float = 0.0

    @property
    def recorded_at(self) -> datetime:
        return datetime.fromtimestamp(round(self.time, 3), UTC)

    @property
    def name(self) -> str:
        return f"{self.time:.3f}_{self.id}{f'_{self.boot}_{self.uptime:.3f}' if self.boot else ''}.flac"

    def __str__(self) -> str:
        return f"{'/'.join(self.place)} {self.recorded_at:%Y-%m-%dT%H:%M:%SZ}"


class Spool:
    """Recorders add to it, and one sender takes from it. When it is full, the oldest clips go."""

    def __init__(self, root: Path, places: list[Place], limit: float, clock: Clock) -> None:
        self.root, self.limit, self.clock = root, limit, clock
        self.dropped = 0
        self.changed = threading.Event()
        self._lock = threading.RLock()
        self._clips: dict[str, Clip] = {}  # oldest first
        self._bytes = 0
        self._growing = dict.fromkeys(places, 0)  # the room that each section's next clip will need
        self._taken: str | None = None
        self._settled: tuple[float, bool] | None = None
        self._folders = {place: root.joinpath(*map(_folder_name, place)) for place in places}
        for clip in sorted(clip for place in places for clip in self._left_in(place)):
            self._clips[clip.id] = clip
            self._bytes += clip.size
        for folder in sorted({path.parent for path in root.glob("*/*/*.flac")} - {*self._folders.values()}):
            complain(f"{folder} holds clips of a section that this command does not listen to. They are left alone.")
        self._trim()

    def __len__(self) -> int:
        return len(self._clips)

    def path(self, clip: Clip) -> Path:
        return self._folders[clip.place] / clip.name

    def draft(self, place: Place) -> Path:
        """Where to write a clip."""
        self._folders[place].mkdir(parents=True, exist_ok=True)
        return self._folders[place] / f"{secrets.token_hex(8)}.part"

    def add(self, draft: Path, place: Place, began: float) -> None:
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        with self._lock:
            started, confirmed = self.settle()
            boot = None if confirmed else self.clock.boot
            clip = Clip(started + began, draft.stem, place, draft.stat().st_size, boot, began)
            draft.rename(self.path(clip))
            self._clips[clip.id], self._growing[place] = clip, clip.size
            self._bytes += clip.size
            self._trim()
        _sync(draft.parent)
        self.changed.set()

    def waiting(self) -> list[Clip]:
        with self._lock:
            return list(self._clips.values())

    def take(self, clip: Clip | None) -> Clip | None:
        """The clip as it is by now, if it is still there. It stays so until another, or none, is taken."""
        with self._lock:
            self._taken = clip.id if clip else None
            return self._clips.get(clip.id) if clip else None

    def remove(self, clip: Clip) -> None:
        with self._lock:
            if self._clips.pop(clip.id, None):
                self._bytes -= clip.size
                self.path(clip).unlink(missing_ok=True)

    def drop(self, clip: Clip, why: str) -> None:
        self.remove(clip)
        self.lose(str(clip), why)

    def lose(self, what: str, why: str) -> None:
        self.dropped += 1
        complain(f"{what}: dropped ({self.dropped:,} so far). {why}")

    def settle(self) -> tuple[float, bool]:
        """Date the clips again whose time was in doubt, if more is known by now. Gives the clock's reading."""
        with self._lock:
            reading = started, confirmed = self.clock.reading()
            if self._settled and self._settled[1] == confirmed and abs(self._settled[0] - started) < 1:
                return reading
            self._settled = reading
            doubtful = [clip for clip in self._clips.values() if clip.boot and clip.id != self._taken]
            ends = {clip.boot: clip.uptime for clip in sorted(doubtful, key=lambda clip: clip.uptime)}
            for clip in doubtful:
                if clip.boot == self.clock.boot:
                    self._redate(clip, started + clip.uptime, None if confirmed else clip.boot)
                elif confirmed and not EARLIEST.timestamp() <= clip.time <= started + uptime():
                    complain(f"{clip}: recorded while the clock was never set. It is dated just before this boot.")
                    self._redate(clip, started - ends[clip.boot] + clip.uptime, None)
            self._clips = {clip.id: clip for clip in sorted(self._clips.values())}
            return reading

    def _redate(self, clip: Clip, time: float, boot: str | None) -> None:
        dated = clip._replace(time=time, boot=boot)
        with suppress(OSError):  # sending it says what is wrong
            self.path(clip).rename(self.path(dated))
            self._clips[clip.id] = dated

    def _left_in(self, place: Place) -> list[Clip]:
        clips = []
        for path in self._folders[place].glob("*"):
            if found := _NAME.fullmatch(path.name):
                clips.append(
                    Clip(float(found[1]), found[2], place, path.stat().st_size, found[3], float(found[4] or 0))
                )
            elif path.suffix == ".part":
                path.unlink()
                self.lose("/".join(place), "The clip was still being recorded when the last run was cut short.")
        return clips

    def _trim(self) -> None:
        """A clip for each section always fits: they may end together, before the sender has had its turn."""
        while len(self._clips) > len(self._folders) + (self._taken in self._clips):
            growing, disk = sum(self._growing.values()), shutil.disk_usage(self.root)
            if self._bytes + growing > self.limit:
                why = f"The spool is full ({self.limit / 1e6:,g} MB), and this was its oldest clip."
            elif disk.free < min(_RESERVE, disk.total / 20) + growing:
                why = "The disk is nearly full, and this was the oldest clip."
            else:
                return
            self.drop(next(clip for clip in self._clips.values() if clip.id != self._taken), why)


def _folder_name(name: str) -> str:
    return re.sub(r'[\\:*?"<>|%]', lambda found: quote(found[0]), name)


def _sync(folder: Path) -> None:
    """So that a power cut does not take the file's name."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
