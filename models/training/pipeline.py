"""From recordings to a model."""

from dataclasses import dataclass, field
from itertools import count

import numpy as np

from models.baseline.calibration import DEFAULT_RATE
from models.errors import Refusal, Unfittable
from models.progress import Progress
from models.recipes import Choice, NetworkRecipe, Recipe
from models.recipes.base import PublishedRecipe
from models.scoring.manifest import FaultsEntry, Manifest, SectionEntry
from models.scoring.metrics import areas
from models.scoring.model import Model
from models.scoring.parts import Parts, Shelf
from models.scoring.thresholds import at_rate, usual_calibration
from models.sound.recordings import Recording, by_section, identity, labelled
from models.training.fit_section import SectionFitter
from models.training.preflight import census, check_trainable
from models.views.extractor import ExtractorEntry

_MOST_FAULTS = 200  # a section's labelled faults that are scored for its report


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
    if not isinstance(recipe, NetworkRecipe):
        return _fit(job, choice.name, recipe, None, {}, job.progress)

    from models import nets  # torch takes seconds to load, and only this needs it

    device = nets.device(job.parts.device)
    recipe = choice.recipe(device.type)
    assert isinstance(recipe, NetworkRecipe)
    progress = job.progress.about(f"{recipe.preset} preset") if isinstance(recipe, PublishedRecipe) else job.progress
    training_set = recipe.training_set(job.machine_type, normals)
    name = training_set.identity(recipe)
    try:
        extractor = ExtractorEntry.model_validate_json(job.checkpoints[name])
    except KeyError:
        extractor = nets.trained(recipe, training_set, device, job.parts, job.checkpoints, progress.share(0, 0.8))
        job.checkpoints[name] = extractor.model_dump_json().encode()
    return _fit(job, choice.name, recipe, extractor, {}, progress.share(0.8, 1))


def refit(job: Job, previous: Manifest) -> Manifest:
    """Fit the sections whose clips have changed, with an earlier model's extractor and stored embeddings."""
    return _fit(job, previous.recipe, previous.stored_recipe(), previous.extractor, previous.sections, job.progress)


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
    model = Model(manifest, job.parts)
    own, done = job.own, count(1)
    for section, recordings in sorted(by_section(own).items()):
        entry = earlier.get(section)
        if entry and entry.clips == identity(recordings) and job.parts.are_whole(entry.fits.values()):
            manifest.sections[section] = entry
            continue
        try:
            entry = fit_section(recordings, entry, lambda: progress(next(done) / len(own), "fitting detectors"))
        except Unfittable as cause:  # one section never blocks its type
            manifest.skipped[section] = str(cause)
            continue
        manifest.sections[section] = entry
        if faults := labelled("anomaly", recordings):
            entry.faults = _on_faults(model, section, faults[:_MOST_FAULTS])
        manifest.sections[section] = at_rate(entry, DEFAULT_RATE, job.parts)
    if not manifest.sections:
        causes = "; ".join(f"{section} has {cause}" for section, cause in manifest.skipped.items())
        raise Refusal(f"No section of {job.machine_type!r} can be fitted: {causes or 'upload normal clips'}.")
    return manifest


def _on_faults(model: Model, section: str, faults: list[Recording]) -> FaultsEntry:
    calibration = usual_calibration(model.manifest.sections[section], model.parts)
    scores = np.array([model.score(section, fault.audio()).score for fault in faults])
    auc, pauc = areas(calibration.scaled(calibration.residuals, 1), scores)
    return FaultsEntry(scores=scores.tolist(), auc=auc, pauc=pauc)
