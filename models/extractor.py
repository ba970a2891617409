from dataclasses import dataclass

import numpy as np

from models.features import Window
from models.manifest import ExtractorEntry
from models.runtime import Session


@dataclass(frozen=True)
class Extractor:
    """A trained network, ready to run."""

    entry: ExtractorEntry
    session: Session

    def __call__(self, window: Window) -> np.ndarray:
        """-> (segments, dims)"""
        return self.session(self.entry.intake(window))
