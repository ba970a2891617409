"""Fit one section's detectors at one window length, and calibrate them on windows that they have not seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from models.baseline.calibration import HeldOut, Scaling, calibrate
from models.baseline.domains import Domains
from models.baseline.near_copies import Grouping
from models.detectors import Arrays
from models.detectors.base import squared_distances
from models.errors import Unfittable
from models.scoring.window_fit import Fit
from models.sound.recordings import Recording, digest_rows
from models.training.embeddings import Table
from models.views.view import View

_SAMPLE = 1_000  # windows a domain, so that scoring takes no longer with more clips
_RARITIES = 100
_FEWEST_REFERENCES = 3  # one to hold out, and two to have a spread


@dataclass(frozen=True)
class Baseline:
    """One section's normal clips."""

    recordings: list[Recording]
    grouping: Grouping
    unseen: np.ndarray  # per recording: no clip of its group trained the extractor
    screened: bool = False

    @cached_property
    def names(self) -> list[str]:
        return sorted({recording.domain for recording in self.recordings})

    @cached_property
    def domains(self) -> np.ndarray:
        return np.searchsorted(self.names, [recording.domain for recording in self.recordings])


def fit_windows(baseline: Baseline, table: Table, views: list[View], scaling: Scaling) -> Fit:
    table, typical = _references(table, baseline.domains[table.clips])
    groups, domains = baseline.grouping.groups[table.clips], baseline.domains[table.clips]
    unseen = typical & baseline.unseen[table.clips]
    shares = np.array([view.weight(len(np.unique(groups[unseen if view.learned else typical]))) for view in views])

    detectors: dict[str, Arrays] = {}
    scores = np.full((len(groups), len(views)), np.nan)
    for index, view in enumerate(views):
        rows = np.array([view.covers(name) for name in baseline.names])[domains]
        wanted = rows & (unseen if view.learned else typical)
        shares[index] *= wanted.any()
        if shares[index]:
            if view.learned and view.learned.references == "held_back":
                rows = wanted
            if len(np.unique(groups[rows])) < _FEWEST_REFERENCES:
                raise Unfittable(
                    f"too few clips for this recipe's `{view.name}` detector; add normal clips to each domain"
                )
            points = table[rows].points(view.key)
            segments = points.shape[1]
            detectors[view.name], held_out = view.detector.fit_and_hold_out(
                np.concatenate(points), np.repeat(groups[rows], segments), np.repeat(wanted[rows], segments)
            )
            scores[wanted, index] = view.pooled(held_out, int(wanted.sum()))

    for name in baseline.names:
        if not any(
            share and view.covers(name) and not view.detector.guard for share, view in zip(shares, views, strict=True)
        ):
            raise Unfittable(
                f"no view that domain {name!r} can calibrate; add normal clips, or train with other settings"
            )

    held = HeldOut(scores, domains, groups, baseline.names, baseline.grouping.crowded, baseline.screened)
    calibrations = {"full": calibrate(held, views, shares, scaling)}
    if any(treble := np.array([view.min_rate > 0 for view in views])):
        calibrations["narrow"] = calibrate(held, views, shares * ~treble, scaling)
    centre = table.fingerprints.mean(axis=0)
    digests = digest_rows(recording.digest for recording in baseline.recordings)
    trebles = next((table.points(v.key)[:, 0] for v in views if v.min_rate and v.name in detectors), np.empty(0))
    cues = [table.points(view.key)[:, 0] for view in views if view.cue and view.name in detectors]
    crowded = np.array([name in held.crowded for name in baseline.names])
    places = Domains.of(cues or [table.fingerprints], domains, crowded)
    return Fit(centre, table.fingerprints - centre, trebles, digests[table.clips], places, detectors, calibrations)


def _references(table: Table, domains: np.ndarray) -> tuple[Table, np.ndarray]:
    """A sample of each domain, which calibrates; and the windows least like it, so that no rare sound is lost."""
    order = np.lexsort((table.clips, table.ranks))
    sample = np.concatenate([order[domains[order] == domain][:_SAMPLE] for domain in np.unique(domains)])
    rest = np.setdiff1d(order, sample)
    rare = []
    if len(rest):
        points = table.fingerprints - table.fingerprints.mean(axis=0)
        others = points[rest]
        blocks = np.array_split(others, len(rest) // _SAMPLE + 1)
        gaps = np.concatenate([squared_distances(block, points[sample]).min(axis=1) for block in blocks])
        for _ in range(min(_RARITIES, len(rest))):
            rare.append(int(gaps.argmax()))
            gaps = np.minimum(gaps, squared_distances(others[rare[-1:]], others)[0])
            gaps[rare] = -1
    rows = np.concatenate([sample, rest[rare]])
    return table[rows], np.arange(len(rows)) < len(sample)
