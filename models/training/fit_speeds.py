"""Learn how a section's sound follows its speed, and how well that tells the speeds in between."""

import numpy as np

from models.baseline.speeds import Curve, expected, stepped
from models.training.embeddings import Table
from models.views.spectral import FINGERPRINT
from models.views.view import View

_TRIED = 400  # windows with which the curves are tried


class SpeedFitter:
    """It changes nothing unless most windows tell their speed, and those are of several speeds."""

    def __init__(self, table: Table) -> None:
        self.curves: dict[str, Curve] = {}
        self._table, self._speeds = table, table.speeds
        measured = np.isfinite(self._speeds)
        self.varies = measured.mean() >= 0.5 and bool(stepped(self._speeds[measured]).any())
        if self.varies:
            points = table.points(FINGERPRINT)
            curve = Curve.of(self._speeds[measured], stepped(self._speeds[measured]), points[measured])
            self._speeds = np.where(measured, self._speeds, curve.guess(points[:, 0]))
            self._steps = stepped(self._speeds)

    def expected(self, key: str, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Learn an embedding's curve from these rows, and give the part of each that its speed explains."""
        if not self.varies:
            return np.zeros_like(points[:, :1])
        self.curves[key] = Curve.of(self._speeds[rows], self._steps[rows], points)
        return expected(self._speeds[rows], self._steps[rows], points)

    def growth(self, view: View, rows: np.ndarray) -> float:
        """Leave each learned speed out of the curve, and see how much higher its windows then score."""
        rows = np.flatnonzero(rows)[:_TRIED]
        if not self.varies or view.detector.guard or len(rows) < 6 or len(np.unique(steps := self._steps[rows])) < 2:
            return 0.0
        speeds, points = self._speeds[rows], self._table[rows].points(view.key)
        residuals, unseen, gaps = points - expected(speeds, steps, points), np.empty_like(points), np.empty(len(rows))
        for step in np.unique(steps):
            out = steps == step
            curve = Curve.of(speeds[~out], steps[~out], points[~out])
            unseen[out], gaps[out] = points[out] - curve(speeds[out]), curve.gaps(speeds[out])
        references = residuals[::2]
        fit = view.detector.fit(np.concatenate(references), np.arange(len(references)).repeat(points.shape[1]))
        usual, left_out = (
            view.pooled(view.detector.score(fit, np.concatenate(tried[1::2])), len(rows) // 2)
            for tried in (residuals, unseen)
        )
        return max(0.0, float(np.expm1(2 * (left_out - usual).mean()) / max(gaps[1::2].mean(), 0.1)))
