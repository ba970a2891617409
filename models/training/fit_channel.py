"""From one channel of a section's recordings to its fits."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from models.baseline.calibration import Scaling
from models.baseline.near_copies import grouped
from models.baseline.usable_clips import usable_clips
from models.errors import NotAudio
from models.scoring.artifacts import Artifacts, CorruptArtifact
from models.scoring.manifest import ChannelEntry, DomainEntry
from models.scoring.window_fit import Fit
from models.sound.features import fills
from models.sound.recordings import Recording, by_domain, labelled
from models.training.embeddings import Embeddings, Table
from models.training.fit_windows import Baseline, WindowFitter
from models.training.lone_clips import lone_clips, surely_faulty
from models.training.preflight import FEWEST_CLIPS, check_enough, counted, reached
from models.training.screening import Outliers, screened
from models.views.extractor import Extractor
from models.views.spectral import Spectral
from models.views.view import View

_LENGTHS = (1.0, 2.0, 5.0, 10.0)
_LONGEST_WHOLE = 20.0  # seconds; longer clips are cut into windows
_MOST_FAULTS = 200
_PERTURBED = 100  # clips of a domain that are also embedded at other speeds


@dataclass(frozen=True)
class FittedChannel:
    """Its entry, and what the section's entry sums up over all channels. Clips are named by their digests."""

    entry: ChannelEntry
    domains: dict[str, DomainEntry]
    weights: np.ndarray  # (views,)
    learned: list[Recording]
    lost: set[str]  # their audio could not be read
    left_out: dict[str, str]
    outliers: Outliers
    oddest: dict[str, float]  # the normal clips' held-out scores
    faults: dict[str, float]  # the labelled faults' scores
    too_few_groups: frozenset[str]  # domains
    short: list[str]  # domains whose clips are shorter than the others
    speed_varies: bool


