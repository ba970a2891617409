"""A recorder's faults and a stopped machine, both judged against what is usual for a section."""

import math
from dataclasses import astuple, dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field

from models.sound.features import Features
from models.sound.transforms import decibels, power
from models.views.spectral import BANDS, Spectral, banded

VERSION = "quality@4"  # raise it when a `SignalQuality` or `QualityLimits` changes: stored models are then refitted

_RAIL = 0.001  # of the range: samples this near an extreme are on it
_BLOCK = 0.01  # seconds
_GAP = 1 / 300  # a block that swings 50 dB less than the median one is a drop-out

_NEW_CLIPPING = 0.1  # a loud fault may clip a little, and must still be heard
_NEW_GAPS = 0.0005
_DROWNED = 10.0  # dB over the loudest normal clip
_LOST = 20.0  # dB
_DEAD_SWING = 24 / 2**15  # a few steps of a 16-bit converter, either way
_WHITE = 0.4  # the most that neighbouring samples of a converter's noise correlate; a hall's do far more
_MAINS = (1 / 50, 3 / 60)  # seconds: whole periods, and whole samples at the usual rates
_ONLY_HUM = 0.9  # of the power
QUIETER = 8.0  # dB below the quietest normal clip, a machine is taken to have stopped
_FADED = 3.0  # dB; and this far below, if it no longer sounds like itself either
_MUCH_LESS = 0.4  # of the machine's tones; stops mostly keep under 0.35 of them, and faults over 0.7
_BAND_ROOM = 1.5  # dB; a band that the hall fills is as loud in a stop as ever, so now and then louder than any heard
_ALIKE = 1.5  # dB between the bands of two clips of one sound, as a root mean square
_ONLY_HISS = 35.0  # dB below the quietest normal clip; a hall seldom falls so silent
_OFF_ROOM = 6.0  # dB above the loudest clip labelled off

# Not enough to learn a stop from: it may be a quiet way of running that has not been heard yet.
FADED = "It is a little quieter than any normal clip and has lost the machine's tones, so the machine seems stopped."
HISS = "Only a faint hiss is left. Unless the machine has stopped, the microphone is dead. Check it and its cable."
_DEAD = "The microphone seems dead: only the recorder's own noise is left. Check it and its cable."


