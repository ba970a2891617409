"""Fit a machine type's sections with an extractor that exists already. This needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count

from models.baseline.calibration import DEFAULT_RATE
from models.errors import NotAudio, Refusal, Unfittable
from models.progress import Progress
from models.recipes import Recipe
from models.scoring.artifacts import Artifacts, BlobStore
from models.scoring.manifest import Manifest, artifacts_of
from models.scoring.thresholds import at_rate
from models.sound.recordings import Recording, by_section, identity
from models.training.fit_section import fit_section
from models.views.extractor import ExtractorEntry


@dataclass(frozen=True)
class Job:
    machine_type: str
    recordings: list[Recording]  # of every type: the others may help the network
    artifacts: Artifacts
    progress: Progress = field(default_factory=Progress)
    checkpoints: BlobStore = field(default_factory=dict[str, bytes])  # of networks, half-trained and finished
    names: Mapping[str, str] = field(default_factory=dict)  # for messages, where a section's key is not its name

    def name(self, section: str) -> str:
        return self.names.get(section, section)

    @property
    def own(self) -> list[Recording]:
        return [recording for recording in self.recordings if recording.machine_type == self.machine_type]


def _audio_error(recording: Recording) -> str | None:
    """Why its audio cannot be read, if it cannot."""
    try:
        with recording.open():
            return None
    except NotAudio as error:
        return str(error)


def unfitted(machine_type: str, name: str, recipe: Recipe, extractor: ExtractorEntry | None) -> Manifest:
    settings = recipe.model_dump(mode="json")
    return Manifest(
        machine_type=machine_type, recipe=name, settings=settings, extractor=extractor, sections={}, skipped={}
    )


def refit(job: Job, previous: Manifest, may_be_empty: bool = False) -> Manifest:
    """Fit the sections whose clips have changed, with an earlier model's extractor and stored embeddings."""
    recipe = previous.stored_recipe()
    extractor = job.artifacts.extractor(previous.extractor) if previous.extractor else None
    manifest = unfitted(job.machine_type, previous.recipe, recipe, previous.extractor)
    own, done = job.own, count(1)

    def tick() -> None:
        job.progress(min(1, next(done) / len(own)), "fitting detectors")

    for section, recordings in sorted(by_section(own).items()):
        entry = previous.sections.get(section)
        if entry and entry.clips == identity(recordings) and job.artifacts.are_whole(artifacts_of(entry)):
            manifest.sections[section] = entry
            continue
        try:
            entry = fit_section(recipe, extractor, recordings, entry, job.artifacts, tick)
        except Unfittable as cause:  # one section never blocks its type
            lost = next(filter(None, map(_audio_error, recordings)), None)
            manifest.skipped[section] = f"{cause}. {lost.rstrip('.')}" if lost else str(cause)
            continue
        manifest.sections[section] = at_rate(entry, DEFAULT_RATE, job.artifacts)
    if not (manifest.sections or may_be_empty):
        causes = "; ".join(f"{job.name(section)} has {cause}" for section, cause in manifest.skipped.items())
        raise Refusal(f"No section of {job.machine_type!r} can be fitted: {causes or 'upload normal clips'}.")
    return manifest
