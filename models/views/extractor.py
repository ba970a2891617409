from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel, Field

from models.errors import Unfittable
from models.sound.features import Window
from models.views.network_input import NetworkInput, SampleInput

_CHANCE = 0.6  # an AUC


class ExtractorEntry(BaseModel):
    part: str = Field(description="The ONNX file")
    identity: str = Field(description="A digest of the settings and clips that made it")
    intake: NetworkInput | SampleInput
    classes: list[str] = Field(description="What the network learned to tell apart")
    trained_on: list[str] = Field(description="Digests of the clips that it saw. They never calibrate it")
    device: str
    export_error: float = Field(description="The largest relative difference between ONNX Runtime and PyTorch")
    sensitivity: float | None = Field(
        None, description="The AUC of its unseen healthy clips against the same with synthetic faults; 0.5 is chance"
    )

    @property
    def is_at_chance(self) -> bool:
        return self.sensitivity is not None and self.sensitivity < _CHANCE


@dataclass(frozen=True)
class Extractor:
    """A trained network, ready to run."""

    entry: ExtractorEntry
    session: Callable[[list[np.ndarray]], np.ndarray]

    def __call__(self, window: Window, shift: float | None = None) -> np.ndarray:
        """-> (segments, dims)"""
        intake = self.entry.intake
        if shift and isinstance(intake, NetworkInput):
            intake = replace(intake, shift=shift)
        return self.session(intake(window))

    def column(self, section: str) -> int:
        """Which output is a section's own, in a network that has one for each."""
        if section not in self.entry.classes:
            raise Unfittable("no place in this recipe's network, which was trained without it; train again")
        return self.entry.classes.index(section)