@dataclass(frozen=True)
class SignalQuality:
    """One clip's state, apart from what its machine sounds like. Levels are in dB."""

    broken: float  # 1 if it has a defect
    clipped: float  # the share of samples at an extreme
    gaps: float  # the share of the time in drop-outs
    coarse: float  # 1 if its encoding adds a sound
    swing: float  # of a usual 10 ms, from peak to peak
    smoothness: float  # the correlation of neighbouring samples
    hum: float  # the share of the power that repeats with the mains
    rest: float  # the level of all else
    level: float
    unfiltered: float  # the level before a beam or a reference has turned the hall down; 0 without those
    top: float  # the highest mel bin's level
    treble: float  # the highest treble band's; NaN if it was not recorded
    bands: tuple[float, ...]
    tones: tuple[float, ...]  # by how much each mel bin's peak stands out from its neighbours', whatever the gain

    @classmethod
    def of(cls, features: Features, spectral: Spectral) -> Self:
        audio = features.audio
        raw, rate = _as_recorded(features)
        size = round(_BLOCK * rate)
        starts = np.arange(0, len(raw) - size + 1, size)
        if not len(starts) or len(audio.samples) < round(_BLOCK * audio.rate):
            return cls(1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, np.nan, (0.0,) * BANDS, (0.0,) * spectral.mel.bins)
        lows, highs = np.minimum.reduceat(raw, starts), np.maximum.reduceat(raw, starts)
        low, high, swing = lows.min(), highs.max(), np.sort(swings := highs - lows)[len(starts) // 2]
        rail = _RAIL * (high - low)
        clipped = np.count_nonzero(raw <= low + rail) + np.count_nonzero(raw >= high - rail)
        gaps = np.count_nonzero(swings <= _GAP * swing) / len(swings)
        levels = features.spectrogram(spectral.mel)
        means, peaks = np.einsum("fb->b", levels) / len(levels), levels.max(axis=0)
        energy = float(np.dot(audio.samples, audio.samples))
        hum = max(_hum(audio.samples, energy, round(period * audio.rate)) for period in _MAINS)
        level = float(decibels(power(levels).sum() / len(levels)))
        smoothness = _correlation(raw, raw_energy := float(np.dot(raw, raw)), 1)
        # In a hand, the level tells only how near it was held, unless the converter's noise is all that is left.
        zero = level if spectral.sensor.handheld and not (swing < _DEAD_SWING and smoothness < _WHITE) else 0.0
        has_treble = 0 < spectral.treble_rate <= audio.rate
        quality = cls(
            bool(audio.defect),
            clipped / len(raw),
            gaps,
            bool(audio.coarse),
            float(swing),
            smoothness,
            hum,
            float(decibels(np.array(energy / len(audio.samples) * (1 - hum)))) - zero,
            level - zero,
            float(decibels(np.array(raw_energy / len(raw)))) if audio.unfiltered else 0.0,
            float(means[-1]) - zero,
            float(features.spectrogram(spectral.treble)[:, -1].mean()) - zero if has_treble else np.nan,
            tuple((banded(means) - zero).tolist()),
            tuple((peaks - np.convolve(np.pad(peaks, 2, "edge"), np.full(5, 0.2), "valid")).tolist()),
        )
        if spectral.sensor.is_vibration:  # at rest it gives only hiss, and a shaft may turn at the mains' frequency
            return replace(quality, gaps=0, coarse=0, smoothness=1, hum=0, top=0)
        return quality

    def to_array(self) -> np.ndarray:
        return np.hstack(astuple(self))

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        scalars, bands, tones = (part.tolist() for part in np.split(array, np.cumsum([len(fields(cls)) - 2, BANDS])))
        return cls(*scalars, tuple(bands), tuple(tones))  # type: ignore[call-arg]


def _as_recorded(features: Features) -> tuple[np.ndarray, int]:
    """The samples that show a recorder's faults, and their rate."""
    if raw := features.audio.unfiltered:
        return raw.samples[round(features.skipped * raw.rate) :], raw.rate
    return features.audio.samples, features.audio.rate


def _correlation(samples: np.ndarray, energy: float, lag: int) -> float:
    early, late = (max(0.0, energy - float(np.dot(end, end))) for end in (samples[-lag:], samples[:lag]))
    return float(np.dot(samples[:-lag], samples[lag:])) / (math.sqrt(early * late) or 1.0)


def _hum(samples: np.ndarray, energy: float, period: int) -> float:
    """A slow rumble changes little in one period either, but unlike hum it has a mean there."""
    if (repeats := _correlation(samples, energy, period)) < _ONLY_HUM:
        return max(0.0, repeats)
    means = samples[: len(samples) // period * period].reshape(-1, period).mean(axis=1)
    return min(1.0, max(0.0, repeats - float(np.dot(means, means)) * period / energy))


def share_of(usual: ArrayLike, tones: ArrayLike) -> float:
    """How much of the usual tones these have: about 1 for all, and 0 for none."""
    return float(np.dot(usual, tones) / (np.dot(usual, usual) + 1e-9))


class QualityLimits(BaseModel):
    """The range of one channel's normal clips. Levels are in dB."""

    clipped: float
    gaps: float
    coarse: bool
    quietest: float
    loudest_unfiltered: float = 0.0
    rest: float | None = Field(None, description="The lowest level apart from mains hum")
    top: float
    treble: float | None
    lowest_bands: list[float]
    highest_bands: list[float]
    tones: list[float] = Field([], description="How far each mel bin usually stands out from its neighbours")
    least_tones: float = Field(0.0, description="The share of those that even a faint normal clip has")
    off_levels: tuple[float, float] | None = Field(None, description="The range of the clips labelled off")
    off_bands: list[list[float]] = []
    running_bands: list[list[float]] = Field([], description="Of the normal clips that are most like them")

    def recorder_fault(self, clip: SignalQuality, turning: bool = False) -> str | None:
        """The cause and the remedy, if the recorder and not the machine has changed. `turning` rules out a stop."""
        if clip.broken:
            return "The chosen channel is silent or missing. Check the microphone, or choose another channel."
        if clip.coarse and not self.coarse:
            return (
                "The encoding is lossy or 8-bit, unlike the normal clips', and adds a sound. Record 16-bit WAV or FLAC."
            )
        if open_input := self._open_input(clip):
            return open_input
        if turning and self._only_hiss(clip):
            return _DEAD
        if clip.clipped > self._most_clipped:
            return (
                f"{clip.clipped:.0%} of the samples are clipped, far more than usual. The machine may have become much "
                "louder, so check it first. If it sounds as ever, lower the recorder's gain."
            )
        if clip.gaps > 2 * self.gaps + _NEW_GAPS:
            return f"The sound drops out for {clip.gaps:.1%} of the time. Check the cable, and the recorder's buffers."
        # A stop takes the low bands along; a filter or a narrow codec does not.
        stop = max(0.0, *np.subtract(self.lowest_bands, clip.bands)[:4])
        if max(self.top - clip.top, (self.treble or np.nan) - clip.treble) > _LOST + stop and not self._like_off(clip):
            return "High frequencies are lost: the bandwidth has shrunk. Check the recorder's rate and filters."
        return None

    def drowned(self, clip: SignalQuality) -> str | None:
        """A filter weights the machine by its share of the sound, so a far louder hall silences it as a stop does."""
        if (louder := clip.unfiltered - self.loudest_unfiltered) > _DROWNED:
            return f"The hall is {louder:.0f} dB louder than in any normal clip, so the machine cannot be heard."
        return None

    def _open_input(self, clip: SignalQuality) -> str | None:
        faintest = (self.off_levels or [self.quietest])[0]
        # Hiss alone may be a stop, until clips labelled off show that stops are louder.
        suspect = clip.swing < _DEAD_SWING or (self.off_levels and self._only_hiss(clip))
        if suspect and clip.smoothness < _WHITE and clip.level < faintest - QUIETER:
            return _DEAD
        # A motor that hums more keeps the rest of its sound.
        if clip.hum > _ONLY_HUM and clip.rest < (self.rest or -math.inf) - _FADED and not self._like_off(clip):
            return "Only mains hum is left, so the input seems open. Check the microphone's plug and cable."
        return None

    def _only_hiss(self, clip: SignalQuality) -> bool:
        return clip.smoothness < _WHITE and clip.level < self.quietest - _ONLY_HISS

    @property
    def _most_clipped(self) -> float:
        return 1.5 * self.clipped + _NEW_CLIPPING

    def overloaded(self, clip: SignalQuality) -> bool:
        """Whether it is loud and clips far more than usual, which a loud fault does as well as too much gain."""
        loud = not clip.broken and clip.level > self.quietest
        return loud and clip.clipped > self._most_clipped and not self._open_input(clip)

    def stopped(self, clip: SignalQuality, audible: bool = False) -> str | None:
        """`audible` if a beam still hears the machine, however faint it has become."""
        if self._like_off(clip):
            return "It sounds like the clips labelled off."
        if self._only_hiss(clip):
            return HISS
        if not audible and (lost := self.only_lost(clip)) > QUIETER:
            stop = f"It is {lost:.0f} dB quieter than any normal clip, so the machine seems stopped."
            return f"{stop} If it runs, check the microphone."
        return None

    def faded(self, clip: SignalQuality) -> str | None:
        """For a clip that was flagged. In a loud hall a stop takes little level away, but it takes the machine's tones.

        Less gain leaves them, so it hides no fault.
        """
        gone = share_of(self.tones, clip.tones) < min(_MUCH_LESS, self.least_tones - _MUCH_LESS)
        return FADED if gone and self.only_lost(clip) > _FADED else None

    def only_lost(self, clip: SignalQuality) -> float:
        """By how much it is quieter than any normal clip; 0 if it is louder in some band."""
        return self.quietest - clip.level if np.subtract(clip.bands, self.highest_bands).max() <= _BAND_ROOM else 0.0

    def loud_stops(self) -> int:
        return sum(np.subtract(bands, self.highest_bands).max() > _OFF_ROOM for bands in self.off_bands)

    def _like_off(self, clip: SignalQuality) -> bool:
        if not self.off_levels or clip.level > self.off_levels[1] + _OFF_ROOM:
            return False
        off, running = (
            np.square(np.subtract(b, clip.bands)).mean(axis=1).min() for b in (self.off_bands, self.running_bands)
        )
        # A fault is far from the normal clips, so it may be nearer to the stops. But it keeps the machine's sound.
        lost = max(self.quietest - clip.level, *np.subtract(self.lowest_bands, clip.bands)) > _BAND_ROOM
        return bool(off < running if lost else off < min(_ALIKE**2, running / 2))
