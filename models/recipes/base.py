import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from models.baseline.calibration import Scaling, by_spread
from models.baseline.near_copies import held_back
from models.detectors import DETECTORS, Density, DetectorName
from models.errors import Refusal, Unfittable, Unsuitable
from models.sound.recordings import Recording, by_section, identity
from models.views.extractor import Extractor
from models.views.network_input import NetworkInput
from models.views.spectral import Spectral
from models.views.view import View

SPECTRAL_DENSITY = Density(resolution=0.3)  # dB: a sensor repeats no better

SpectralView = Literal["peaks", "events", "falls", "impacts", "joint", "loudness", "highs"]
Without = Annotated[list[SpectralView], Field(description="Spectral views to leave out")]
Epochs = Annotated[int, Field(ge=1, le=10_000, description="Passes over the training sound")]
BatchSize = Annotated[int, Field(ge=4, le=4_096, description="Examples in one step")]
LearningRate = Annotated[float, Field(gt=0, le=1, description="The optimiser's highest step size")]
MinSteps = Annotated[int, Field(ge=1, le=10**7, description="Steps taken however few the clips")]
MaxSteps = Annotated[int | None, Field(ge=1, le=10**7, description="Steps at which training stops")]
HeldBack = Annotated[
    float, Field(gt=0, le=0.5, description="The share of clips kept from the network, to calibrate it")
]
Threads = Annotated[int, Field(ge=1, le=256, description="CPU threads; results repeat only with the same number")]
NetworkWeight = Annotated[float, Field(ge=0, le=100, description="Beside the spectral views, each of which has 1")]

OF_JOINING = {"joined", "network_weight", "spectral_detector", "without"}  # settings that change no network


class Recipe(BaseModel, ABC):
    """A recipe's fields are its settings, and its docstring is what users are told of it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    scaling: ClassVar[Scaling] = staticmethod(by_spread)
    network_needs: ClassVar[int] = 0  # normal clips, below which a section is judged without the network

    seed: int = Field(0, ge=0, lt=2**31, description="Fixes every random choice")

    @classmethod
    def defaults(cls, settings: dict[str, Any], device: str) -> dict[str, Any]:
        """Settings that follow from the device or from other settings."""
        return {}

    @classmethod
    def stored(cls, settings: dict[str, Any]) -> Self:
        """From a manifest. A setting or a value that the recipe has dropped since gives way to the default."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            dropped = {fault["loc"][0] for fault in error.errors()}
            return cls.model_validate({name: value for name, value in settings.items() if name not in dropped})

    def check(self, machine_type: str, sections: Mapping[str, int]) -> None:
        """Refuse machines that this recipe cannot learn from, given how many sections each type has."""

    def views(self, spectral: Spectral, extractor: Extractor | None, section: str) -> list[View]:
        """The views that judge one section. The networks hear nothing below 50 Hz, so vibration has its own."""
        if spectral.sensor.is_vibration:
            return spectral.views(SPECTRAL_DENSITY)
        return self.sound_views(spectral, extractor, section)

    @abstractmethod
    def sound_views(self, spectral: Spectral, extractor: Extractor | None, section: str) -> list[View]:
        """Those of a microphone."""

    @property
    def joins(self) -> bool:
        """Whether the spectral views judge, so that it does not rest on a network alone."""
        return True


class ExtractorRecipe(Recipe):
    """An extractor's views, beside the spectral ones or alone. All are calibrated together."""

    spectral_detector: DetectorName = Field("density", description="Scores the spectral views")
    without: Without = Field([])

    @abstractmethod
    def extractor_views(self, extractor: Extractor, section: str) -> list[View]: ...

    @property
    @abstractmethod
    def extractor_weight(self) -> float: ...

    def sound_views(self, spectral: Spectral, extractor: Extractor | None, section: str) -> list[View]:
        if not (extractor or self.joins):
            raise Unfittable(
                "a microphone, and the model has no network since its type had only vibration; train again"
            )
        own = self.extractor_views(extractor, section) if extractor else []
        if not self.joins:
            return own
        weighted = [replace(view, weight=view.weight * self.extractor_weight, averaged=True) for view in own]
        return spectral_views(spectral, self.spectral_detector, self.without) + weighted


