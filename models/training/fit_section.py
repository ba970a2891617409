"""From one section's recordings to its entry in a manifest."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from models.baseline.calibration import ENOUGH_GROUPS
from models.baseline.near_copies import grouped
from models.baseline.outliers import suspects
from models.baseline.usable_clips import usable_clips
from models.recipes import Recipe
from models.scoring.manifest import DomainEntry, SectionEntry, listening
from models.scoring.parts import CorruptPart, Parts
from models.sound.features import RATE, fills
from models.sound.recordings import Recording, by_domain, identity, labelled
from models.training.embeddings import Embeddings
from models.training.fit_windows import Baseline, fit_windows
from models.training.preflight import FEWEST_CLIPS, check_enough
from models.views.extractor import Extractor
from models.views.spectral import Spectral
from models.views.view import View

_LENGTHS = (1.0, 2.0, 5.0, 10.0)
_LONGEST_WHOLE = 20.0  # seconds; longer clips are cut into windows


@dataclass(frozen=True)
class SectionFitter:
    recipe: Recipe
    extractor: Extractor | None
    parts: Parts

    def __call__(
        self, recordings: list[Recording], earlier: SectionEntry | None, tick: Callable[[], None]
    ) -> SectionEntry:
        normals = labelled("normal", recordings)
        check_enough(len(normals))
        spectral = Spectral(_shared_rate(normals))
        heard = [
            recording for recording in recordings if recording.rate >= spectral.rate and recording.label != "anomaly"
        ]
        lengths = _window_lengths(labelled("normal", heard))
        views = self.recipe.views(spectral, self.extractor, normals[0].section)
        embeddings = Embeddings(spectral, views, lengths, self._stored(earlier, spectral.rate, normals[0].channel))
        conditions = {}
        for recording in heard:
            conditions[recording.digest] = embeddings.add(recording)
            tick()

        usable = usable_clips(heard, conditions)
        slow = f"It is sampled below the others' {spectral.rate:,} Hz."
        left_out = {r.digest: slow for r in normals if r.rate < spectral.rate} | usable.faulty
        check_enough(len(usable.running))
        lengths = [length for length in lengths if _fill_every_domain(usable.running, length)]
        whole = next((view for view in views if view.cue and not view.learned), None)
        odd = _suspects(usable.running, embeddings, whole, lengths[-1]) if whole else []
        baseline = self._baseline(
            [recording for recording in usable.running if recording.digest not in odd], embeddings, bool(odd)
        )
        fits = {
            length: fit_windows(baseline, embeddings.table(baseline.recordings, length), views, self.recipe.scaling)
            for length in lengths
        }
        calibration = fits[lengths[-1]].calibrations["full"]
        weights = calibration.weights[calibration.groups.argmax()]
        scarce = [name for name, n in zip(baseline.names, calibration.groups, strict=True) if n < ENOUGH_GROUPS]
        notes = _threshold_notes(baseline, scarce)
        if idle := [
            view
            for view, weight in zip(views, weights, strict=True)
            if view.learned and view.weight.fewest and not weight
        ]:
            notes.append(
                f"The network's weight is zero: calibrating it takes {idle[0].weight.fewest} independent clips that "
                "it has not trained on. Add normal clips."
            )
        if Spectral(max(recording.rate for recording in normals)).band != spectral.band:
            notes.append(f"Some clips are sampled at only {spectral.rate:,} Hz, so nothing higher up is analysed.")
        if left_out:
            notes.append(
                f"Clips with a recorder's fault were left out ({len(left_out)}). {next(iter(left_out.values()))}"
            )
        if loud := usable.usual.loud_stops():
            notes.append(
                f"Clips labelled off are louder in some band than any normal one ({loud}), so a fault that sounds like "
                "them reads as off. Listen to them, and relabel any in which the machine runs."
            )
        if odd:
            notes.append(
                f"Clips labelled normal that sound unlike the rest were left out ({len(odd)}). Listen to the suspects: "
                "relabel the faulty ones, and give a rare operating mode its own domain."
            )
        return SectionEntry(
            listening=listening(views),
            clips=identity(recordings),
            rate=spectral.rate,
            band=spectral.band if any(view.min_rate for view in views) else (spectral.mel.low, spectral.mel.high),
            channel=normals[0].channel,
            usual=usable.usual,
            left_out=left_out,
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

    def _stored(self, earlier: SectionEntry | None, rate: int, channel: int | None) -> bytes | None:
        """Earlier embeddings, if the section still listens as it did."""
        if not earlier or (earlier.rate, earlier.channel) != (rate, channel):
            return None
        try:
            return self.parts.get(earlier.embeddings)
        except CorruptPart:  # they can be made again from the audio
            return None

    def _baseline(self, normals: list[Recording], embeddings: Embeddings, screened: bool) -> Baseline:
        grouping = grouped(normals, embeddings.halves)
        trained_on = set(self.extractor.entry.trained_on if self.extractor else ())
        seen = grouping.groups[[recording.digest in trained_on for recording in normals]]
        return Baseline(normals, grouping, ~np.isin(grouping.groups, seen), screened)


def _suspects(normals: list[Recording], embeddings: Embeddings, view: View, length: float) -> list[str]:
    found = []
    for members in by_domain(normal for normal in normals if fills(normal.seconds, length)).values():
        table = embeddings.table(members, length)
        points = np.add.reduceat(table.points(view.key)[:, 0], np.flatnonzero(table.ranks == 0))
        odd = suspects(points / np.bincount(table.clips)[:, None])
        found += [clip.digest for clip, is_odd in zip(members, odd, strict=True) if is_odd and not clip.reviewed]
    return found


def _shared_rate(normals: list[Recording]) -> int:
    """The highest sample rate that nine in ten clips of every domain reach. A few narrow clips deafen no section."""
    wide = [recording for recording in normals if recording.rate >= RATE]
    counted = wide if len(wide) >= max(FEWEST_CLIPS, len(normals) / 2) else normals
    rates = [sorted(recording.rate for recording in members) for members in by_domain(counted).values()]
    return min(ordered[len(ordered) // 10] for ordered in rates)


def _window_lengths(normals: list[Recording]) -> list[float]:
    """The usual clip's length, and shorter ones for shorter clips."""
    usual = min(median_low(r.seconds for r in members) for members in by_domain(normals).values())
    longest = max(1.0, int(2 * usual + 0.2) / 2) if usual <= _LONGEST_WHOLE else _LENGTHS[-1]
    return [*(length for length in _LENGTHS if not fills(length, longest)), longest]


def _fill_every_domain(normals: list[Recording], length: float) -> bool:
    return all(any(fills(r.seconds, length) for r in members) for members in by_domain(normals).values())


def _threshold_notes(baseline: Baseline, scarce: list[str]) -> list[str]:
    notes = []
    if scarce:
        notes.append(
            f"The threshold is provisional in {', '.join(scarce)}: it is extrapolated from fewer than {ENOUGH_GROUPS} "
            "independent clips. Add normal clips from other times."
        )
    if crowded := sorted(baseline.grouping.crowded):
        notes.append(
            f"The clips of {', '.join(crowded)} seem to come from one recording, so the threshold has an extra margin."
        )
    return notes
