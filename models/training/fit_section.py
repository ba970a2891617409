"""From one section's recordings to its entry in a manifest."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from models.baseline.calibration import ENOUGH_GROUPS
from models.errors import NotAudio, Unfittable
from models.recipes import NetworkRecipe, Recipe
from models.recipes.base import ExtractorRecipe
from models.scoring.artifacts import Artifacts
from models.scoring.manifest import DomainEntry, FaultsEntry, SectionEntry, feature_versions
from models.scoring.metrics import areas
from models.scoring.thresholds import held_out_scores
from models.sound.recordings import Recording, identity, labelled
from models.training import audibility, notes
from models.training.aiming import sound_field
from models.training.fit_channel import ChannelFitter, FittedChannel
from models.training.preflight import check_enough, counted, reached
from models.views.extractor import Extractor
from models.views.vibration import spectral_of

_SAMPLED = 15  # normal clips that tell which channels are live
_ODDEST = 20


def fit_section(
    recipe: Recipe,
    extractor: Extractor | None,
    recordings: list[Recording],
    earlier: SectionEntry | None,
    artifacts: Artifacts,
    tick: Callable[[], None],
) -> SectionEntry:
    """Each channel is fitted as if it were a section of its own."""
    normals = labelled("normal", recordings)
    check_enough(counted(normals))
    spectral = spectral_of(int(reached([(r.rate, r.pieces) for r in normals])), normals[0].sensor)
    views = recipe.views(spectral, extractor, normals[0].section)
    fit_channel = ChannelFitter(spectral, views, type(recipe).scaling, extractor, artifacts, tick)
    stored = {c.number: c for c in earlier.channels} if earlier and earlier.spectral == spectral else {}
    wide = [recording for recording in recordings if recording.rate >= spectral.min_rate]
    channels, causes = [], {}
    for place, number in enumerate(_channels(labelled("normal", wide))):
        own = [recording for recording in wide if recording.channels > 1 or not place]  # as mono clips are judged
        try:
            channels.append(fit_channel(own, number, stored.get(number)))
        except Unfittable as cause:
            causes[number] = cause
    if not channels:
        raise next(iter(causes.values()))

    lost = {digest for channel in channels for digest in channel.lost}
    narrow = f"It is sampled below the others' {spectral.rate:,} Hz."
    speeds = [recording.rpm for channel in channels for recording in channel.learned if recording.rpm]
    domains = _domains(channels)
    oddest = [item for channel in channels for item in channel.oddest.items()]
    recurring = {digest for channel in channels for digest in channel.outliers.recurring}
    weights = np.mean([channel.weights for channel in channels], axis=0).round(3).tolist()
    entry = SectionEntry(
        feature_versions=feature_versions(views),
        clips=identity([r for r in recordings if r.digest not in lost]),  # so that a refit tries those again
        rate=spectral.rate,
        band=spectral.band if any(view.min_rate for view in views) else (spectral.band[0], spectral.mel.high),
        sensor=spectral.sensor,
        channels=[channel.entry for channel in channels],
        speeds=(min(speeds), max(speeds)) if speeds else None,
        domains=domains,
        weights={view.name: weight for view, weight in zip(views, weights, strict=True)},
        provisional=min(domain.calibrated_on for domain in domains.values()) < ENOUGH_GROUPS,
        suspects=sorted({digest for channel in channels for digest in channel.outliers.suspects}),
        # A rare sound that recurs is no surprise when it is held out, yet is worth a listen.
        oddest=dict(sorted(dict(sorted(oddest)).items(), key=lambda o: (o[0] not in recurring, -o[1]))[:_ODDEST]),
        left_out={r.digest: narrow for r in normals if r.rate < spectral.min_rate}
        | {digest: why for channel in channels for digest, why in channel.left_out.items()},
        notes=[notes.on_dropped_channel(number, cause) for number, cause in causes.items()],
    )
    if spectral.sensor.array:
        entry.sound_field, swapped = sound_field(channels[0].learned)
        entry.notes += audibility.on_positions(entry.sound_field, swapped)
    entry.machine_to_hall = audibility.machine_to_hall(entry)
    entry.notes += audibility.on_level(entry)
    entry.faults = _on_faults(entry, channels, artifacts)
    entry.notes += notes.on_threshold(entry, frozenset().union(*(c.too_few_groups for c in channels)))
    entry.notes += notes.on_clips(entry, len(recurring), sorted({name for c in channels for name in c.short}))
    if spectral.lacks_band_of(max(recording.rate for recording in normals)):
        entry.notes.append(notes.on_narrow_clips(spectral.rate))
    if not spectral.sensor.is_vibration:
        if recipe.network_needs:
            entry.weights.setdefault("network", 0.0)
        if extractor and isinstance(recipe, ExtractorRecipe):
            speed_varies = any(channel.speed_varies for channel in channels)
            entry.notes += notes.on_network(entry, recipe, extractor.entry, views, speed_varies)
        elif isinstance(recipe, NetworkRecipe) and recipe.network_weight:
            entry.notes.append(notes.on_missing_network(recipe.network_needs, recipe.is_of_use(normals)))
    if len(channels) > 1:
        entry.notes.append(notes.on_channels([channel.number for channel in entry.channels]))
    return entry


def _on_faults(entry: SectionEntry, channels: list[FittedChannel], artifacts: Artifacts) -> FaultsEntry | None:
    """Each labelled fault by its worst channel. They are only reported on, and change no score."""
    if not (worst := dict(sorted(item for channel in channels for item in channel.faults.items()))):
        return None
    normal = np.concatenate(list(held_out_scores(entry, artifacts).values()))
    auc, pauc = areas(normal, np.array(scores := list(worst.values())))
    return FaultsEntry(scores=scores, auc=auc, pauc=pauc)


def _channels(normals: list[Recording]) -> list[int | None]:
    """Those that are live in most normal clips. None stands for the one that a mono clip has."""
    several = [recording for recording in normals if recording.channels > 1 and not recording.sensor.array]
    if 2 * len(several) <= len(normals):
        return [None]
    counts, read = Counter[int](), 0
    for recording in several:
        with suppress(NotAudio):
            counts.update(recording.live_channels())
            if (read := read + 1) == _SAMPLED:
                break
    return [*sorted(number for number, count in counts.items() if 2 * count > read)] or [None]


def _domains(channels: list[FittedChannel]) -> dict[str, DomainEntry]:
    """Each domain's entry from the channel that has the fewest recordings of it."""
    entries = [item for channel in channels for item in channel.domains.items()]
    return dict(sorted(dict(sorted(entries, key=lambda item: -item[1].calibrated_on)).items()))
