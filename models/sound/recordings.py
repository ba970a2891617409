"""The clips that a model is made from, wherever they are kept."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, BinaryIO, TypeVar

import numpy as np

from models.errors import NotAudio, Refusal
from models.sound.audio import Audio
from models.sound.features import Features, Window
from models.sound.sensor import MICROPHONE, Sensor
from models.sound.signal import Signal
from models.types import SOURCE, Label

Key = TypeVar("Key", bound=Hashable)

PIECE_SECONDS = 10


@dataclass(frozen=True)
class Recording:
    digest: str
    machine_type: str
    section: str
    seconds: float
    rate: int
    open: Callable[[], AbstractContextManager[BinaryIO]]
    domain: str = SOURCE
    label: Label = "normal"
    group: str | None = None
    recorded_at: datetime | None = None
    channels: int = 1
    sensor: Sensor = MICROPHONE  # its section's
    presumed: bool = False  # labelled normal by a learning section, with nobody listening
    reviewed: bool = False  # a person has listened and vouches for the label
    warning: str | None = None  # why its label was doubted when it was uploaded
    rpm: float | None = None  # the shaft's speed
    file_options: dict[str, Any] | None = field(default=None, hash=False)  # that it was uploaded with

    @property
    def pieces(self) -> int:
        return pieces(self.seconds)

    def audio(self, channel: int | None = None) -> Audio:
        """By default a live channel that its digest picks, so that over many clips a network sees them all."""
        with self.open() as file:
            signal = self.read(file)
            return signal.audio(channel or signal.live[sum(self.digest.encode()) % len(signal.live)])

    def first_window(self) -> Window:
        """All of a short clip, or a long one's first piece."""
        return Features(self.audio()).windows(min(self.seconds, PIECE_SECONDS))[0]

    def is_readable(self) -> bool:
        try:
            with self.open() as file:
                self.read(file)
        except NotAudio:
            return False
        return True

    def live_channels(self) -> list[int]:
        with self.open() as file:
            return self.read(file).live

    def read(self, file: BinaryIO) -> Signal:
        """A section's sensor may have changed to one that cannot read it. A fit then leaves it out, and says why."""
        try:
            return self.sensor.with_options(self.file_options).read(file)
        except Refusal as cause:
            raise NotAudio(str(cause)) from None


def pieces(seconds: float) -> int:
    """How many clips a recording counts as. A long one is cut up."""
    return max(1, int(seconds // PIECE_SECONDS))


def by(key: Callable[[Recording], Key], recordings: Iterable[Recording]) -> dict[Key, list[Recording]]:
    """Split the recordings. Digests set every order, so ids, names and upload order change nothing."""
    parts = defaultdict(list)
    for recording in sorted(recordings, key=lambda r: r.digest):
        parts[key(recording)].append(recording)
    return dict(sorted(parts.items(), key=lambda part: [recording.digest for recording in part[1]]))


def by_section(recordings: Iterable[Recording]) -> dict[str, list[Recording]]:
    return by(lambda r: r.section, recordings)


def by_domain(recordings: Iterable[Recording]) -> dict[str, list[Recording]]:
    return by(lambda r: r.domain, recordings)


def identity(recordings: Iterable[Recording]) -> str:
    """Changes when a recording comes, goes or is described otherwise."""

    def facts(r: Recording) -> str:
        sensor, time = r.sensor.model_dump_json(exclude_defaults=True), r.recorded_at and r.recorded_at.timestamp()
        return repr((r.digest, r.label, r.domain, r.group, sensor, r.presumed, r.reviewed, r.rpm, time))

    return hashlib.sha256("".join(sorted(map(facts, recordings))).encode()).hexdigest()


def digest_rows(digests: Iterable[str]) -> np.ndarray:
    """As an artifact holds them: (digests, 32)."""
    return np.frombuffer(bytes.fromhex("".join(digests)), np.uint8).reshape(-1, 32)


def labelled(label: Label, recordings: Iterable[Recording]) -> list[Recording]:
    return [recording for recording in recordings if recording.label == label]
