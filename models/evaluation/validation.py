"""How well a model does on validation clips, for a choice to be made by."""

from statistics import fmean
from typing import NotRequired, TypedDict

import numpy as np

from models.detectors.base import squared_distances
from models.errors import Refusal
from models.evaluation.selection import judged
from models.scoring.manifest import Manifest
from models.scoring.metrics import Answer, figures, flagged_share, official_score
from models.scoring.model import Model
from models.scoring.thresholds import held_out_scores
from models.sound.recordings import Recording, by_section, labelled
from models.training.preflight import FEWEST_CLIPS, counted
from models.training.refit import Job, refit
from models.types import Basis
from models.views.extractor import Extractor

_ACCURACY_CLIPS = 200  # a section


class Measurement(TypedDict):
    """Plain, so that a training can keep it as JSON."""

    figure: float  # the harmonic mean of AUC and pAUC, or the accuracy
    recall: NotRequired[float]
    false_alarms: NotRequired[float]
    healthy_clips: NotRequired[int]
    faulty_clips: NotRequired[int]


def measure(
    job: Job, manifest: Manifest, types: list[str], validation: list[Recording], basis: Basis
) -> dict[str, Measurement]:
    """How well a model's extractor does on each type, with the detectors refitted on that type."""
    row: dict[str, Measurement] = {}
    for machine_type, progress in job.progress.each(types):
        progress = progress.about(f"trying it on {machine_type}")
        normals = [clip for clip in labelled("normal", job.recordings) if clip.machine_type == machine_type]
        if basis == "accuracy":
            assert manifest.extractor
            progress(0, "telling sections apart")
            row[machine_type] = {"figure": _section_accuracy(job.artifacts.extractor(manifest.extractor), normals)}
            continue
        fittable = {section for section, clips in by_section(normals).items() if counted(clips) >= FEWEST_CLIPS}
        sections = by_section(clip for clip in validation if clip.section in fittable)
        sections = {section: clips for section, clips in sections.items() if judged("anomaly", clips, basis)}
        model = Model(manifest, job.artifacts)
        if sections and machine_type != manifest.machine_type:
            own = [clip for clip in normals if clip.section in sections]
            trial = Job(machine_type, own, job.artifacts.scratch(), progress, names=job.names)
            model = Model(refit(trial, manifest), trial.artifacts)
        answers = [_answers(model, section, job.name(section), clips, basis) for section, clips in sections.items()]
        row[machine_type] = _measurement(answers, machine_type)
    return row


def _answers(model: Model, section: str, name: str, clips: list[Recording], basis: Basis) -> list[Answer]:
    """Where no normal clip was set aside for tests, the held-out scores that set the threshold stand for them."""
    if not (entry := model.manifest.sections.get(section)):
        cause = model.manifest.skipped.get(section, "no fit")
        raise Refusal(f"One of the models cannot be tried on {name}, which has {cause}.")
    normals, answers = judged("normal", clips, basis), []
    for clip in normals + judged("anomaly", clips, basis):
        with clip.open() as file:
            verdict = model.score(section, model.read(section, file), clip.rpm)
        answers.append(Answer(clip.domain, clip.label == "anomaly", verdict.score or 0.0, verdict.status != "normal"))
    for domain, scores in {} if normals else held_out_scores(entry, model.artifacts).items():
        if basis in ("official", domain):
            answers += [Answer(domain, False, score, score > entry.threshold) for score in scores.tolist()]
    return answers


def _measurement(sections: list[list[Answer]], machine_type: str) -> Measurement:
    if not (found := [result for answers in sections if (result := figures(answers))]):
        raise Refusal(f"No section of {machine_type!r} has both faulty clips and enough healthy ones. Add some.")
    healthy, faulty = ([a for answers in sections for a in answers if a.faulty == kind] for kind in (False, True))
    return {
        "figure": official_score(found),
        "recall": flagged_share(faulty),
        "false_alarms": flagged_share(healthy),
        "healthy_clips": len(healthy),
        "faulty_clips": len(faulty),
    }


def _section_accuracy(extractor: Extractor, normals: list[Recording]) -> float:
    """How often an unseen clip lies nearest to the mean of its own section's other clips. It needs no faults."""
    seen = set(extractor.entry.trained_on)
    sections = [
        sorted(clips, key=lambda clip: clip.digest in seen)[:_ACCURACY_CLIPS]
        for clips in by_section(normals).values()
        if len(clips) > 1
    ]
    points = [np.array([extractor(clip.first_window()).mean(axis=0) for clip in clips]) for clips in sections]
    means = np.array([own.mean(axis=0) for own in points])
    hits = []
    for index, (clips, own) in enumerate(zip(sections, points, strict=True)):
        distances = squared_distances(own - means[index], means - means[index])
        distances[:, index] *= (len(own) / (len(own) - 1)) ** 2  # as if the clip were not in the mean
        hits += [row.argmin() == index for row, clip in zip(distances, clips, strict=True) if clip.digest not in seen]
    return fmean(hits or [0])
