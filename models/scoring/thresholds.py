"""What a section's entry says about its own error rates."""

import numpy as np

from models.baseline.calibration import Calibration
from models.scoring.artifacts import Artifacts
from models.scoring.manifest import SectionEntry
from models.scoring.metrics import wilson_interval


def usual_calibration(entry: SectionEntry, artifacts: Artifacts) -> Calibration:
    """The one for clips like the section's normal ones."""
    return artifacts.fit(entry.fits[max(entry.fits)]).calibrations["full"]


def held_out_scores(entry: SectionEntry, artifacts: Artifacts) -> dict[str, np.ndarray]:
    """By domain, what the normal windows score when they are held out."""
    calibration = usual_calibration(entry, artifacts)
    scores = calibration.scaled(calibration.residuals, 1)
    return {name: scores[calibration.residual_domains == index] for index, name in enumerate(entry.domains)}


def at_rate(entry: SectionEntry, false_alarm_rate: float, artifacts: Artifacts) -> SectionEntry:
    """The entry with another false-alarm rate, and the figures that follow from it. Its artifacts are shared."""
    entry = entry.model_copy(deep=True)
    entry.false_alarm_rate = false_alarm_rate
    entry.threshold = usual_calibration(entry, artifacts).threshold(false_alarm_rate)
    for domain, scores in zip(entry.domains.values(), held_out_scores(entry, artifacts).values(), strict=True):
        if domain.calibrated_on:
            share = float(np.mean(scores > entry.threshold))
            domain.false_alarms = (share * domain.clips + domain.outliers) / (domain.clips + domain.outliers)
            domain.false_alarms_interval = wilson_interval(domain.false_alarms, domain.calibrated_on)
    if entry.faults:
        entry.faults.recall = float(np.mean(np.array(entry.faults.scores) > entry.threshold))
    return entry
