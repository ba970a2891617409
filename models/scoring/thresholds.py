"""What a section's entry says about its own error rates."""

import numpy as np

from models.baseline.calibration import Calibration
from models.scoring.artifacts import Artifacts
from models.scoring.manifest import SectionEntry
from models.scoring.metrics import wilson_interval


def _calibrations(entry: SectionEntry, artifacts: Artifacts) -> list[Calibration]:
    """Each channel's, for clips like the normal ones."""
    return [artifacts.fit(channel.fits[max(channel.fits)]).calibrations["full"] for channel in entry.channels]


def threshold(entry: SectionEntry, false_alarm_rate: float, artifacts: Artifacts) -> float:
    return max(c.threshold(false_alarm_rate, len(entry.channels)) for c in _calibrations(entry, artifacts))


def held_out_scores(entry: SectionEntry, artifacts: Artifacts) -> dict[str, np.ndarray]:
    """By domain, what the normal windows score when they are held out. Each channel's count as clips of their own."""
    found: dict[str, list[float]] = {name: [] for name in entry.domains}
    for channel, calibration in zip(entry.channels, _calibrations(entry, artifacts), strict=True):
        scores = calibration.scaled(calibration.residuals, 1)
        for index, name in enumerate(channel.domains):
            found[name] += scores[calibration.residual_domains == index].tolist()
    return {name: np.array(scores) for name, scores in found.items()}


def at_rate(entry: SectionEntry, false_alarm_rate: float, artifacts: Artifacts) -> SectionEntry:
    """The entry with another false-alarm rate, and the figures that follow from it. Its artifacts are shared."""
    entry = entry.model_copy(deep=True)
    entry.false_alarm_rate = false_alarm_rate
    entry.threshold = threshold(entry, false_alarm_rate, artifacts)
    for domain, scores in zip(entry.domains.values(), held_out_scores(entry, artifacts).values(), strict=True):
        if domain.calibrated_on:
            share = float(np.mean(scores > entry.threshold))
            domain.false_alarms = (share * domain.clips + domain.outliers) / (domain.clips + domain.outliers)
            domain.false_alarms_interval = wilson_interval(domain.false_alarms, domain.calibrated_on)
    if entry.faults:
        entry.faults.recall = float(np.mean(np.array(entry.faults.scores) > entry.threshold))
    return entry
