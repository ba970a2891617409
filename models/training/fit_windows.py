"""Fit one section's detectors at one window length, and calibrate them on windows that they have not seen."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from models.baseline.calibration import HeldOut, Scaling, calibrate
from models.baseline.domains import Domains
from models.baseline.near_copies import Grouping
from models.detectors import Arrays
from models.detectors.base import squared_distances
from models.errors import Unfittable
from models.scoring.window_fit import Fit, References, shapes
from models.sound.recordings import Recording, digest_rows
from models.training.embeddings import Table
from models.training.fit_speeds import SpeedFitter
from models.training.preflight import counted
from models.views.spectral import FINGERPRINT, TREBLE
from models.views.view import View

_SAMPLE = 1_000  # windows a domain, so that scoring takes no longer with more clips
_MOST_PERTURBED = 300  # windows whose perturbations are references too
_RARITIES = 100
_FEWEST_REFERENCES = 3  # one to hold out, and two to have a spread


@dataclass(frozen=True)
class Baseline:
    """One section's normal clips."""

    recordings: list[Recording]
    grouping: Grouping
    unseen: np.ndarray  # per recording: no clip of its group trained the extractor
    left_out: float = 0.0  # the share of the section's normal clips that are suspects

    @cached_property
    def names(self) -> list[str]:
        return sorted({recording.domain for recording in self.recordings})

    @cached_property
    def domains(self) -> np.ndarray:
        return np.searchsorted(self.names, [recording.domain for recording in self.recordings])


