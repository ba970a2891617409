"""How a fault changed a sound, in a form that tells the same fault again, at another speed or on a like machine."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from models.diagnosis.comparison import NEAREST, Take, most_alike

# On real bearings, one fault at two speeds has cosines of at least 0.90 in its bands and 0.93 in its rhythm.
ALIKE = 0.82
_SAME_RHYTHM = 0.88
_SAME_ORDERS = 0.7  # with both speeds known, chance has far fewer ways to match

_LEAST_CHANGE = 1.0  # dB from band to band; healthy recordings differ by about 0.6
_LINES = 16
_CLEAR = 15.0  # dB; an envelope with three such lines has a rhythm
_TOLERANCE = 0.01  # of a line's frequency
_SPEEDS = np.exp(np.arange(-1.0, 1.0, _TOLERANCE / 3))  # the ratios that are tried
_TOLD = 0.1  # how far out a given speed may be


class Signature(BaseModel):
    change: list[float]  # each band's level less the normal one, in dB
    lines: list[tuple[float, float]]  # the strongest of the envelope spectrum, in Hz and dB
    rpm: float | None

    @classmethod
    def of(cls, take: Take, candidates: Sequence[Take]) -> "Signature":
        envelope = take.spectra.envelope
        peaks = envelope.peaks(-1, envelope.needed(4))
        lines = [
            (round(envelope.peak(-1, peak), 2), round(float(envelope.prominence[-1, peak]), 1))
            for peak in peaks[np.argsort(-envelope.power[-1, peaks])][:_LINES]
        ]
        usual = np.mean([normal.spectra.bands for normal in most_alike(take, candidates)[:NEAREST]], axis=0)
        return cls(change=(take.spectra.bands - usual).astype(float).round(1).tolist(), lines=lines, rpm=take.rpm)

    def likeness(self, other: "Signature") -> float:
        """From `ALIKE` to 1 for the same fault, and otherwise 0.

        The bands tell which resonances ring. One bearing's faults may all ring the same ones, but not in one rhythm.
        """
        bands = min(len(self.change), len(other.change))
        ours, theirs = np.array(self.change[:bands]), np.array(other.change[:bands])
        if min(ours.std(), theirs.std()) < _LEAST_CHANGE or (cosine := float(np.corrcoef(ours, theirs)[0, 1])) < ALIKE:
            return 0.0
        if not (self._beats and other._beats):
            return cosine
        ratios, least = _SPEEDS, _SAME_RHYTHM
        if self.rpm and other.rpm:
            ratios, least = self.rpm / other.rpm * _SPEEDS[np.abs(np.log(_SPEEDS)) <= _TOLD], _SAME_ORDERS
        return max(ALIKE, (cosine + rhythm) / 2) if (rhythm := self._rhythm(other, ratios)) >= least else 0.0

    def has_line(self, hertz: float) -> bool:
        return any(abs(line / hertz - 1) <= _TOLERANCE for line, _ in self.lines)

    @property
    def _beats(self) -> bool:
        return sum(decibels >= _CLEAR for _, decibels in self.lines) >= 3

    def _rhythm(self, other: "Signature", ratios: np.ndarray) -> float:
        """The cosine of their lines, at the ratio of speeds that suits them best."""
        (ours, our_heights), (theirs, their_heights) = np.array(self.lines).T, np.array(other.lines).T
        weights = np.outer(10 ** (our_heights / 20), 10 ** (their_heights / 20))
        meet = np.abs(ours[:, None] / (ratios[:, None, None] * theirs) - 1) <= _TOLERANCE  # (ratios, ours, theirs)
        products = meet * weights / np.linalg.norm(weights)
        return min(1.0, float(np.minimum(*(products.max(axis=axis).sum(axis=1) for axis in (1, 2))).max()))


def likeness(ours: Sequence[Signature], theirs: Sequence[Signature]) -> float:
    """Of two faults: more than half of our recordings must each be like one of theirs."""
    best = sorted(max((one.likeness(other) for other in theirs), default=0.0) for one in ours)
    return best[(len(best) - 1) // 2] if best else 0.0
