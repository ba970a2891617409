"""What a section's entry says about its own error rates."""

import numpy as np

from models.baseline.calibration import Calibration
from models.scoring.manifest import SectionEntry
from models.scoring.metrics import wilson_interval
from models.scoring.parts import Parts


def usual_calibration(entry: SectionEntry, parts: Parts) -> Calibration:
    """The one for clips like the section's normal ones."""
    return parts.fit(entry.fits[max(entry.fits)]).calibrations["full"]


def held_out_scores(entry: SectionEntry, parts: Parts) -> dict[str, np.ndarray]:
    """By domain, what the normal windows score when they are held out."""
    calibration = usual_calibration(entry, parts)
    scores = calibration.scaled(calibration.residuals, 1)
    return {name: scores[calibration.residual_domains == index] for index, name in enumerate(entry.domains)}


def at_rate(entry: SectionEntry, false_alarm_rate: float, parts: Parts) -> SectionEntry:
    """The entry with another false-alarm rate, and the figures that follow from it. Its parts are shared."""
    entry = entry.model_copy(deep=True)
    entry.false_alarm_rate = false_alarm_rate
    entry.threshold = usual_calibration(entry, parts).threshold(false_alarm_rate)
    for domain, scores in zip(entry.domains.values(), held_out_scores(entry, parts).values(), strict=True):
        if domain.calibrated_on:
            share = float(np.mean(scores > entry.threshold))
            domain.false_alarms = (share * domain.clips + domain.outliers) / (domain.clips + domain.outliers)
            domain.false_alarms_interval = wilson_interval(domain.false_alarms, domain.calibrated_on)
    if entry.faults:
        entry.faults.recall = float(np.mean(np.array(entry.faults.scores) > entry.threshold))
    return entry