class WindowFitter:
    def __init__(self, baseline: Baseline, table: Table, views: list[View], scaling: Scaling) -> None:
        self._baseline, self._views, self._scaling = baseline, views, scaling
        domains = baseline.domains[table.clips]
        groups, blocks = baseline.grouping.of_windows(table.clips, np.array(baseline.names)[domains])
        rows, self._typical = _references(table, domains)
        self._table, self._domains, self._groups, self._blocks = table[rows], domains[rows], groups[rows], blocks[rows]
        self._speeds = SpeedFitter(self._table)

    def __call__(self) -> Fit:
        views, names = self._views, self._baseline.names
        detectors, shares, held = self._held_out()
        held = _only(held, self._typical)
        growth = np.array([self._speeds.growth(v, self._rows(v)[0]) if v.name in detectors else 0.0 for v in views])
        # From a few speeds each view's growth is a guess, so none is trusted to be below their mean.
        if (judging := (shares > 0) & [not view.detector.guard for view in views]).any():
            growth[judging] = np.maximum(growth[judging], growth[judging].mean())
        treble = np.array([view.min_rate > 0 for view in views])
        bands = {"full": shares} | ({"narrow": shares * ~treble} if treble.any() else {})
        return Fit(
            self._references(bool(treble.any())),
            Domains.of(shapes(self._table.points(FINGERPRINT)), self._domains, np.isin(names, [*held.too_few_groups])),
            self._speeds.curves,
            growth,
            detectors,
            {band: calibrate(held, views, own, self._scaling) for band, own in bands.items()},
        )

    def clip_scores(self) -> dict[int, float]:
        """Each recording's held-out score, on a scale that the oddest of them has had no part in."""
        _, shares, held = self._held_out()
        judged = np.isfinite(held.scores)

        def scores(rows: np.ndarray) -> dict[int, float]:
            calibration = calibrate(_only(held, rows), self._views, shares, self._scaling)
            filled = np.where(judged, held.scores, calibration.centres[held.domains])
            deviations = calibration.deviations(filled, np.eye(len(held.names))[held.domains])
            windows = {clip: deviations[self._table.clips == clip] for clip in np.unique(self._table.clips).tolist()}
            return {clip: float(calibration.scaled(own.max(), len(own))) for clip, own in windows.items()}

        first = scores(self._typical)
        return scores(self._typical & (self._table.clips != max(first, key=first.__getitem__)))

    def _held_out(self) -> tuple[dict[str, Arrays], np.ndarray, HeldOut]:
        """The detectors by view, each view's share, and the windows' held-out scores."""
        views, baseline = self._views, self._baseline
        detectors: dict[str, Arrays] = {}
        shares, scores = np.zeros(len(views)), np.full((len(self._domains), len(views)), np.nan)
        for index, view in enumerate(views):
            rows, wanted = self._rows(view)
            ignored = view.detector.guard and baseline.recordings[0].sensor.handheld  # a guard hears the level
            # A network has heard each learned speed, so leaving one out cannot tell how it takes those in between.
            ignored |= view.averaged and self._speeds.varies
            if view.weight and not ignored and len(np.unique(self._groups[wanted])) >= view.min_groups:
                shares[index] = view.weight
                detectors[view.name], scores[wanted, index] = self._detector(view, rows, wanted)
        for name in baseline.names:
            if not any(view.name in detectors and view.covers(name) and not view.detector.guard for view in views):
                raise Unfittable(f"no view that {name!r} can calibrate; add normal clips, or train with other settings")
        clips = [baseline.recordings[clip] for clip in np.unique(self._table.clips)]
        times = [clip.recorded_at.timestamp() for clip in clips if clip.recorded_at]
        seconds = max(sum(clip.seconds for clip in clips), np.ptp(times or [0]))
        facts = baseline.names, counted(clips), baseline.grouping.too_few_groups, baseline.left_out, seconds
        return detectors, shares, HeldOut(scores, self._domains, self._groups, *facts)

    def _rows(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """The windows that are a view's references, and those of them that it scores held out."""
        rows = np.array([view.covers(name) for name in self._baseline.names])[self._domains]
        rows &= self._table.rates >= view.min_rate
        wanted = rows & (self._baseline.unseen[self._table.clips] | (not view.learned))
        if not (view.learned and view.learned.references == "held_back"):
            return rows, wanted
        is_enough = len(np.unique(self._blocks[wanted])) >= _FEWEST_REFERENCES  # suspects and near copies thin them out
        return wanted if is_enough else rows, wanted

    def _detector(self, view: View, rows: np.ndarray, wanted: np.ndarray) -> tuple[Arrays, np.ndarray]:
        """And the wanted windows' held-out scores."""
        blocks, wanted = self._blocks[rows], wanted[rows]
        if len(np.unique(blocks)) < _FEWEST_REFERENCES:
            raise Unfittable(f"too few clips for this recipe's `{view.name}` detector; add normal clips of each kind")
        table = self._table[rows]
        points = table.points(view.key)
        expected = self._speeds.expected(view.key, rows, points)
        references = points - expected
        if view.speed_perturbation:
            perturbed, perturbations = table.perturbations(view.key, _MOST_PERTURBED)
            references = np.concatenate([references, *(factor - expected[perturbed] for factor in perturbations)])
            blocks = np.concatenate([blocks, *[blocks[perturbed]] * len(perturbations)])
            wanted = np.pad(wanted, (0, len(blocks) - len(wanted)))
        segments = points.shape[1]
        fit, held_out = view.detector.fit_and_hold_out(
            np.concatenate(references), np.repeat(blocks, segments), np.repeat(wanted, segments)
        )
        return fit, view.pooled(held_out, int(wanted.sum()))

    def _references(self, has_treble: bool) -> References:
        table, everything = self._table, np.ones(len(self._domains), bool)

        def residuals(key: str) -> np.ndarray:
            points = table.points(key)
            return (points - self._speeds.expected(key, everything, points))[:, 0]

        fingerprints, trebles = residuals(FINGERPRINT), np.empty(0)
        if has_treble:
            trebles, wide = residuals(TREBLE), table.rates >= max(view.min_rate for view in self._views)
            trebles[~wide] = np.median(trebles[wide], axis=0) if wide.any() else 0
        centre, digests = fingerprints.mean(axis=0), digest_rows(r.digest for r in self._baseline.recordings)
        return References(centre, fingerprints - centre, trebles, digests[table.clips], self._domains)


def _only(held: HeldOut, rows: np.ndarray) -> HeldOut:
    return replace(held, scores=np.where(rows[:, None], held.scores, np.nan))


def _references(table: Table, domains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A sample of each domain, which calibrates; and the windows least like it, so that no rare sound is lost."""
    order = np.lexsort((table.clips, table.ranks))
    sample = np.concatenate([order[domains[order] == domain][:_SAMPLE] for domain in np.unique(domains)])
    rest = np.setdiff1d(order, sample)
    rare = []
    if len(rest):
        points = table.points(FINGERPRINT)[:, 0]
        points -= points.mean(axis=0)
        others = points[rest]
        blocks = np.array_split(others, len(rest) // _SAMPLE + 1)
        gaps = np.concatenate([squared_distances(block, points[sample]).min(axis=1) for block in blocks])
        for _ in range(min(_RARITIES, len(rest))):
            rare.append(int(gaps.argmax()))
            gaps = np.minimum(gaps, squared_distances(others[rare[-1:]], others)[0])
            gaps[rare] = -1
    rows = np.concatenate([sample, rest[rare]])
    return rows, np.arange(len(rows)) < len(sample)
