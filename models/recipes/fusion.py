from pydantic import Field

from models.baseline.near_copies import held_back
from models.detectors import DETECTORS, DetectorName
from models.recipes.base import (
    BatchSize,
    Epochs,
    HeldBack,
    LearningRate,
    MaxSteps,
    MinSteps,
    NetworkRecipe,
    OtherClips,
    Threads,
)
from models.recipes.spectral import Without, spectral_views
from models.sound.features import Frontend
from models.sound.recordings import Recording
from models.views.extractor import Extractor
from models.views.network_input import NetworkInput
from models.views.spectral import MEL, Spectral
from models.views.view import Learned, View, Weight

FINE = Frontend(fft=2048, hop=1600, mels=256)
_FEWEST_UNSEEN = 30  # with fewer, the threshold would lose more than the network gains
_KEPT_UNSEEN = 40  # some will turn out to be near copies or suspects


class Fusion(NetworkRecipe):
    """A compact network for each machine type, weighed together with the spectral views."""

    network = "compact"

    epochs: Epochs = 8
    batch_size: BatchSize = 64
    learning_rate: LearningRate = 4e-3
    min_steps: MinSteps = 60
    max_steps: MaxSteps = 800
    held_back: HeldBack = 0.2
    other_clips: OtherClips = 50
    threads: Threads = 1
    detector: DetectorName = Field("gmm", description="Scores the network's embeddings")
    spectral_detector: DetectorName = Field("density", description="Scores the spectral views")
    without: Without = Field([])
    network_weight: float = Field(
        30.0, ge=0, le=100, description="The network's greatest weight; a spectral view has 1"
    )
    fine_spectrum: bool = Field(True, description="Give the network a second, finer spectrogram")
    centres: int = Field(4, ge=1, le=64, description="Trainable centres for each class")
    mixup: float = Field(0.5, ge=0, le=1, description="The share of examples that have another clip mixed in")
    synthetic_faults: bool = Field(True, description="Make each synthetic fault of each section a class")

    @property
    def intake(self) -> NetworkInput:
        return NetworkInput((MEL, FINE) if self.fine_spectrum else (MEL,))

    def unseen(self, recordings: list[Recording]) -> set[str]:
        return held_back(recordings, self.held_back, _KEPT_UNSEEN)

    def views(self, spectral: Spectral, extractor: Extractor | None, section: str) -> list[View]:
        assert extractor
        network = View(
            "network",
            extractor,
            DETECTORS[self.detector](),
            Weight(self.network_weight, _FEWEST_UNSEEN, half_at=200),
            Learned(),
            cue=True,
        )
        return [*spectral_views(spectral, self.spectral_detector, self.without), network]
