from dataclasses import dataclass

from models.scoring.manifest import SectionEntry
from models.scoring.model import Model


@dataclass(frozen=True)
class Served:
    """The model that judges one section."""

    id: int
    number: int
    model: Model
    key: str  # the section's, in that model

    @property
    def entry(self) -> SectionEntry:
        return self.model.manifest.sections[self.key]
