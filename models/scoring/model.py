"""A model, and its verdict on a clip. The service and `evaluate` both judge with this."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from models.baseline.calibration import Calibration
from models.baseline.condition import Condition
from models.nouns import Status
from models.scoring.explanation import Explanation, differing_bands, differing_moments
from models.scoring.manifest import Manifest
from models.scoring.parts import Parts
from models.scoring.window_fit import Fit
from models.sound.audio import Audio
from models.sound.features import RATE, Sound, Window, fills
from models.views.spectral import Spectral, banded
from models.views.view import View

_spectral = cache(Spectral)


@dataclass(frozen=True)
class Verdict:
    status: Status
    score: float | None = None
    threshold: float | None = None
    domain: str | None = None
    reason: str | None = None
    explanation: Explanation | None = None


class Model:
    def __init__(self, manifest: Manifest, parts: Parts) -> None:
        self.manifest, self.parts = manifest, parts
        self.recipe = manifest.stored_recipe()

    def judge(self, section: str, audio: Audio) -> Verdict:
        """Score a clip against a section's normal sound, unless there is a reason not to."""
        sound = self._listen(section, audio)
        return self._objection(section, sound) or self._score(section, sound)

    def objection(self, section: str, audio: Audio) -> Verdict | None:
        """Why a score would say nothing about the machine."""
        return self._objection(section, self._listen(section, audio))

    def score(self, section: str, audio: Audio) -> Verdict:
        """The score of the clip's worst window. It is finite for any audio."""
        return self._score(section, self._listen(section, audio))

    def _listen(self, section: str, audio: Audio) -> Sound:
        return _spectral(self.manifest.sections[section].rate).listen(audio)

    def _objection(self, section: str, sound: Sound) -> Verdict | None:
        entry, audio = self.manifest.sections[section], sound.audio
        if audio.defect:
            return Verdict("unusable", reason=audio.defect)
        if audio.rate < min(entry.rate, RATE):
            reason = (
                f"The sample rate is {audio.rate:,} Hz, which loses bandwidth that this section's normal clips have."
            )
            return Verdict("unusable", reason=f"{reason} Record at {entry.rate:,} Hz.")
        if audio.channels == 1 and (entry.channel or 1) > 1 and 0 not in entry.usual.channels:
            reason = f"The clip is mono, and the section listens to channel {entry.channel}. Check the recorder."
            return Verdict("unusable", reason=reason)
        condition = Condition.of(sound, _spectral(entry.rate))
        if fault := entry.usual.recorder_fault(condition):
            return Verdict("unusable", reason=fault)
        if why := entry.usual.stopped(condition):
            return Verdict("off", reason=why)
        return None

    def _score(self, section: str, sound: Sound) -> Verdict:
        entry, audio = self.manifest.sections[section], sound.audio
        spectral = _spectral(entry.rate)
        length = max((length for length in entry.fits if fills(audio.seconds, length)), default=min(entry.fits))
        fit = self.parts.fit(entry.fits[length])
        narrow = "narrow" in fit.calibrations and audio.rate < spectral.treble_rate
        calibration = fit.calibrations["narrow" if narrow else "full"]

        windows = sound.windows(length)
        peaks = np.concatenate([spectral.peaks(window) for window in windows])
        nearest = fit.nearest(peaks)
        extractor = self.parts.extractor(self.manifest.extractor) if self.manifest.extractor else None
        views = self.recipe.views(spectral, extractor, section)
        deviations, domains = _deviations(views, fit, calibration, windows, peaks)

        count = max(1.0, audio.seconds / length)
        scores = calibration.scaled(deviations, count)
        threshold = calibration.threshold(entry.false_alarm_rate, count)
        worst, flagged = int(scores.argmax()), np.flatnonzero(scores > threshold)
        normal_peaks = fit.fingerprints[nearest] + fit.centre
        bands = differing_bands(spectral.mel, peaks[worst] - normal_peaks[worst])
        if fit.trebles.size and not narrow:
            bands += differing_bands(spectral.treble, spectral.highs(windows[worst])[0] - fit.trebles[nearest[worst]])
        verdict = Verdict(
            "anomalous" if len(flagged) else "normal",
            float(scores[worst]),
            threshold,
            list(entry.domains)[domains[worst]],
            explanation=Explanation(
                nearest=fit.clips[nearest[worst]].tobytes().hex(),
                bands=sorted(bands, key=lambda band: -abs(band.decibels)),
                drift=banded(peaks[worst] - normal_peaks[worst]).astype(float).round(1).tolist(),
                moments=differing_moments(spectral, [windows[i] for i in flagged], normal_peaks[flagged]),
            ),
        )
        if narrow:
            reason = f"Judged below {spectral.mel.high:,.0f} Hz only. Record at {entry.rate:,} Hz for the whole band."
            return replace(verdict, reason=reason)
        return verdict


def _deviations(
    views: list[View], fit: Fit, calibration: Calibration, windows: list[Window], peaks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """And each window's likeliest domain."""
    cues = {view.name: view.points(windows) for view in views if view.cue and view.name in fit.detectors}
    odds = fit.domains(list(cues.values()) or [peaks])
    domains = odds.argmax(axis=1)
    if not cues:  # the domains may have views of their own, and only one's are run
        odds = np.eye(odds.shape[1])[domains]
    scores, weights = np.zeros((len(windows), len(views))), odds @ calibration.weights
    for index, view in enumerate(views):
        if len(rows := weights[:, index].nonzero()[0]):
            points = cues[view.name] if view.name in cues else view.points([windows[i] for i in rows])
            scores[rows, index] = view.pooled(view.detector.score(fit.detectors[view.name], points), len(rows))
    return calibration.deviations(scores, odds), domains
