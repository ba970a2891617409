"""How a fault changed a sound, in a form that tells the same fault again, at another speed or on a like machine."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from models.diagnosis.comparison import Take, most_alike

ALIKE = 0.85  # the least likeness of the same fault

_LEAST_CHANGE = 1.0  # dB from band to band; healthy recordings differ by about 0.6
_LINES = 16
_CLEAR = 15.0  # dB; an envelope with three such lines has a rhythm
_SAME_RHYTHM = 0.7
_TOLERANCE = 0.01  # of a line's frequency
_SPEEDS = np.exp(np.arange(-1.0, 1.0, _TOLERANCE / 3))  # ratios that are tried where the speeds are not known
_TOLD = 0.1  # a given speed may be this far out


class Signature(BaseModel):
    change: list[float]  # each band's level less the normal one, in dB
    lines: list[tuple[float, float]]  # the strongest of the envelope spectrum, in Hz and dB
    rpm: float | None

    @classmethod
    def of(cls, take: Take, candidates: Sequence[Take]) -> "Signature":
        change = take.spectra.bands - np.mean([normal.spectra.bands for normal in most_alike(take, candidates)[:4]], axis=0)
        envelope = take.spectra.envelope
        peaks = envelope.peaks(-1, envelope.needed(4))
        strongest = peaks[np.argsort(-envelope.power[-1, peaks])][:_LINES]
        lines = [(round(envelope.peak(-1, peak), 2), round(float(envelope.prominence[-1, peak]), 1)) for peak in strongest]
        return cls(change=change.astype(float).round(1).tolist(), lines=lines, rpm=take.rpm)

    def likeness(self, other: "Signature") -> float:
        """At most 1. The bands tell which resonances ring; but one bearing's faults all ring the same ones."""
        bands = min(len(self.change), len(other.change))
        ours, theirs = np.array(self.change[:bands]), np.array(other.change[:bands])
        if min(ours.std(), theirs.std()) < _LEAST_CHANGE:
            return 0.0
        cosine = float(np.corrcoef(ours, theirs)[0, 1])
        if cosine >= ALIKE and self._beats and other._beats and (rhythm := self._rhythm(other)) < _SAME_RHYTHM:
            return rhythm
        return cosine

    @property
    def _beats(self) -> bool:
        return sum(decibels >= _CLEAR for _, decibels in self.lines) >= 3

    def _rhythm(self, other: "Signature") -> float:
        """The share of their lines that coincide, at the speed at which most do."""
        (ours, our_weights), (theirs, their_weights) = np.array(self.lines).T, np.array(other.lines).T
        ratios = _SPEEDS
        if self.rpm and other.rpm:
            ratios = self.rpm / other.rpm * _SPEEDS[np.abs(np.log(_SPEEDS)) <= _TOLD]
        meet = np.abs(ours[:, None] / (ratios[:, None, None] * theirs) - 1) <= _TOLERANCE  # (ratios, ours, theirs)
        our_weights, their_weights = (w / np.linalg.norm(w) for w in (10 ** (our_weights / 20), 10 ** (their_weights / 20)))
        products = meet * np.outer(our_weights, their_weights)
        return float(np.minimum(products.max(axis=1).sum(axis=1), products.max(axis=2).sum(axis=1)).max())
