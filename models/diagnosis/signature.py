"""How a fault changed a sound, in a form that identifies the same fault, at another speed or on a like machine."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from models.diagnosis.comparison import NEAREST, Excerpt, by_distance

# On real bearings, one fault at two speeds has cosines of 0.85 or more in its bands, and mostly over 0.9 in its rhythm.
ALIKE = 0.82
_SAME_RHYTHM = 0.9  # at 0.87, three times as many faults of a bearing pass for its other race
_LIKE_RHYTHM = 0.75  # will do where the speeds are known or the bands all but equal, since chance then matches less
_SAME_BANDS = 0.96

_LEAST_CHANGE = 1.0  # dB from band to band; healthy recordings differ by about 0.6
_LINES = 16
_CLEAR = 15.0  # dB; an envelope with three such lines has a rhythm
_TOLERANCE = 0.01  # of a line's frequency
# In natural logarithms: how far out a given speed may be, and how far apart two unknown ones.
_KNOWN_SPEED, _UNKNOWN_SPEED = 0.1, 1.0


class Signature(BaseModel):
    change: list[float]  # each band's level less the normal one, in dB
    noise: list[float]  # the same between the tones, which move from band to band with the speed
    lines: list[tuple[float, float]]  # the strongest of the envelope spectrum, in Hz and dB
    rpm: float | None

    @classmethod
    def of(cls, excerpt: Excerpt, candidates: Sequence[Excerpt]) -> "Signature":
        envelope = excerpt.spectra.envelope
        peaks = envelope.peaks(-1, envelope.threshold(4))
        lines = [
            (round(envelope.frequency(-1, peak), 2), round(float(envelope.prominence[-1, peak]), 1))
            for peak in peaks[np.argsort(-envelope.power[-1, peaks])][:_LINES]
        ]
        alike = [normal.spectra for normal in by_distance(excerpt, candidates)[:NEAREST]]
        ours, *theirs = ([spectra.bands, spectra.floor] for spectra in (excerpt.spectra, *alike))
        changes = np.array(ours) - np.mean(theirs or [ours], axis=0)
        change, noise = changes.astype(float).round(1).tolist()
        return cls(change=change, noise=noise, lines=lines, rpm=excerpt.rpm)

    def likeness(self, other: "Signature") -> float:
        """From `ALIKE` to 1 for the same fault, and otherwise 0.

        The bands show which resonances ring. One bearing's faults may all ring the same ones, but not in one rhythm.
        """
        if (cosine := max(_cosine(self.change, other.change), _cosine(self.noise, other.noise))) < ALIKE:
            return 0.0
        if not (self._is_periodic or other._is_periodic) or min(len(self.lines), len(other.lines)) < 3:
            return cosine
        ratio, reach, least = 1.0, _UNKNOWN_SPEED, _LIKE_RHYTHM if cosine >= _SAME_BANDS else _SAME_RHYTHM
        if self.rpm and other.rpm:
            ratio, reach, least = self.rpm / other.rpm, _KNOWN_SPEED, _LIKE_RHYTHM
        return max(ALIKE, (cosine + rhythm) / 2) if (rhythm := self._rhythm(other, ratio, reach)) >= least else 0.0

    def has_line(self, hertz: float) -> bool:
        return any(abs(line / hertz - 1) <= _TOLERANCE for line, _ in self.lines)

    @property
    def _is_periodic(self) -> bool:
        return sum(decibels >= _CLEAR for _, decibels in self.lines) >= 3

    def _rhythm(self, other: "Signature", ratio: float, reach: float) -> float:
        """The cosine of their lines, at the best ratio of speeds that puts our strongest on one of theirs."""
        (ours, our_heights), (theirs, their_heights) = np.array(self.lines).T, np.array(other.lines).T
        ratios = ours[0] / theirs
        ratios = ratios[np.abs(np.log(ratios / ratio)) <= reach]
        weights = np.outer(10 ** (our_heights / 20), 10 ** (their_heights / 20))
        meet = np.abs(ours[:, None] / (ratios[:, None, None] * theirs) - 1) <= _TOLERANCE  # (ratios, ours, theirs)
        products = meet * weights / np.linalg.norm(weights)
        return min(1.0, float(np.minimum(*(products.max(axis=axis).sum(axis=1) for axis in (1, 2))).max(initial=0)))


def _cosine(ours: list[float], theirs: list[float]) -> float:
    """Of their shapes, whatever the gain, over the bands that both have."""
    both = np.array([ours[: len(theirs)], theirs[: len(ours)]])
    both -= both.sum(axis=1, keepdims=True) / both.shape[1]
    (our, shared), (_, their) = (both @ both.T / both.shape[1]).tolist()
    return float(shared / (our * their) ** 0.5) if min(our, their) >= _LEAST_CHANGE**2 else 0.0


def likeness(ours: Sequence[Signature], theirs: Sequence[Signature]) -> float:
    """Of two faults: more than half of our recordings must each be like one of theirs."""
    best = sorted(max((one.likeness(other) for other in theirs), default=0.0) for one in ours)
    return best[(len(best) - 1) // 2] if best else 0.0
