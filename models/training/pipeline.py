"""From recordings to a model."""

from dataclasses import replace

from models.errors import Refusal
from models.progress import Progress
from models.recipes import Choice, NetworkRecipe, Recipe, TrainingSet
from models.recipes.base import PublishedRecipe
from models.recipes.encoder import Encoder
from models.scoring.manifest import Manifest
from models.sound.recordings import Recording, by_section, labelled
from models.training.preflight import census, check_trainable
from models.training.refit import Job, audio_error, refit, unfitted
from models.views.extractor import ExtractorEntry


def train(job: Job, choice: Choice) -> Manifest:
    """Train the recipe's network, if it has one, and fit every section."""
    normals = labelled("normal", job.recordings)
    check_trainable(choice, job.machine_type, census(normals))

    def fitted(recipe: Recipe, extractor: ExtractorEntry | None, progress: Progress) -> Manifest:
        return refit(replace(job, progress=progress), unfitted(job.machine_type, choice.name, recipe, extractor))

    recipe = choice.recipe()
    if isinstance(recipe, Encoder):
        from models.nets.pretrained import imported  # torch takes seconds to load

        extractor = imported(recipe, labelled("normal", job.own), job.artifacts, job.progress.share(0, 0.2))
        return fitted(recipe, extractor, job.progress.share(0.2, 1))
    if not isinstance(recipe, NetworkRecipe) or not recipe.is_of_use(labelled("normal", job.own)):
        return fitted(recipe, None, job.progress)

    from models import nets  # torch takes seconds to load, and only this needs it

    device = nets.device(job.artifacts.device)
    recipe = choice.recipe(device.type)
    assert isinstance(recipe, NetworkRecipe)
    progress = job.progress.about(f"{recipe.preset} preset") if isinstance(recipe, PublishedRecipe) else job.progress
    training_set = _training_set(recipe, job.machine_type, normals)
    name = training_set.identity(recipe)
    try:
        extractor = ExtractorEntry.model_validate_json(job.checkpoints[name])
    except KeyError:
        extractor = nets.trained(recipe, training_set, device, job.artifacts, job.checkpoints, progress.share(0, 0.8))
        job.checkpoints[name] = extractor.model_dump_json().encode()
    return fitted(recipe, extractor, progress.share(0.8, 1))


def _training_set(recipe: NetworkRecipe, machine_type: str, normals: list[Recording]) -> TrainingSet:
    """Without the clips whose audio is lost. The fit names those."""
    chosen = recipe.training_set(machine_type, normals)

    def readable(sections: dict[str, list[Recording]]) -> dict[str, list[Recording]]:
        return by_section(clip for clips in sections.values() for clip in clips if not audio_error(clip))

    if not (own := readable(chosen.own)):
        raise Refusal(f"The audio of the normal clips of {machine_type!r} is lost. Restore it, or upload others.")
    return TrainingSet(own, readable(chosen.others))
