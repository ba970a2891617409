"""Which of a section's normal clips are outliers, and which of those are rare but healthy sounds."""

import math
from dataclasses import dataclass, field

import numpy as np

from models.baseline.outliers import recurring, suspects
from models.sound.recordings import Recording, by_domain
from models.training.embeddings import Embeddings
from models.views.view import View


@dataclass(frozen=True)
class Outliers:
    suspects: list[str] = field(default_factory=list)  # digests of those that are left out
    recurring: list[str] = field(default_factory=list)  # and of those that are kept


def screened(normals: list[Recording], embeddings: Embeddings, views: list[View], length: float) -> Outliers:
    outliers = Outliers()
    for view in (view for view in views if view.screens):
        for members in by_domain(normals).values():
            if not len(table := embeddings.table(members, length)):
                continue
            clips, starts, counts = np.unique(table.clips, return_index=True, return_counts=True)
            members = [members[clip] for clip in clips]
            points = np.add.reduceat(table.points(view.key)[:, 0], starts) / counts[:, None]
            odd = suspects(points)
            times = np.array([clip.recorded_at.timestamp() if clip.recorded_at else math.nan for clip in members])
            for clip, is_odd, recurs in zip(members, odd, recurring(points, odd, times), strict=True):
                if is_odd and not clip.reviewed:
                    (outliers.recurring if recurs else outliers.suspects).append(clip.digest)
    return outliers
