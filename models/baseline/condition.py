"""A recorder's faults and a stopped machine, both judged against what is usual for a section."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from models.sound.features import Sound, decibels, power
from models.views.spectral import Spectral, banded

VERSION = "condition@1"  # raise it when a `Condition` or `Usual` changes: stored models are then refitted

_RAIL = 0.001  # of the range: samples this near an extreme are on it
_BLOCK = 0.01  # seconds
_GAP = 1 / 300  # a block that swings 50 dB less than the median one is a drop-out

_NEW_CLIPPING = 0.1  # a loud fault may clip a little, and must still be heard
_NEW_GAPS = 0.0005
_LOST = 20.0  # dB
_DEAD = 25.0  # dB below even a stopped machine
_DEAD_SWING = 8 / 2**15  # a few steps of a 16-bit converter
QUIETER = 8.0  # dB below the quietest normal clip, a machine is taken to have stopped
_OFF_ROOM = 6.0  # dB above the loudest clip labelled off


@dataclass(frozen=True)
class Condition:
    """One clip's state, apart from what its machine sounds like. Levels are in dB."""

    broken: float  # 1 if it has a defect
    clipped: float  # the share of samples at an extreme
    gaps: float  # the share of the time in drop-outs
    coarse: float  # 1 if its encoding adds a sound
    channel: float  # the one that was read; 0 for mono
    swing: float  # of a usual 10 ms, from peak to peak
    level: float
    top: float  # the highest mel bin's level
    treble: float  # the highest treble band's; NaN if it was not recorded
    bands: tuple[float, ...]

    @classmethod
    def of(cls, sound: Sound, spectral: Spectral) -> Self:
        audio = sound.audio
        size = round(_BLOCK * audio.rate)
        starts = np.arange(0, len(audio.samples) - size + 1, size)
        if not len(starts):
            return cls(1, 0, 0, 0, 0, 0, 0, 0, np.nan, (0.0,) * 8)
        lows, highs = np.minimum.reduceat(audio.samples, starts), np.maximum.reduceat(audio.samples, starts)
        low, high, swing = lows.min(), highs.max(), np.sort(swings := highs - lows)[len(starts) // 2]
        rail = _RAIL * (high - low)
        clipped = np.count_nonzero(audio.samples <= low + rail) + np.count_nonzero(audio.samples >= high - rail)
        gaps = np.count_nonzero(swings <= _GAP * swing) / len(swings)
        levels = sound.spectrogram(spectral.mel)
        means = np.einsum("fb->b", levels) / len(levels)
        has_treble = 0 < spectral.treble_rate <= audio.rate
        return cls(
            bool(audio.defect),
            clipped / len(audio.samples),
            gaps,
            bool(audio.coarse),
            audio.channel * (audio.channels > 1),
            float(swing),
            float(decibels(power(levels).sum() / len(levels))),
            float(means[-1]),
            float(sound.spectrogram(spectral.treble)[:, -1].mean()) if has_treble else np.nan,
            tuple(banded(means).tolist()),
        )

    def to_array(self) -> np.ndarray:
        return np.hstack(astuple(self))

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        values = array.tolist()
        return cls(*values[:9], tuple(values[9:]))  # type: ignore[call-arg]


class Usual(BaseModel):
    """The conditions of a section's normal clips. Levels are in dB."""

    clipped: float
    gaps: float
    coarse: bool
    channels: list[int] = Field(description="Those that were read; 0 stands for mono")
    quietest: float
    top: float
    treble: float | None
    lowest_bands: list[float]
    highest_bands: list[float]
    off_levels: tuple[float, float] | None = Field(None, description="The range of the clips labelled off")
    off_bands: list[list[float]] = []
    running_bands: list[list[float]] = Field([], description="Of the normal clips that are most like them")

    def recorder_fault(self, clip: Condition) -> str | None:
        """The cause and the remedy, if the recorder and not the machine has changed."""
        if clip.broken:
            return "The chosen channel is silent or missing. Check the microphone, or choose another channel."
        if clip.coarse and not self.coarse:
            return (
                "The encoding is lossy or 8-bit, unlike the normal clips', and adds a sound. Record 16-bit WAV or FLAC."
            )
        if clip.channel and 0 not in self.channels and clip.channel not in self.channels:
            return f"Channel {self.channels[0]} is dead or has moved. Check its microphone and cable."
        if self.overloaded(clip):
            return f"{clip.clipped:.0%} of the samples are clipped, far more than usual. Lower the recorder's gain."
        if clip.gaps > 2 * self.gaps + _NEW_GAPS:
            return f"The sound drops out for {clip.gaps:.1%} of the time. Check the cable, and the recorder's buffers."
        if clip.swing < _DEAD_SWING and clip.level < (self.off_levels or [self.quietest])[0] - _DEAD:
            return "The microphone seems dead: only the recorder's own noise is left. Check it and its cable."
        # A stop takes the low bands along; a filter or a narrow codec does not.
        stop = max(0.0, *np.subtract(self.lowest_bands, clip.bands)[:4])
        if max(self.top - clip.top, (self.treble or np.nan) - clip.treble) > _LOST + stop and not self._like_off(clip):
            return "High frequencies are lost: the bandwidth has shrunk. Check the recorder's rate and filters."
        return None

    def overloaded(self, clip: Condition) -> bool:
        """Whether it clips far more than usual, which a loud fault does as well as too much gain."""
        return not clip.broken and clip.clipped > 1.5 * self.clipped + _NEW_CLIPPING

    def stopped(self, clip: Condition) -> str | None:
        if self._like_off(clip):
            return "It sounds like the clips labelled off."
        if clip.level < self.quietest - QUIETER and np.less_equal(clip.bands, self.highest_bands).all():
            return (
                f"It is {self.quietest - clip.level:.0f} dB quieter than any normal clip, so the machine seems stopped."
            )
        return None

    def loud_stops(self) -> int:
        return sum(np.subtract(bands, self.highest_bands).max() > _OFF_ROOM for bands in self.off_bands)

    def _like_off(self, clip: Condition) -> bool:
        if not self.off_levels or clip.level > self.off_levels[1] + _OFF_ROOM:
            return False
        off, running = (
            np.square(np.subtract(b, clip.bands)).sum(axis=1).min() for b in (self.off_bands, self.running_bands)
        )
        return bool(off < running)
