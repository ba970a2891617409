"""The views of a vibration sensor. They reach below the shaft's speed, and keep the level, which is measured."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from models.detectors import Detector
from models.detectors.level_range import LevelRange
from models.sound.audio import Audio
from models.sound.features import Features, Frontend, Window
from models.sound.sensor import MICROPHONE, Sensor
from models.sound.transforms import decibels, power
from models.sound.vibration.indicators import SLOW_BAND
from models.sound.vibration.lines import Lines
from models.views.spectral import Spectral, banded, level, once
from models.views.view import View

_RATE_TOLERANCE = 0.9  # loggers run up to 7% off their nominal rate
_KNEE = 20.0  # Hz; bands are about 2 Hz apart below it, and a tenth of their frequency above
_BINS = 64
_FAINT = 1e-2  # of the whole velocity's power: a band below it moves the machine too little to matter


@lru_cache(256)
def _edges(low: float, high: float) -> np.ndarray:
    return np.geomspace(low + _KNEE, high + _KNEE, _BINS + 2) - _KNEE


@dataclass(frozen=True)
class Bands(Frontend):
    """One frame of all the samples, since only a long transform tells slow lines apart. Levels are of mean squares."""

    def edges(self) -> np.ndarray:
        return _edges(self.low, self.high)

    def levels(self, lines: Lines) -> np.ndarray:
        return decibels(lines.between(self.edges()), self.floor)[None].astype(np.float32)


class RecordFeatures(Features):
    shortest = 0.08

    def spectrogram(self, frontend: Frontend) -> np.ndarray:
        return frontend.levels(self.audio.lines) if isinstance(frontend, Bands) else super().spectrogram(frontend)


@dataclass(frozen=True)
class Vibration(Spectral):
    @cached_property
    def mel(self) -> Bands:
        return Bands(self.rate, self.rate, _BINS, *self.sensor.band(self.rate), self.rate)

    @cached_property
    def treble_rate(self) -> int:
        return 0

    @property
    def min_rate(self) -> int:
        return int(_RATE_TOLERANCE * self.rate)

    def lacks_band_of(self, rate: int) -> bool:
        return self.rate < _RATE_TOLERANCE * rate

    def features(self, audio: Audio) -> Features:
        return RecordFeatures(audio)

    def views(self, detector: Detector) -> list[View]:
        """Where the rate allows, also those of sound: impacts and resonances show in them as in a microphone's."""
        heard = Spectral(self.min_rate).views(detector) if self.min_rate >= MICROPHONE.min_rate else []
        heard = [view for view in heard if not (view.detector.guard or view.min_rate)]
        return [
            *heard,
            View("spectrum", self.fingerprint, detector, speed_perturbation=True, screens=not heard),
            View("velocity", self.velocity, detector, speed_perturbation=True),
            View("velocity_level", self.velocity_level, LevelRange()),
            View("level", self.overall_level, LevelRange()),
        ]

    def fingerprint(self, window: Window) -> np.ndarray:
        return self._spectra(window)[:1]

    def velocity(self, window: Window) -> np.ndarray:
        """The lines that shake the machine: imbalance, misalignment and looseness."""
        return self._spectra(window)[1:]

    def velocity_level(self, window: Window) -> np.ndarray:
        return self._with_shape(self.velocity(window), window)

    def overall_level(self, window: Window) -> np.ndarray:
        return self._with_shape(self.fingerprint(window), window)

    def _with_shape(self, levels: np.ndarray, window: Window) -> np.ndarray:
        whole, fingerprint = decibels(power(levels).sum(axis=1, keepdims=True)), self.fingerprint(window)
        return np.hstack([whole, banded(fingerprint - level(fingerprint))], dtype=np.float32)

    @once
    def _spectra(self, window: Window) -> np.ndarray:
        """As it was measured, and as velocity: (2, bins)."""
        audio = window.features.audio
        first = round(window.start * audio.rate)
        samples = audio.samples[first : first + round(window.seconds * audio.rate)]
        lines = audio.lines if len(samples) == len(audio.samples) else Lines.of(samples, audio.rate)
        edges = _edges(SLOW_BAND[0], min(SLOW_BAND[1], self.mel.high))
        velocity = lines.as_velocity(*SLOW_BAND, self.sensor.kind == "velocity").between(edges)
        velocity = decibels(velocity + _FAINT * velocity.sum() / 2)
        return np.vstack([self.mel.levels(lines), velocity], dtype=np.float32)

    def halves(self, features: Features) -> np.ndarray:
        audio = features.audio
        return np.vstack([self.mel.levels(Lines.of(half, audio.rate)) for half in np.array_split(audio.samples, 2)])


@lru_cache(256)  # each keeps its filters
def spectral_of(rate: int, sensor: Sensor) -> Spectral:
    return (Vibration if sensor.is_vibration else Spectral)(rate, sensor)
