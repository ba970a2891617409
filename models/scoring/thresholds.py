"""What a section's entry says about its own error rates."""

import numpy as np

from models.baseline.calibration import Calibration
from models.scoring.manifest import SectionEntry
from models.scoring.metrics import wilson_interval
from models.scoring.parts import Parts


def usual_calibration(entry: SectionEntry, parts: Parts) -> Calibration:
    """The one for clips like the section's normal ones."""
    return parts.fit(entry.fits[max(entry.fits)]).calibrations["full"]


def at_rate(entry: SectionEntry, false_alarm_rate: float, parts: Parts) -> SectionEntry:
    """The entry with another false-alarm rate, and the figures that follow from it. Its parts are shared."""
    calibration = usual_calibration(entry, parts)
    entry = entry.model_copy(deep=True)
    entry.false_alarm_rate, entry.threshold = false_alarm_rate, calibration.threshold(false_alarm_rate)
    flagged = calibration.scaled(calibration.residuals, 1) > entry.threshold
    for index, domain in enumerate(entry.domains.values()):
        if domain.calibrated_on:
            domain.false_alarms = float(flagged[calibration.residual_domains == index].mean())
            domain.false_alarms_interval = wilson_interval(domain.false_alarms, domain.calibrated_on)
    if entry.faults:
        entry.faults.recall = float(np.mean(np.array(entry.faults.scores) > entry.threshold))
    return entry
