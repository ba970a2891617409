"""How well a trained network hears small changes. It needs no faulty clips."""

from collections.abc import Iterator
from itertools import islice
from statistics import fmean

import numpy as np

from models.nets.synthetic import FAULTS, KINDS
from models.progress import Progress
from models.recipes import NetworkRecipe
from models.scoring.metrics import areas
from models.sound.audio import Audio
from models.sound.features import RATE, Features
from models.sound.recordings import PIECE_SECONDS, Recording, by_domain
from models.views.extractor import Extractor
from models.views.view import View

_SECTIONS = 3  # the largest
_TRIED = 24  # clips in all, each also with every fault
_REFERENCES = 40  # clips a section


def most_embeddings(clips: int) -> int:
    """How often `sensitivity` embeds a clip, for a type with so many."""
    return min(clips, _SECTIONS * _REFERENCES) + min(clips // 2, _TRIED) * KINDS


def sensitivity(
    recipe: NetworkRecipe, extractor: Extractor, sections: dict[str, list[Recording]], progress: Progress
) -> float | None:
    """The AUC of clips that it never saw against the same with synthetic faults. None if there are too few."""
    trained_on, found = set(extractor.entry.trained_on), []
    largest = sorted(sections.items(), key=lambda section: -len(section[1]))[:_SECTIONS]
    for (section, clips), share in progress.each(largest):
        clips = max(by_domain(clips).values(), key=len)
        view = next(view for view in recipe.extractor_views(extractor, section) if view.covers(clips[0].domain))
        references = _readable((clip for clip in clips if clip.digest in trained_on), _REFERENCES)
        tried = _readable((clip for clip in clips if clip.digest not in trained_on), _TRIED // len(largest))
        if len(references) > 1 and tried:
            healthy, *faulty = np.transpose([*_scores(view, references, tried, share)])
            found.append(areas(healthy, np.concatenate(faulty))[0])
    return round(fmean(found), 3) if found else None


def _readable(clips: Iterator[Recording], most: int) -> list[Recording]:
    return list(islice(filter(Recording.is_readable, clips), most))


def _scores(
    view: View, references: list[Recording], tried: list[Recording], progress: Progress
) -> Iterator[np.ndarray]:
    """Each tried clip's score as it is, and then with each fault."""
    seconds, rng = min(PIECE_SECONDS, float(np.median([clip.seconds for clip in references]))), np.random.default_rng(0)

    def samples(clip: Recording) -> np.ndarray:
        return Features(clip.audio()).samples(RATE)[: max(RATE, round(seconds * RATE))]

    def embedded(sound: np.ndarray) -> np.ndarray:
        return view.embed(Features(Audio(sound.astype(np.float32), RATE)).windows(max(1.0, seconds))[0])

    points = [embedded(samples(clip)) for clip in references]
    fit = view.detector.fit(np.concatenate(points), np.arange(len(points)).repeat(len(points[0])))
    for done, sound in enumerate(map(samples, tried)):
        progress(done / len(tried), "trying synthetic faults")
        points = [embedded(sound), *(embedded(fault(rng, sound)) for fault in FAULTS)]
        yield view.pooled(view.detector.score(fit, np.concatenate(points)), len(points))
