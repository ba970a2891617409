"""One channel of a clip, window by window, as one fit scores it."""

from functools import cache

import numpy as np

from models.scoring.explanation import Explanation, differing_bands, differing_moments
from models.scoring.window_fit import Fit
from models.sound.features import Features
from models.views.spectral import FINGERPRINT, TREBLE, Spectral, banded
from models.views.view import View


class ChannelScore:
    def __init__(
        self,
        spectral: Spectral,
        views: list[View],
        fit: Fit,
        length: float,
        features: Features,
        speed: float,
        channels: int,
    ) -> None:
        """`channels` are judged in all, and share one false-alarm rate as a clip's windows do."""
        self._spectral, self._fit, self._length, self._channels = spectral, fit, length, channels
        self._seconds = features.seconds
        self.narrow = "narrow" in fit.calibrations and features.audio.rate < spectral.treble_rate
        self._calibration = fit.calibrations["narrow" if self.narrow else "full"]
        windows = self._windows = features.windows(length)
        embedders = spectral.embedders(views)
        self._points = cache(lambda key: np.array([embedders[key](window) for window in windows]))
        self._speeds = fit.speeds(self._points, np.full(len(windows), speed))
        scores, odds = fit.scores(views, self._calibration, self._points, self._speeds)
        self._deviations = self._calibration.deviations(scores, odds)
        self._scores = self._calibration.scaled(self._deviations, self._chances(features.seconds))
        self._worst = int(self._scores.argmax())
        self.score, self.domain = float(self._scores[self._worst]), int(odds[self._worst].argmax())

    def threshold(self, false_alarm_rate: float) -> float:
        return self._calibration.threshold(false_alarm_rate, self._chances(self._seconds))

    def pieces(self, count: int) -> np.ndarray:
        """What so many consecutive pieces would score as clips of their own."""
        worst = np.array([run.max() for run in np.array_split(self._deviations, count)])
        return self._calibration.scaled(worst, self._chances(self._seconds / count))

    def explanation(self, threshold: float) -> Explanation:
        """A normal clip gets only what its section's history shows."""
        fingerprints = self._fit.residual(FINGERPRINT, self._points, self._speeds)[:, 0]
        references = self._fit.references
        neighbours = references.nearest(fingerprints)
        worst, nearest = self._worst, neighbours[self._worst]
        differences = fingerprints - references.centre - references.fingerprints[neighbours]
        if self._spectral.sensor.handheld:  # held nearer, every band is louder
            differences -= np.median(differences, axis=1, keepdims=True)
        bands, moments = [], []
        if len(flagged := np.flatnonzero(self._scores > threshold)):
            bands = differing_bands(self._spectral.mel, differences[worst])
            if references.trebles.size and not self.narrow:
                trebles = self._fit.residual(TREBLE, self._points, self._speeds)
                bands += differing_bands(self._spectral.treble, trebles[worst, 0] - references.trebles[nearest])
            normal_peaks = self._points(FINGERPRINT)[flagged, 0] - differences[flagged]
            moments = differing_moments(self._spectral, [self._windows[index] for index in flagged], normal_peaks)
        return Explanation(
            nearest=references.clips[nearest].tobytes().hex(),
            bands=sorted(bands, key=lambda band: -abs(band.decibels)),
            drift=banded(differences[worst]).astype(float).round(1).tolist(),
            moments=moments,
        )

    def _chances(self, seconds: float) -> float:
        return max(1.0, seconds / self._length) * self._channels
