"""Views that need no training: summaries of a log-mel spectrogram, in decibels, band by band."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, wraps
from typing import TypeVar

import numpy as np

from models.detectors import Detector, Gmm
from models.detectors.level_range import LevelRange
from models.sound.audio import Audio
from models.sound.features import RATE, Features, Frontend, Window
from models.sound.sensor import MICROPHONE, Sensor
from models.sound.transforms import decibels, magnitudes, power
from models.views.impacts import SHORT, impacts
from models.views.view import View

MEL = Frontend(fft=512, hop=200, mels=64)
BANDS = 8
# Keys of what is stored beside the views. Raise a version as you would a view's.
FINGERPRINT, TREBLE, HALVES = "fingerprint@2", "treble@1", "halves@2"

_TREBLE_RATES = (88_200, 44_100, 32_000, 22_050)  # so that 44.1 and 48 kHz recorders can stand in for each other
_SETTLING = 0.1  # seconds at the start of a clip that are dropped: many recorders pop
_TREBLE_FLOOR = 1e-5  # of the clip's level
_SUSTAINED = 200  # frames: 2.5 s
_RANK_DECAY = 0.78  # at 80 frames a second, about the loudest 60 ms count
_RANKS = 32  # later ranks weigh under a thousandth together
_FALL_FRAMES = 4  # 50 ms
_RHYTHMS = np.array([0.5, 1.5, 2.5, 4.5, 7.5, 11.5, 17.5, 26.5, 40.0])  # Hz; a 1 s window resolves each


Views = TypeVar("Views", bound="Spectral")
Summary = Callable[[Views, Window], np.ndarray]


def once(summary: Summary[Views]) -> Summary[Views]:
    """Several views and the explanation share a summary."""

    @wraps(summary)
    def remembered(spectral: Views, window: Window) -> np.ndarray:
        if summary.__name__ not in window.summaries:
            window.summaries[summary.__name__] = summary(spectral, window)
        return window.summaries[summary.__name__]

    return remembered


@dataclass(frozen=True)
class Spectral:
    """The spectral views of a section whose recordings are sampled at `rate`."""

    rate: int
    sensor: Sensor = MICROPHONE

    @cached_property
    def mel(self) -> Frontend:
        return replace(MEL, high=min(MEL.high, self.sensor.band(self.rate)[1]))

    @cached_property
    def short(self) -> Frontend:
        return replace(SHORT, high=self.mel.high)

    @cached_property
    def treble_rate(self) -> int:
        """The lowest rate that holds the treble band; 0 where there is none."""
        return next((rate for rate in _TREBLE_RATES if rate <= self.rate), 0)

    @cached_property
    def treble(self) -> Frontend:
        """What lies above the mel bins. Its floor hides 16-bit dither, which is the file's sound, not the machine's."""
        rate = min(self.rate, 96_000)
        return Frontend(512, rate // 80, 2 * BANDS, MEL.high, 0.45 * self.treble_rate, rate, floor=3e-6)

    @property
    def band(self) -> tuple[float, float]:
        return self.sensor.band(self.rate)[0], (self.treble if self.treble_rate else self.mel).high

    @property
    def min_rate(self) -> int:
        """Clips that are sampled more slowly lack some of the band, and cannot be judged."""
        return min(self.rate, RATE)

    def lacks_band_of(self, rate: int) -> bool:
        """Whether clips at that rate hold more than it analyses."""
        return replace(self, rate=rate).band != self.band

    def features(self, audio: Audio) -> Features:
        """A clip as this section analyses it: with no more bandwidth than its normal clips have."""
        if self.rate < min(RATE, audio.rate):
            audio = replace(audio, samples=Features(audio).samples(self.rate), rate=self.rate)
        return Features(replace(audio, samples=audio.samples[round(_SETTLING * audio.rate) :]), _SETTLING)

    def views(self, detector: Detector) -> list[View]:
        perturbed = partial(View, speed_perturbation=True, version=2)
        views = [
            perturbed("peaks", self.peaks, detector),
            perturbed("events", self.events, detector),
            perturbed("falls", self.falls, detector),
            View("impacts", self.impacts, Gmm(1, shrinkage=0.15)),
            perturbed("joint", self.joint, Gmm(1, shrinkage=0.01), min_groups=60, screens=True),
            View("loudness", self.loudness, LevelRange(), version=2),
        ]
        if self.treble_rate:
            views.append(View("highs", self.highs, detector, min_rate=self.treble_rate, version=2))
        return views

    def embedders(self, views: list[View]) -> dict[str, Callable[[Window], np.ndarray]]:
        """By key: the views', and those that explanations draw on."""
        treble = {TREBLE: self.treble_peaks} if any(view.min_rate for view in views) else {}
        return {FINGERPRINT: self.fingerprint, **treble, **{view.key: view.embed for view in views}}

    @once
    def fingerprint(self, window: Window) -> np.ndarray:
        """Each bin's loudest moments, at the level at which they were recorded."""
        return _loudest(window.spectrogram(self.mel))

    @once
    def treble_peaks(self, window: Window) -> np.ndarray:
        return _loudest(window.spectrogram(self.treble))

    @once
    def _level(self, window: Window) -> np.ndarray:
        return level(self.fingerprint(window))

    @once
    def peaks(self, window: Window) -> np.ndarray:
        """Each bin's loudest moments: tones, hiss and impacts all show."""
        return self.fingerprint(window) - self._level(window)

    @once
    def events(self, window: Window) -> np.ndarray:
        """The whole spectrum at the loudest moments: the timbre of a stroke or a click."""
        levels = window.spectrogram(self.mel)
        loudest = np.argsort(-np.einsum("fb->f", levels))[:_RANKS]
        return _rank_weights(len(loudest)) @ levels[loudest] - self._level(window)

    @once
    def falls(self, window: Window) -> np.ndarray:
        """Each bin's steepest drops: rattles die away faster than any background does."""
        levels = window.spectrogram(self.mel)
        return _loudest(levels[:-_FALL_FRAMES] - levels[_FALL_FRAMES:])

    def _rhythm(self, window: Window) -> np.ndarray:
        """How strongly each band's level swings at each pace: knocking, wobbling and stalling."""
        levels = decibels(self._powers(window))
        taper, paces = _rhythm_tables(levels.shape[1])
        swings = magnitudes((levels - levels.mean(axis=1, keepdims=True)) * taper) ** 2
        return decibels(swings @ paces, 1e-4).reshape(1, -1)

    def impacts(self, window: Window) -> np.ndarray:
        return impacts(window.spectrogram(self.short))

    def joint(self, window: Window) -> np.ndarray:
        """The first three and the rhythm at once. Many clips show how the background moves them, and it drops out."""
        return np.hstack([self.peaks(window), self.events(window), self.falls(window), self._rhythm(window)])

    def halves(self, features: Features) -> np.ndarray:
        """The steady spectrum of each half of a clip: (2, bins)."""
        return np.array([np.median(half, axis=0) for half in np.array_split(features.spectrogram(self.mel), 2)])

    def loudness(self, window: Window) -> np.ndarray:
        """The highest level that lasts, which the other views ignore, and the shape of the spectrum."""
        energy = self._powers(window).sum(axis=0).cumsum(dtype=np.float64) * (self.mel.bins / BANDS)
        span = min(_SUSTAINED, len(energy) - 1)
        highest = decibels((energy[span:] - energy[:-span]).max(keepdims=True) / span)
        return np.hstack([highest[None], banded(self.peaks(window))], dtype=np.float32)

    @once
    def _powers(self, window: Window) -> np.ndarray:
        """(bands, frames)"""
        return banded(power(window.spectrogram(self.mel))).T.copy()

    def highs(self, window: Window) -> np.ndarray:
        """The peaks above 7.5 kHz, where leaks and dry bearings are heard first."""
        above_floor = np.maximum(0, power(self.treble_peaks(window)) - 2 * self.treble.floor)  # dither follows no gain
        return decibels(above_floor / power(self._level(window)), _TREBLE_FLOOR)


