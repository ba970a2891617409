from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from models.calibration import Scaling
from models.extractor import Extractor
from models.grouping import held_back
from models.intake import Intake
from models.recordings import Recording, by_section
from models.spectral import Spectral
from models.views import View


class Recipe(BaseModel, ABC):
    """A recipe's fields are its settings, and its docstring is what users are told of it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    scaling: ClassVar[Scaling] = "spread"

    seed: int = Field(0, ge=0, lt=2**31, description="Fixes every random choice")

    @classmethod
    def defaults(cls, settings: dict[str, Any], device: str) -> dict[str, Any]:
        """Settings that follow from the device or from other settings."""
        return {}

    @abstractmethod
    def views(self, spectral: Spectral, extractor: Extractor | None, section: str) -> list[View]:
        """How one section is listened to."""


@dataclass(frozen=True)
class Lessons:
    """The normal clips that a network may learn from, by section."""

    own: dict[str, list[Recording]]
    others: dict[str, list[Recording]]  # of other machine types

    @property
    def sections(self) -> dict[str, list[Recording]]:
        return self.own | self.others


class NetworkRecipe(Recipe):
    """A recipe that trains. `models.nets` holds its network, so serving needs no torch."""

    network: ClassVar[str]

    epochs: int = Field(ge=1, le=10_000, description="Passes over the machine type's sound")
    batch_size: int = Field(ge=4, le=4_096, description="Examples in one step")
    learning_rate: float = Field(gt=0, le=1, description="The optimiser's highest step size")
    min_steps: int = Field(1, ge=1, le=10**7, description="Steps taken however few the clips")
    max_steps: int | None = Field(None, ge=1, le=10**7, description="Steps at which training stops")
    held_back: float = Field(
        1 / 6, gt=0, le=0.5, description="The share of clips kept from the network, to calibrate it"
    )
    other_clips: int = Field(0, ge=0, description="Clips taken from each section of other machine types")
    threads: int = Field(2, ge=1, le=256, description="CPU threads; results repeat only with the same number")

    @property
    @abstractmethod
    def intake(self) -> Intake: ...

    def check(self, machine_type: str, normals: list[Recording]) -> None:
        """Refuse data that this recipe cannot learn from."""

    def lessons(self, machine_type: str, normals: list[Recording]) -> Lessons:
        own = by_section(r for r in normals if r.machine_type == machine_type)
        others = by_section(r for r in normals if r.machine_type != machine_type)
        unseen = {digest for recordings in own.values() for digest in self.unseen(recordings)}
        seen = {section: [r for r in recordings if r.digest not in unseen] for section, recordings in own.items()}
        helping = {s: [r for r in rs if r.digest not in unseen][: self.other_clips] for s, rs in others.items()}
        return Lessons({s: rs for s, rs in seen.items() if rs}, {s: rs for s, rs in helping.items() if rs})

    def unseen(self, recordings: list[Recording]) -> set[str]:
        """The digests of one section's clips that are kept from the network."""
        return held_back(recordings, self.held_back, fewest=3)

    def steps(self, examples_per_epoch: float) -> int:
        steps = max(self.min_steps, round(self.epochs * examples_per_epoch / self.batch_size))
        return min(steps, self.max_steps or steps)
