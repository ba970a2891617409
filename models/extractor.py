from dataclasses import dataclass, replace

import numpy as np

from models.errors import Unfittable
from models.features import Window
from models.manifest import ExtractorEntry
from models.runtime import Session


@dataclass(frozen=True)
class Extractor:
    """A trained network, ready to run."""

    entry: ExtractorEntry
    session: Session

    def __call__(self, window: Window, shift: float | None = None) -> np.ndarray:
        """-> (segments, dims)"""
        intake = self.entry.intake
        return self.session((replace(intake, shift=shift) if shift else intake)(window))

    def column(self, section: str) -> int:
        """Which output is a section's own, in a network that has one for each."""
        if section not in self.entry.classes:
            raise Unfittable("no place in this recipe's network, which was trained without it; train again")
        return self.entry.classes.index(section)