def level(fingerprints: np.ndarray) -> np.ndarray:
    """The bins' mean amplitude, in dB: (n, bins) -> (n, 1). Their mean power would follow a hall's rumble."""
    return 2 * decibels(power(fingerprints / 2).mean(axis=1, keepdims=True))


def banded(values: np.ndarray) -> np.ndarray:
    """The mean of each band's bins: (..., bins) -> (..., BANDS)."""
    return values @ _band_means(values.shape[-1])


@cache
def _band_means(bins: int) -> np.ndarray:
    return np.repeat(np.eye(BANDS, dtype=np.float32), bins // BANDS, axis=0) * BANDS / bins


def _loudest(levels: np.ndarray) -> np.ndarray:
    """(frames, bins) -> (1, bins)"""
    ranked = levels.T.copy()
    ranked.sort()
    top = ranked[:, : -_RANKS - 1 : -1]
    return _rank_weights(top.shape[1]) @ top.T


@cache
def _rank_weights(count: int) -> np.ndarray:
    weights = _RANK_DECAY ** np.arange(count, dtype=np.float32)
    return (weights / weights.sum())[None]


@cache
def _rhythm_tables(frames: int) -> tuple[np.ndarray, np.ndarray]:
    hertz = np.fft.rfftfreq(frames, 1 / MEL.frames_per_second)[:, None]
    inside = (hertz >= _RHYTHMS[:-1]) & (hertz < _RHYTHMS[1:])
    paces = inside / np.maximum(1, inside.sum(axis=0)) / frames
    return np.hanning(frames).astype(np.float32), paces.astype(np.float32)
