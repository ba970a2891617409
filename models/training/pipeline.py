"""From recordings to a model."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from models.errors import Refusal
from models.progress import Forecast, Progress
from models.recipes import Choice, NetworkRecipe, Recipe, TrainingSet
from models.recipes.base import PublishedRecipe
from models.recipes.encoder import Encoder
from models.scoring.manifest import Manifest
from models.sound.recordings import Recording, by_section, labelled
from models.training.preflight import census, check_trainable, counted
from models.training.refit import Job, refit, unfitted
from models.views.extractor import ExtractorEntry
from models.views.runtime import gpu_obstacle

_EMBEDDINGS = 3  # what a fit costs, in whole clips: it has several window lengths
_FIT_SECONDS = 0.05  # for a clip, beside the network


def train(job: Job, choice: Choice, interim: Callable[[Manifest], None] | None = None) -> Manifest:
    """Train the recipe's network, if it has one, and fit every section.

    Before a network is trained, `interim` is given the model without it, if the recipe can judge so.
    """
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
    if interim and recipe.joins:
        with suppress(Refusal):  # the settings may leave out every other view
            interim(fitted(recipe, None, job.progress.share(0, 0.05)))
        job = replace(job, progress=job.progress.share(0.05, 1))

    from models import nets  # torch takes seconds to load, and only this needs it

    recipe = choice.recipe(nets.device(job.artifacts.device).type)
    assert isinstance(recipe, NetworkRecipe)
    progress = job.progress.about(f"{recipe.preset} preset") if isinstance(recipe, PublishedRecipe) else job.progress
    return fitted(recipe, *_extractor(replace(job, progress=progress), recipe, normals))


def _extractor(job: Job, recipe: NetworkRecipe, normals: list[Recording]) -> tuple[ExtractorEntry, Progress]:
    """Trained and measured, unless a checkpoint has it. And the share of the job that is left for the fit."""
    from models import nets
    from models.nets.sensitivity import most_embeddings, sensitivity

    training_set = _training_set(recipe, job.machine_type, normals)
    name = training_set.identity(recipe)
    with suppress(KeyError):
        return ExtractorEntry.model_validate_json(job.checkpoints[name]), job.progress

    # On a CPU, fitting a large network's detectors can take longer than a GPU takes to train it.
    forecast, clips = Forecast(job.progress), counted(job.own)
    tried, fitted = most_embeddings(clips), _EMBEDDINGS * clips

    def timed(seconds: float) -> None:
        on_cpu = job.artifacts.device == "cpu" or gpu_obstacle()
        forecast.rest_seconds = _FIT_SECONDS * clips + (seconds * (tried + fitted) if on_cpu else 0)

    device = nets.device(job.artifacts.device)
    entry = nets.trained(recipe, training_set, device, job.artifacts, job.checkpoints, forecast.first, timed)
    own = by_section(clip for clip in normals if clip.section in training_set.own)
    share = tried / (tried + fitted)
    entry.sensitivity = sensitivity(recipe, job.artifacts.extractor(entry), own, forecast.rest.share(0, share))
    job.checkpoints[name] = entry.model_dump_json().encode()
    return entry, forecast.rest.share(share, 1)


def _training_set(recipe: NetworkRecipe, machine_type: str, normals: list[Recording]) -> TrainingSet:
    """Without the clips whose audio is lost or cannot be read. The fit names those."""
    chosen = recipe.training_set(machine_type, normals)
    if not (own := _readable(chosen.own)):
        raise Refusal(f"The audio of the normal clips of {machine_type!r} is lost. Restore it, or upload others.")
    return TrainingSet(own, _readable(chosen.others))


def _readable(sections: dict[str, list[Recording]]) -> dict[str, list[Recording]]:
    return by_section(clip for clips in sections.values() for clip in clips if clip.is_readable())
