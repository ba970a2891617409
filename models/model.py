"""A model, and its verdict on a clip. The service and `evaluate` both judge with this."""

from dataclasses import dataclass, replace

import numpy as np

from models.audio import Audio
from models.calibration import Calibration
from models.embeddings import fills
from models.explanation import Explanation, differing_bands, differing_moments
from models.features import RATE, Window
from models.fit import Fit
from models.manifest import Manifest
from models.nouns import Status
from models.parts import Parts
from models.recipes import RECIPES
from models.spectral import Spectral
from models.views import View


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
        self.recipe = RECIPES[manifest.recipe].model_validate(manifest.settings)

    def judge(self, section: str, audio: Audio) -> Verdict:
        """Score a clip against a section's normal sound, unless there is a reason not to."""
        return self.objection(section, audio) or self.score(section, audio)

    def objection(self, section: str, audio: Audio) -> Verdict | None:
        """Why a score would say nothing about the machine."""
        entry = self.manifest.sections[section]
        if audio.defect:
            return Verdict("unusable", reason=audio.defect)
        if audio.rate < min(entry.rate, RATE):
            return Verdict(
                "unusable",
                reason=f"The sample rate is {audio.rate:,} Hz, which loses bandwidth that this section's normal clips "
                f"have. Record at {entry.rate:,} Hz.",
            )
        return None

    def score(self, section: str, audio: Audio) -> Verdict:
        """The score of the clip's worst window. It is finite for any audio."""
        entry = self.manifest.sections[section]
        spectral = Spectral(entry.rate)
        length = max((length for length in entry.fits if fills(audio.seconds, length)), default=min(entry.fits))
        fit = self.parts.fit(entry.fits[length])
        narrow = "narrow" in fit.calibrations and audio.rate < spectral.treble_rate
        calibration = fit.calibrations["narrow" if narrow else "full"]

        windows = spectral.listen(audio).windows(length)
        peaks = np.concatenate([spectral.peaks(window) for window in windows])
        nearest = fit.nearest(peaks)
        domains = fit.domains(peaks - fit.centre)
        extractor = self.parts.extractor(self.manifest.extractor) if self.manifest.extractor else None
        views = self.recipe.views(spectral, extractor, section)
        deviations = _deviations(views, fit, calibration, windows, domains)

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
                moments=differing_moments(spectral, [windows[i] for i in flagged], normal_peaks[flagged]),
            ),
        )
        if narrow:
            reason = f"Judged below {spectral.mel.high:,.0f} Hz only. Record at {entry.rate:,} Hz for the whole band."
            return replace(verdict, reason=reason)
        return verdict


def _deviations(
    views: list[View], fit: Fit, calibration: Calibration, windows: list[Window], domains: np.ndarray
) -> np.ndarray:
    scores = np.zeros((len(windows), len(views)))
    for index, view in enumerate(views):
        if len(rows := np.flatnonzero(calibration.weights[domains, index])):
            points = np.concatenate([view.embed(windows[i]) for i in rows])
            scores[rows, index] = view.pooled(view.detector.score(fit.detectors[view.name], points), len(rows))
    return calibration.deviations(scores, domains)