@dataclass(frozen=True)
class TrainingSet:
    """The normal clips that a network may learn from, by section."""

    own: dict[str, list[Recording]]
    others: dict[str, list[Recording]]  # of other machine types

    @property
    def sections(self) -> dict[str, list[Recording]]:
        return self.own | self.others

    def identity(self, recipe: Recipe) -> str:
        """Equal for two trainings only if they would give the same network."""
        clips = [(section, identity(recordings)) for section, recordings in self.sections.items()]
        facts = type(recipe).__name__, recipe.model_dump_json(exclude=OF_JOINING), len(self.own), clips
        return hashlib.sha256(repr(facts).encode()).hexdigest()


class NetworkRecipe(ExtractorRecipe):
    """A recipe that trains. `models.nets` holds its network, so serving needs no torch."""

    network: ClassVar[str]  # its module in `models.nets`

    epochs: Epochs
    batch_size: BatchSize
    learning_rate: LearningRate
    min_steps: MinSteps = 1
    max_steps: MaxSteps = None
    held_back: HeldBack = 1 / 6
    threads: Threads = 2
    network_weight: NetworkWeight = 2.0

    @property
    def extractor_weight(self) -> float:
        return self.network_weight

    @property
    def outlier_clips(self) -> int:
        """How many it learns from in each section of other machine types."""
        return 0

    @property
    @abstractmethod
    def intake(self) -> NetworkInput: ...

    def training_set(self, machine_type: str, normals: list[Recording]) -> TrainingSet:
        sections = by_section(of_microphones(normals))
        own = {name for name, clips in sections.items() if self.is_own(clips[0].machine_type, machine_type)}
        # Other types hold clips back too, so that this network can be tried on them.
        held = {name: self.unseen(clips) for name, clips in sections.items() if name in own or self.outlier_clips}
        calibrating = {digest for name in own for digest in held[name]}  # wherever else they were uploaded
        training_set = TrainingSet({}, {})
        for name in held:
            seen = [clip for clip in sections[name] if clip.digest not in held[name] and clip.digest not in calibrating]
            if seen and name in own:
                training_set.own[name] = seen
            elif seen:
                training_set.others[name] = seen[: self.outlier_clips]
        if not training_set.own:
            raise Refusal(
                f"Every clip of {machine_type!r} is held back to calibrate the network, or is a copy of one that is. "
                "Upload other normal clips."
            )
        return training_set

    def is_of_use(self, own: list[Recording]) -> bool:
        """Whether a network would have a say in any section with these normal clips."""
        return bool(of_microphones(own))

    def is_own(self, other_type: str, machine_type: str) -> bool:
        """Whether the network learns this type's sections as it does those of the type that it is for."""
        return other_type == machine_type

    def unseen(self, recordings: list[Recording]) -> set[str]:
        """The digests of one section's clips that are kept from the network."""
        return held_back(recordings, self.held_back, fewest=3)

    def steps(self, examples_per_epoch: float) -> int:
        steps = max(self.min_steps, round(self.epochs * examples_per_epoch / self.batch_size))
        return min(steps, self.max_steps or steps)


class PublishedRecipe(NetworkRecipe):
    """A system from a paper. Its fields' defaults are the paper's, and `reduced` is what a CPU can afford."""

    reduced: ClassVar[dict[str, Any]]
    gpu_preset: ClassVar[str] = "paper"

    preset: Literal["paper", "reduced"] = Field("paper", description="A CPU takes `reduced` by default")
    joined: bool = Field(False, description="Average the network with the spectral views")

    @property
    def joins(self) -> bool:
        return self.joined

    @classmethod
    def defaults(cls, settings: dict[str, Any], device: str) -> dict[str, Any]:
        preset = settings.get("preset", cls.gpu_preset if device == "cuda" else "reduced")
        return {"preset": preset} | (cls.reduced if preset == "reduced" else {})


def spectral_views(spectral: Spectral, name: DetectorName, without: Collection[str]) -> list[View]:
    detector = SPECTRAL_DENSITY if name == "density" else DETECTORS[name]()
    return [view for view in spectral.views(detector) if view.name not in without]


def of_microphones(recordings: list[Recording]) -> list[Recording]:
    return [recording for recording in recordings if not recording.sensor.is_vibration]


def need_sections(machine_type: str, count: int) -> None:
    if count < 2:
        raise Unsuitable(
            f"This recipe learns by telling sections apart, and {machine_type!r} has only one. "
            "Use the recipe `fusion` or `autoencoder`, or add a section."
        )
