"""From recordings to a model."""

from dataclasses import dataclass, field
from itertools import count

from models.baseline.calibration import DEFAULT_RATE
from models.errors import NotAudio, Refusal, Unfittable
from models.progress import Progress
from models.recipes import Choice, NetworkRecipe, Recipe, TrainingSet
from models.recipes.base import PublishedRecipe
from models.recipes.encoder import Encoder
from models.scoring.manifest import Manifest, SectionEntry
from models.scoring.parts import Parts, Shelf
from models.scoring.thresholds import at_rate
from models.sound.recordings import Recording, by_section, identity, labelled
from models.training.fit_section import SectionFitter
from models.training.preflight import census, check_trainable
from models.views.extractor import ExtractorEntry


@dataclass(frozen=True)
class Job:
    machine_type: str
    recordings: list[Recording]  # of every type: the others may help the network
    parts: Parts
    progress: Progress = field(default_factory=Progress)
    checkpoints: Shelf = field(
        default_factory=dict[str, bytes]
    )  # half-trained and finished networks, so that none is made twice

    @property
    def own(self) -> list[Recording]:
        return [recording for recording in self.recordings if recording.machine_type == self.machine_type]


def train(job: Job, choice: Choice) -> Manifest:
    """Train the recipe's network, if it has one, and fit every section."""
    normals = labelled("normal", job.recordings)
    check_trainable(choice, job.machine_type, census(normals))
    recipe = choice.recipe()
    if isinstance(recipe, Encoder):
        from models.nets.pretrained import imported  # torch takes seconds to load

        extractor = imported(recipe, labelled("normal", job.own), job.parts, job.progress.share(0, 0.2))
        return _fit(job, choice.name, recipe, extractor, {}, job.progress.share(0.2, 1))
    if not isinstance(recipe, NetworkRecipe) or not recipe.is_of_use(labelled("normal", job.own)):
        return _fit(job, choice.name, recipe, None, {}, job.progress)

    from models import nets  # torch takes seconds to load, and only this needs it

    device = nets.device(job.parts.device)
    recipe = choice.recipe(device.type)
    assert isinstance(recipe, NetworkRecipe)
    progress = job.progress.about(f"{recipe.preset} preset") if isinstance(recipe, PublishedRecipe) else job.progress
    training_set = _training_set(recipe, job.machine_type, normals)
    name = training_set.identity(recipe)
    try:
        extractor = ExtractorEntry.model_validate_json(job.checkpoints[name])
    except KeyError:
        extractor = nets.trained(recipe, training_set, device, job.parts, job.checkpoints, progress.share(0, 0.8))
        job.checkpoints[name] = extractor.model_dump_json().encode()
    return _fit(job, choice.name, recipe, extractor, {}, progress.share(0.8, 1))


def _training_set(recipe: NetworkRecipe, machine_type: str, normals: list[Recording]) -> TrainingSet:
    """Without the clips whose audio is lost. The fit names those."""
    chosen = recipe.training_set(machine_type, normals)

    def readable(sections: dict[str, list[Recording]]) -> dict[str, list[Recording]]:
        return by_section(clip for clips in sections.values() for clip in clips if _is_readable(clip))

    if not (own := readable(chosen.own)):
        raise Refusal(f"The audio of the normal clips of {machine_type!r} is lost. Restore it, or upload others.")
    return TrainingSet(own, readable(chosen.others))


def _is_readable(recording: Recording) -> bool:
    try:
        recording.audio()
    except NotAudio:
        return False
    return True


def refit(job: Job, previous: Manifest) -> Manifest:
    """Fit the sections whose clips have changed, with an earlier model's extractor and stored embeddings."""
    return _fit(job, previous.recipe, previous.stored_recipe(), previous.extractor, previous.sections, job.progress)


def _is_whole(entry: SectionEntry, parts: Parts) -> bool:
    return parts.are_whole(part for channel in (entry, *entry.channels.values()) for part in channel.fits.values())


def _fit(
    job: Job,
    name: str,
    recipe: Recipe,
    extractor: ExtractorEntry | None,
    earlier: dict[str, SectionEntry],
    progress: Progress,
) -> Manifest:
    fit_section = SectionFitter(recipe, job.parts.extractor(extractor) if extractor else None, job.parts)
    manifest = Manifest(
        machine_type=job.machine_type,
        recipe=name,
        settings=recipe.model_dump(mode="json"),
        extractor=extractor,
        sections={},
        skipped={},
    )
    own, done = job.own, count(1)
    for section, recordings in sorted(by_section(own).items()):
        entry = earlier.get(section)
        if entry and entry.clips == identity(recordings) and _is_whole(entry, job.parts):
            manifest.sections[section] = entry
            continue
        try:
            entry = fit_section(recordings, entry, lambda: progress(min(1, next(done) / len(own)), "fitting detectors"))
        except Unfittable as cause:  # one section never blocks its type
            manifest.skipped[section] = str(cause)
            continue
        manifest.sections[section] = at_rate(entry, DEFAULT_RATE, job.parts)
    if not manifest.sections:
        causes = "; ".join(f"{section} has {cause}" for section, cause in manifest.skipped.items())
        raise Refusal(f"No section of {job.machine_type!r} can be fitted: {causes or 'upload normal clips'}.")
    return manifest
