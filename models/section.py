"""From one section's recordings to its entry in a manifest."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from models.calibration import ENOUGH_GROUPS
from models.embeddings import JOINT, Embeddings, fills
from models.extractor import Extractor
from models.fitting import Baseline, fit_windows
from models.grouping import grouped
from models.manifest import DomainEntry, SectionEntry
from models.parts import Parts
from models.recipes import Recipe
from models.recordings import Recording, by_domain, identity, labelled
from models.screening import suspects
from models.spectral import Spectral
from models.suitability import check_enough

_LENGTHS = (1.0, 2.0, 5.0, 10.0)
_LONGEST_WHOLE = 20.0  # seconds; longer clips are cut into windows


@dataclass(frozen=True)
class SectionFitter:
    recipe: Recipe
    extractor: Extractor | None
    parts: Parts

    def __call__(self, recordings: list[Recording], stored: bytes | None, tick: Callable[[], None]) -> SectionEntry:
        normals = labelled("normal", recordings)
        check_enough(len(normals))
        spectral = Spectral(_shared_rate(normals))
        usable = [recording for recording in normals if recording.rate >= spectral.rate]
        check_enough(len(usable))
        lengths = _window_lengths(usable)
        views = self.recipe.views(spectral, self.extractor, usable[0].section)
        embeddings = Embeddings(spectral, views, lengths, stored)
        for recording in usable:
            embeddings.add(recording)
            tick()

        odd = _suspects(usable, embeddings, lengths[-1]) if any(view.name == JOINT for view in views) else []
        baseline = self._baseline([recording for recording in usable if recording.digest not in odd])
        fits = {
            length: fit_windows(baseline, embeddings.table(baseline.recordings, length), views, self.recipe.scaling)
            for length in lengths
        }
        calibration = fits[lengths[-1]].calibrations["full"]
        weights = calibration.weights[calibration.groups.argmax()]
        scarce = [name for name, n in zip(baseline.names, calibration.groups, strict=True) if n < ENOUGH_GROUPS]
        notes = _threshold_notes(baseline, scarce)
        if idle := [
            view for view, weight in zip(views, weights, strict=True) if view.learned and view.fewest and not weight
        ]:
            notes.append(
                f"The network's weight is zero: calibrating it takes {idle[0].fewest} independent clips that it has "
                "not trained on. Add normal clips."
            )
        if len(usable) < len(normals):
            notes.append(f"Clips sampled below {spectral.rate:,} Hz were left out ({len(normals) - len(usable)}).")
        if odd:
            notes.append(
                f"Clips labelled normal that sound unlike the rest were left out ({len(odd)}). Listen to the suspects: "
                "relabel the faulty ones, and give a rare operating mode its own domain."
            )
        return SectionEntry(
            clips=identity(recordings),
            rate=spectral.rate,
            band=spectral.band if any(view.min_rate for view in views) else (spectral.mel.low, spectral.mel.high),
            fits={length: self.parts.put(fit.to_bytes()) for length, fit in fits.items()},
            embeddings=self.parts.put(embeddings.to_bytes()),
            domains={
                name: DomainEntry(clips=(baseline.domains == index).sum(), calibrated_on=calibration.groups[index])
                for index, name in enumerate(baseline.names)
            },
            weights={view.name: round(float(weight), 3) for view, weight in zip(views, weights, strict=True)},
            provisional=bool(scarce),
            suspects=odd,
            notes=notes,
        )

    def _baseline(self, normals: list[Recording]) -> Baseline:
        grouping = grouped(normals)
        trained_on = set(self.extractor.entry.trained_on if self.extractor else ())
        seen = grouping.groups[[recording.digest in trained_on for recording in normals]]
        return Baseline(normals, grouping, ~np.isin(grouping.groups, seen))


def _suspects(normals: list[Recording], embeddings: Embeddings, length: float) -> list[str]:
    found = []
    for members in by_domain(normal for normal in normals if fills(normal.seconds, length)).values():
        table = embeddings.table(members, length)
        points = np.add.reduceat(table.points(JOINT)[:, 0], np.flatnonzero(table.ranks == 0))
        odd = suspects(points / np.bincount(table.clips)[:, None])
        found += [clip.digest for clip, is_odd in zip(members, odd, strict=True) if is_odd and not clip.reviewed]
    return found


def _shared_rate(normals: list[Recording]) -> int:
    """The highest sample rate that nine in ten clips of every domain reach."""
    rates = [sorted(recording.rate for recording in members) for members in by_domain(normals).values()]
    return min(ordered[len(ordered) // 10] for ordered in rates)


def _window_lengths(normals: list[Recording]) -> list[float]:
    """The usual clip's length, and shorter ones for shorter clips."""
    usual = min(median_low(r.seconds for r in members) for members in by_domain(normals).values())
    longest = max(1.0, int(2 * usual + 0.2) / 2) if usual <= _LONGEST_WHOLE else _LENGTHS[-1]
    return [*(length for length in _LENGTHS if not fills(length, longest)), longest]


def _threshold_notes(baseline: Baseline, scarce: list[str]) -> list[str]:
    notes = []
    if scarce:
        notes.append(
            f"The threshold is provisional in {', '.join(scarce)}: it is extrapolated from fewer than {ENOUGH_GROUPS} "
            "independent clips. Add normal clips from other times."
        )
    if crowded := sorted(baseline.grouping.crowded):
        notes.append(f"The clips of {', '.join(crowded)} were recorded together, so the threshold has an extra margin.")
    return notes
