"""Choices that labelled clips make: Tachioka's division of machine types, and Gou et al.'s selection."""

from dataclasses import replace
from statistics import fmean, harmonic_mean
from typing import cast

import numpy as np

from models.detectors.base import squared_distances
from models.errors import Refusal
from models.extractor import Extractor
from models.features import Sound
from models.manifest import Manifest
from models.metrics import Answer, figures
from models.model import Model
from models.nouns import Basis
from models.recipes import Choice
from models.recordings import Recording, by_section, labelled
from models.training import Job, refit

DIVIDED_RECIPE = "outlier-exposure"

Matrix = dict[str, dict[str, float]]  # by the type trained on, then by the type tested on

_ACCURACY_CLIPS = 200  # a section


def divide(matrix: Matrix) -> dict[str, list[str]]:
    """For each type, the others whose model does better on it than on their own type (equations 5 and 6)."""
    return {tested: [trained for trained, row in matrix.items() if row[tested] > row[trained]] for tested in matrix}


def with_positives(choice: Choice, positives: list[str]) -> Choice:
    return replace(choice, settings=choice.settings | {"positives": positives}) if positives else choice


def best(figures: list[float]) -> int:
    """The first of the best candidates."""
    return figures.index(max(figures))


def checked_division(basis: str, candidates: list[Choice]) -> Basis:
    if basis not in ("source", "target", "accuracy"):
        raise Refusal(f"There is no division by {basis!r}. Choose source, target or accuracy.")
    if [choice.name for choice in candidates] != [DIVIDED_RECIPE] or candidates[0].settings.get("positives"):
        raise Refusal(f"The division chooses the positives of `{DIVIDED_RECIPE}`. Name that recipe alone, without any.")
    return cast(Basis, basis)


def check_validation(types: list[str], validation: list[Recording], basis: Basis) -> None:
    for machine_type in types if basis != "accuracy" else ():
        sections = by_section(clip for clip in validation if clip.machine_type == machine_type).values()
        if not any(_comparable(clips, basis) for clips in sections):
            kind = "normal" if basis == "official" else f"{basis}-domain normal"
            raise Refusal(
                f"No validation section of {machine_type!r} has both {kind} test clips and faulty ones. "
                "Add some, or name other validation data."
            )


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
        sections = {section: clips for section, clips in sections.items() if _comparable(clips, basis)}
        model = Model(manifest, job.parts)
        if machine_type != manifest.machine_type:
            trial = Job(
                machine_type, [clip for clip in normals if clip.section in sections], job.parts.scratch(), progress
            )
            model = Model(refit(trial, manifest), trial.parts)
        row[machine_type] = _validation_score(model, sections, basis)
    return row


def _comparable(clips: list[Recording], basis: Basis) -> bool:
    return bool(labelled("anomaly", clips) and _normals(clips, basis))


def _normals(clips: list[Recording], basis: Basis) -> list[Recording]:
    return [clip for clip in labelled("normal", clips) if basis in ("official", clip.domain)]


def _validation_score(model: Model, sections: dict[str, list[Recording]], basis: Basis) -> float:
    """The harmonic mean of AUC and pAUC."""
    values = []
    for section, clips in sections.items():
        if section not in model.manifest.sections:
            raise Refusal(f"Validation section {section} has no fit. Give it normal clips, or leave it out.")
        chosen = _normals(clips, basis) + labelled("anomaly", clips)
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