@dataclass(frozen=True)
class ChannelFitter:
    spectral: Spectral
    views: list[View]
    scaling: Scaling
    extractor: Extractor | None
    artifacts: Artifacts
    tick: Callable[[], None]

    def __call__(self, recordings: list[Recording], number: int | None, earlier: ChannelEntry | None) -> FittedChannel:
        normals = labelled("normal", recordings)
        check_enough(counted(normals))
        usual = (lengths := _window_lengths(normals))[-1]
        embeddings = Embeddings(self.spectral, self.views, number, lengths, self._stored(earlier))
        perturbed = {r.digest for members in by_domain(normals).values() for r in members[:_PERTURBED]}
        readable, qualities, defects, lost = [], {}, {}, {}
        for clip in [r for r in recordings if r.label != "anomaly"] + labelled("anomaly", recordings)[:_MOST_FAULTS]:
            try:
                qualities[clip.digest] = embeddings.add(clip, clip.digest in perturbed)
                if qualities[clip.digest].broken and (clip.sensor.array or clip.sensor.reference_channel):
                    defects[clip.digest] = clip.audio(number).defect  # which names the microphone
                readable.append(clip)
            except NotAudio as cause:
                lost[clip.digest] = str(cause)
            self.tick()

        check_enough(counted(labelled("normal", readable)))
        running, rejected, limits = usable_clips(readable, qualities, defects)
        check_enough(counted(running))
        lengths = [length for length in lengths if length == lengths[0] or _is_learnable(running, length)]
        baseline, outliers = self._screened(running, embeddings, lengths[-1])
        fits, faults = {}, dict[str, float]()
        for length in lengths:  # a fault is reported with its score at the longest length that it fills
            fit = WindowFitter(baseline, embeddings.table(baseline.recordings, length), self.views, self.scaling)()
            fits[length] = self.artifacts.put(fit.to_bytes())
            faults |= self._fault_scores(fit, embeddings.table(labelled("anomaly", readable), length))
        calibration = fit.calibrations["full"]
        odd = Counter(r.domain for r in running if r.digest in outliers.suspects)
        digests = [row.tobytes().hex() for row in fit.references.clips[calibration.residual_rows]]
        return FittedChannel(
            ChannelEntry(
                number=number,
                limits=limits,
                domains=baseline.names,
                fits=fits,
                embeddings=self.artifacts.put(embeddings.to_bytes()),
            ),
            {
                name: DomainEntry(clips=(baseline.domains == index).sum(), outliers=odd[name], calibrated_on=groups)
                for index, (name, groups) in enumerate(zip(baseline.names, calibration.groups, strict=True))
            },
            calibration.weights[calibration.groups.argmax()] + calibration.guards,
            baseline.recordings,
            set(lost),
            {r.digest: lost[r.digest] for r in normals if r.digest in lost} | rejected,
            outliers,
            dict(zip(digests, calibration.scaled(calibration.residuals, 1).round(2).tolist(), strict=True)),
            faults,
            baseline.grouping.too_few_groups,
            [name for name, own in by_domain(running).items() if not any(fills(r.seconds, usual) for r in own)],
            bool(fit.curves),
        )

    def _stored(self, earlier: ChannelEntry | None) -> bytes | None:
        with suppress(CorruptArtifact):  # they can be made again from the audio
            return self.artifacts.get(earlier.embeddings) if earlier else None
        return None

    def _screened(self, running: list[Recording], embeddings: Embeddings, length: float) -> tuple[Baseline, Outliers]:
        """Small sets of odd clips are sought first, and then single ones."""
        outliers = screened(running, embeddings, self.views, length)
        baseline = self._baseline(running, outliers, embeddings)
        lone = lone_clips(baseline, embeddings.table(baseline.recordings, length), self.views, self.scaling)
        if lone := {digest: score for digest, score in lone.items() if digest not in outliers.recurring}:
            outliers = replace(outliers, suspects=[*outliers.suspects, *lone])
            baseline = self._baseline(running, outliers, embeddings)
        left_out = (len(running) - len(baseline.recordings) - surely_faulty(lone)) / len(running)
        return replace(baseline, left_out=left_out), outliers

    def _baseline(self, running: list[Recording], outliers: Outliers, embeddings: Embeddings) -> Baseline:
        normals = [recording for recording in running if recording.digest not in outliers.suspects]
        groups = grouped(normals).groups  # as when clips were held back, before any had been read
        trained_on = set(self.extractor.entry.trained_on if self.extractor else ())
        seen = groups[[recording.digest in trained_on for recording in normals]]
        return Baseline(normals, grouped(normals, embeddings.halves), ~np.isin(groups, seen))

    def _fault_scores(self, fit: Fit, faults: Table) -> dict[str, float]:
        if not len(faults):
            return {}
        calibration = fit.calibrations["full"]
        scores, odds = fit.scores(self.views, calibration, faults.points, fit.speeds(faults.points, faults.speeds))
        too_narrow = faults.rates[:, None] < [view.min_rate for view in self.views]
        scores = np.where(too_narrow, calibration.centres[odds.argmax(axis=1)], scores)
        deviations = calibration.deviations(scores, odds)
        windows = {faults.recordings[clip].digest: deviations[faults.clips == clip] for clip in np.unique(faults.clips)}
        return {digest: float(calibration.scaled(own.max(), len(own))) for digest, own in windows.items()}


def _window_lengths(normals: list[Recording]) -> list[float]:
    """The usual clip's length, and shorter ones for shorter clips."""
    usual = reached([(recording.seconds, recording.pieces) for recording in normals])
    if not fills(usual, _LENGTHS[0]):  # only vibration records are so short
        return [max(0.1, int(10 * usual + 0.2) / 10)]
    few = len(normals) < FEWEST_CLIPS  # then each must give as many windows as it counts for
    longest = _LENGTHS[-1] if few or usual > _LONGEST_WHOLE else max(1.0, int(2 * usual + 0.2) / 2)
    return [*(length for length in _LENGTHS if not fills(length, longest)), longest]


def _is_learnable(normals: list[Recording], length: float) -> bool:
    """Whether the section, and each domain that could stand alone, has enough clips that fill the length."""
    domains = [members for members in by_domain(normals).values() if counted(members) >= FEWEST_CLIPS]
    return all(counted([r for r in own if fills(r.seconds, length)]) >= FEWEST_CLIPS for own in (normals, *domains))
