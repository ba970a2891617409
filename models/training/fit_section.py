"""From one section's recordings to its entry in a manifest."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from models.baseline.calibration import ENOUGH_GROUPS
from models.baseline.near_copies import grouped
from models.baseline.usable_clips import usable_clips
from models.errors import NotAudio, Unfittable
from models.recipes import Recipe
from models.scoring.artifacts import Artifacts, CorruptArtifact
from models.scoring.manifest import ChannelEntry, DomainEntry, FaultsEntry, SectionEntry, listening
from models.scoring.metrics import areas
from models.scoring.thresholds import usual_calibration
from models.scoring.window_fit import Fit
from models.sound.features import RATE, fills
from models.sound.recordings import Recording, by_domain, identity, labelled
from models.training import notes
from models.training.embeddings import Embeddings
from models.training.fit_windows import Baseline, WindowFitter
from models.training.labelled_faults import Faults
from models.training.preflight import FEWEST_CLIPS, check_enough, counted
from models.training.screening import screened
from models.views.extractor import Extractor
from models.views.spectral import Spectral

_LENGTHS = (1.0, 2.0, 5.0, 10.0)
_LONGEST_WHOLE = 20.0  # seconds; longer clips are cut into windows
_MOST_FAULTS = 200
_PERTURBED = 100  # clips of a domain that are also heard at other speeds
_ODDEST = 20


@dataclass(frozen=True)
class _Channel:
    entry: SectionEntry
    faults: Faults
    embeddings: Embeddings


@dataclass(frozen=True)
class SectionFitter:
    recipe: Recipe
    extractor: Extractor | None
    artifacts: Artifacts

    def __call__(
        self, recordings: list[Recording], earlier: SectionEntry | None, tick: Callable[[], None]
    ) -> SectionEntry:
        """Each channel that is live in most normal clips is fitted as if it were a section of its own."""
        normals = labelled("normal", recordings)
        check_enough(counted(normals))
        rate = int(_reached([(recording.rate, recording.pieces) for recording in normals]))
        if earlier and (earlier.rate, earlier.channel) != (rate, normals[0].channel):
            earlier = None
        first = self._channel(recordings, rate, earlier, tick)
        entry, faults, live = first.entry, [first.faults], first.embeddings.live_channels
        counts = Counter(channel for recording in normals for channel in live(recording))
        numbers = sorted(channel for channel, count in counts.items() if 2 * count > len(normals))
        for number in numbers[1:]:
            own = [replace(recording, channel=number) for recording in recordings if number in live(recording)]
            with suppress(Unfittable):
                other = self._channel(own, rate, earlier.channels.get(number) if earlier else None, tick)
                if list(other.entry.domains) == list(entry.domains):
                    entry.channels[number] = ChannelEntry(**vars(other.entry))
                    entry.suspects = sorted({*entry.suspects, *other.entry.suspects})
                    faults.append(other.faults)
        if entry.channels:
            entry.notes.append(notes.on_channels([numbers[0], *entry.channels]))
        entry.faults = self._on_faults(entry, faults)
        return entry

    def _channel(
        self, recordings: list[Recording], rate: int, earlier: ChannelEntry | None, tick: Callable[[], None]
    ) -> _Channel:
        normals, spectral = labelled("normal", recordings), Spectral(rate)
        views = self.recipe.views(spectral, self.extractor, normals[0].section)
        wide = [recording for recording in recordings if recording.rate >= min(rate, RATE)]
        left_out = {
            r.digest: f"It is sampled below the others' {rate:,} Hz." for r in normals if r.rate < min(rate, RATE)
        }
        lengths = _window_lengths(labelled("normal", wide))
        embeddings = Embeddings(spectral, views, lengths, self._stored(earlier))
        perturbed = {r.digest for members in by_domain(normals).values() for r in members[:_PERTURBED]}
        heard, qualities, lost = [], {}, set()
        for recording in [r for r in wide if r.label != "anomaly"] + labelled("anomaly", wide)[:_MOST_FAULTS]:
            try:
                qualities[recording.digest] = embeddings.add(recording, recording.digest in perturbed)
                heard.append(recording)
            except NotAudio as cause:
                lost.add(recording.digest)
                left_out |= {recording.digest: str(cause)} if recording.label == "normal" else {}
            tick()

        check_enough(counted(labelled("normal", heard)))
        usable = usable_clips(heard, qualities)
        check_enough(counted(usable.running))
        lengths = [
            length
            for length in lengths
            if counted([r for r in usable.running if fills(r.seconds, length)]) >= FEWEST_CLIPS or length == lengths[0]
        ]
        outliers = screened(usable.running, embeddings, views, lengths[-1])
        baseline = self._baseline([r for r in usable.running if r.digest not in outliers.suspects], embeddings)

        def fitted(baseline: Baseline, length: float) -> tuple[Fit, Faults | None]:
            table, faulty = (
                embeddings.table(clips, length) for clips in (baseline.recordings, labelled("anomaly", heard))
            )
            return WindowFitter(baseline, table, views, type(self.recipe).scaling)(faulty)

        fits, faults, unscreened = {}, Faults({}, False), None
        if outliers.suspects:
            unscreened = self.artifacts.put(
                fitted(self._baseline(usable.running, embeddings), lengths[-1])[0].to_bytes()
            )
        for length in lengths:  # a fault is reported as the longest length that it fills hears it
            fit, found = fitted(baseline, length)
            fits[length] = self.artifacts.put(fit.to_bytes())
            faults = Faults(faults.scores | found.scores, found.weighed) if found else faults
        calibration = fit.calibrations["full"]
        weights = calibration.weights[calibration.groups.argmax()] + calibration.guards
        odd = Counter(r.domain for r in usable.running if r.digest in outliers.suspects)
        speeds = [recording.rpm for recording in baseline.recordings if recording.rpm]
        entry = SectionEntry(
            listening=listening(views),
            clips=identity([r for r in recordings if r.digest not in lost]),  # so that a refit tries those again
            rate=rate,
            band=spectral.band if any(view.min_rate for view in views) else (spectral.mel.low, spectral.mel.high),
            channel=normals[0].channel,
            speeds=(min(speeds), max(speeds)) if speeds else None,
            usual=usable.usual,
            left_out=left_out | usable.faulty,
            fits=fits,
            unscreened=unscreened,
            embeddings=self.artifacts.put(embeddings.to_bytes()),
            domains={
                name: DomainEntry(clips=(baseline.domains == index).sum(), outliers=odd[name], calibrated_on=groups)
                for index, (name, groups) in enumerate(zip(baseline.names, calibration.groups, strict=True))
            },
            weights={view.name: round(float(weight), 3) for view, weight in zip(views, weights, strict=True)},
            provisional=bool(calibration.groups.min() < ENOUGH_GROUPS),
            suspects=outliers.suspects,
            oddest=_oddest(fit, outliers.recurring),
            notes=[],
        )
        short = [name for name, known in zip(baseline.names, fit.domains.known, strict=True) if not known]
        entry.notes += notes.on_threshold(entry, baseline.grouping.too_few_groups)
        entry.notes += notes.on_clips(entry, len(outliers.recurring), short)
        if Spectral(max(recording.rate for recording in normals)).band != spectral.band:
            entry.notes.append(notes.on_narrow_clips(rate))
        if self.recipe.network_needs and not any(view.learned and entry.weights[view.name] for view in views):
            entry.weights.setdefault("network", 0.0)
            entry.notes.append(notes.on_idle_network(self.recipe.network_needs, bool(self.extractor)))
        return _Channel(entry, faults, embeddings)

    def _stored(self, earlier: ChannelEntry | None) -> bytes | None:
        with suppress(CorruptArtifact):  # they can be made again from the audio
            return self.artifacts.get(earlier.embeddings) if earlier else None
        return None

    def _baseline(self, normals: list[Recording], embeddings: Embeddings) -> Baseline:
        groups = grouped(normals).groups  # as when clips were held back, before any had been heard
        trained_on = set(self.extractor.entry.trained_on if self.extractor else ())
        seen = groups[[recording.digest in trained_on for recording in normals]]
        return Baseline(normals, grouped(normals, embeddings.halves), ~np.isin(groups, seen))

    def _on_faults(self, entry: SectionEntry, channels: list[Faults]) -> FaultsEntry | None:
        """Each fault by its worst channel."""
        scores = [max(faults.scores.get(digest, -np.inf) for faults in channels) for digest in channels[0].scores]
        if not scores:
            return None
        calibration = usual_calibration(entry, self.artifacts)
        auc, pauc = areas(calibration.scaled(calibration.residuals, 1), np.array(scores))
        return FaultsEntry(scores=scores, auc=auc, pauc=pauc, weighed=any(faults.weighed for faults in channels))


def _oddest(fit: Fit, recurring: list[str]) -> dict[str, float]:
    """The normal clips most worth a listen. A rare sound that recurs is no surprise when held out, yet is one."""
    calibration = fit.calibrations["full"]
    digests = [row.tobytes().hex() for row in fit.references.clips[calibration.residual_rows]]
    scores = dict(zip(digests, calibration.scaled(calibration.residuals, 1).round(2).tolist(), strict=True))
    ranked = sorted(scores, key=lambda digest: (digest not in recurring, -scores[digest]))
    return {digest: scores[digest] for digest in ranked[:_ODDEST]}


def _reached(values: list[tuple[float, int]]) -> float:
    """The highest that most clips reach, from each one's value and pieces. A few odd clips deafen no section."""
    ordered = sorted((value for value, pieces in values for _ in range(pieces)), reverse=True)
    return float(ordered[min(len(ordered), max(FEWEST_CLIPS, len(ordered) // 2 + 1)) - 1])


def _window_lengths(normals: list[Recording]) -> list[float]:
    """The usual clip's length, and shorter ones for shorter clips."""
    usual = _reached([(recording.seconds, recording.pieces) for recording in normals])
    few = len(normals) < FEWEST_CLIPS  # then each must give as many windows as it counts for
    longest = _LENGTHS[-1] if few or usual > _LONGEST_WHOLE else max(1.0, int(2 * usual + 0.2) / 2)
    return [*(length for length in _LENGTHS if not fills(length, longest)), longest]
