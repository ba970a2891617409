"""Published systems, and the DCASE baselines."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from models.detectors import Detector, DetectorName
from models.sound.features import Window
from models.views.view import Learned, View

Scorer = Annotated[DetectorName, Field(description="Scores the network's embeddings")]
Pool = Annotated[
    Literal["mean", "max", "embeddings"],
    Field(description="A clip's score: the mean or maximum of its segments' scores, or that of their mean embedding"),
]


def pooled_view(name: str, embed: Callable[[Window], np.ndarray], detector: Detector, pool: Pool, use: Learned) -> View:
    if pool == "embeddings":
        return View(name, lambda window: embed(window).mean(axis=0, keepdims=True), detector, learned=use)
    return View(name, embed, detector, learned=replace(use, pool=pool))
