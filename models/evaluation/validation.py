"""How well a model does on validation clips, for a choice to be made by."""

from statistics import fmean, harmonic_mean

import numpy as np

from models.detectors.base import squared_distances
from models.errors import Refusal
from models.evaluation.selection import comparable, judged_normals
from models.nouns import Basis
from models.scoring.manifest import Manifest
from models.scoring.metrics import Answer, figures
from models.scoring.model import Model
from models.sound.features import Sound
from models.sound.recordings import Recording, by_section, labelled
from models.training.pipeline import Job, refit
from models.views.extractor import Extractor

_ACCURACY_CLIPS = 200  # a section


def measure(
    job: Job, manifest: Manifest, types: list[str], validation: list[Recording], basis: Basis
) -> dict[str, float]:
    """How well a model's extractor does on each type, with the detectors refitted on that type."""
    row = {}
    for machine_type, progress in job.progress.each(types):
        progress = progress.about(f"trying it on {machine_type}")
        normals = [clip for clip in labelled("normal", job.recordings) if clip.machine_type == machine_type]
        if basis == "accuracy":
            assert manifest.extractor
            progress(0, "telling sections apart")
            row[machine_type] = _section_accuracy(job.parts.extractor(manifest.extractor), normals)
            continue
        sections = by_section(clip for clip in validation if clip.machine_type == machine_type)
        sections = {section: clips for section, clips in sections.items() if comparable(clips, basis)}
        model = Model(manifest, job.parts)
        if machine_type != manifest.machine_type:
            trial = Job(
                machine_type, [clip for clip in normals if clip.section in sections], job.parts.scratch(), progress
            )
            model = Model(refit(trial, manifest), trial.parts)
        row[machine_type] = _validation_score(model, sections, basis)
    return row


def _validation_score(model: Model, sections: dict[str, list[Recording]], basis: Basis) -> float:
    """The harmonic mean of AUC and pAUC."""
    values = []
    for section, clips in sections.items():
        if section not in model.manifest.sections:
            raise Refusal(f"Validation section {section} has no fit. Give it normal clips, or leave it out.")
        chosen = judged_normals(clips, basis) + labelled("anomaly", clips)
        scores = [model.score(section, clip.audio()).score or 0.0 for clip in chosen]
        found = figures(
            [Answer(c.domain, c.label == "anomaly", score) for c, score in zip(chosen, scores, strict=True)]
        )
        assert found
        values += [*found.auc.values(), found.pauc]
    return harmonic_mean(values)


def _section_accuracy(extractor: Extractor, normals: list[Recording]) -> float:
    """How often an unseen clip lies nearest to the mean of its own section's other clips. It needs no faults."""
    seen = set(extractor.entry.trained_on)
    sections = [
        sorted(clips, key=lambda clip: clip.digest in seen)[:_ACCURACY_CLIPS]
        for clips in by_section(normals).values()
        if len(clips) > 1
    ]
    points = [np.array([_mean_embedding(extractor, clip) for clip in clips]) for clips in sections]
    means = np.array([own.mean(axis=0) for own in points])
    hits = []
    for index, (clips, own) in enumerate(zip(sections, points, strict=True)):
        distances = squared_distances(own - means[index], means - means[index])
        distances[:, index] *= (len(own) / (len(own) - 1)) ** 2  # as if the clip were not in the mean
        hits += [row.argmin() == index for row, clip in zip(distances, clips, strict=True) if clip.digest not in seen]
    return fmean(hits or [0])


def _mean_embedding(extractor: Extractor, clip: Recording) -> np.ndarray:
    return extractor(Sound(clip.audio()).windows(min(clip.seconds, 10))[0]).mean(axis=0)
