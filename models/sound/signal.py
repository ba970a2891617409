"""A recording as its channels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from models.sound.audio import Audio, inspected
from models.sound.spatial.beam import Beam
from models.sound.streams import MAX_LIVE_CHANNELS, Stream

_DEAD_CHANNEL = 1e-3  # 30 dB below the loudest channel's power
_COPY = 1e-4  # what is left of a channel beside another is 40 dB down
_DITHER = 1.0  # or is no more than this, in squared 16-bit steps
_SAMPLED = 7  # one sample in so many tells a channel's power


@dataclass(frozen=True)
class Signal:
    """Channels are counted from 1. A long file's are decoded as they are asked for, so it must stay open."""

    stream: Stream
    channel: int | None = None  # the only one that is listened to
    min_seconds: float = 1.0
    beam: Beam | None = None  # that gave the one channel of an array
    _decoded: dict[int, Audio] = field(default_factory=dict)  # by the latest pass over the file

    @classmethod
    def of(cls, samples: np.ndarray, rate: int) -> "Signal":
        """From (frames,) or (frames, channels)."""
        return cls(Stream.of(samples, rate))

    @property
    def rate(self) -> int:
        return self.stream.rate

    @property
    def channels(self) -> int:
        return self.stream.channels

    @property
    def recorded_channels(self) -> int:
        return self.stream.recorded_channels or self.channels

    @property
    def unit(self) -> str | None:
        return self.stream.unit

    @property
    def is_vibration(self) -> bool:
        """Its samples are then in g or in mm/s."""
        return self.unit is not None

    def name(self, channel: int) -> str:
        return self.stream.names[channel - 1] if self.stream.names else str(channel)

    @cached_property
    def live(self) -> list[int]:
        """The channels to listen to: the chosen one, or each that has sound and is no copy of another. One to eight."""
        if self.channel or self.channels == 1:
            return [self.channel or 1]
        scatter, count = self._scatter
        power = scatter.diagonal()
        if self.is_vibration:  # an axis may be far calmer than another, or move with it
            return [index + 1 for index in np.flatnonzero(power).tolist()] or [1]
        with np.errstate(all="ignore"):
            left = power[:, None] - scatter**2 / power  # [a, b]: of a's power, less the best multiple of b
        # Under dither alone, a channel would pass for the copy of any other.
        dither = np.minimum(_DITHER * count * (self.stream.kind == "int16"), 0.1 * power)
        copy = left <= np.maximum(_COPY * power, dither)[:, None]
        live: list[int] = []
        for index in range(self.channels):
            if not self.is_dead(index + 1) and not copy[index, live].any():
                live.append(index)
        return [index + 1 for index in live[:MAX_LIVE_CHANNELS]] or [1]

    def is_dead(self, channel: int) -> bool:
        """Whether it is all but silent beside another."""
        if not 1 < self.channels >= channel:
            return False
        power = self._scatter[0].diagonal()
        return bool(power[channel - 1] <= (0 if self.is_vibration else _DEAD_CHANNEL * power.max()))

    @cached_property
    def _scatter(self) -> tuple[np.ndarray, int]:
        scatter, count = np.zeros((self.channels, self.channels)), 0
        with np.errstate(all="ignore"):
            for block in self.stream.blocks():
                sample = block[::_SAMPLED].T.astype(np.float64, order="C")  # (channels, frames)
                sample -= sample.mean(axis=1, keepdims=True)
                scatter += np.nan_to_num(sample @ sample.T, posinf=0, neginf=0)
                count += sample.shape[1]
        return scatter, count

    def audio(self, channel: int | None = None) -> Audio:
        """One channel; by default the first live one. A mix would cancel opposite phases."""
        return next(self.each([channel or self.live[0]]))

    def each(self, channels: Sequence[int] | None = None) -> Iterator[Audio]:
        """By default the live ones. A mono file's one channel stands for any."""
        channels = [channel if self.channels > 1 else 1 for channel in channels or self.live]
        for first in range(0, len(channels), step := self.stream.at_once):
            some = channels[first : first + step]
            if self._decoded.keys() < {*self._decoded, *some}:
                self._decoded.clear()
                self._decoded.update(zip(some, map(self._audio, self.stream.rows(some), some), strict=True))
            yield from [self._decoded[channel] for channel in some]

    def _audio(self, samples: np.ndarray, channel: int) -> Audio:
        samples, defect = inspected(samples, self.rate, self.min_seconds)
        if channel > self.channels:
            defect = f"The section listens to channel {channel} of only {self.channels}. Check the recorder."
        unfiltered = Signal(self.stream.unfiltered).audio(channel) if self.stream.unfiltered else None
        return Audio(samples, self.rate, channel, self.stream.coarse, defect or self.stream.defect, unfiltered)
