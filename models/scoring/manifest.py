"""A model's description of itself. It names its parts by digest, and they never change."""

from typing import Any

from pydantic import BaseModel, Field

from models.baseline.calibration import DEFAULT_RATE
from models.baseline.condition import Usual
from models.errors import Refusal
from models.views.extractor import ExtractorEntry

FORMAT = 1


class DomainEntry(BaseModel):
    clips: int
    calibrated_on: int = Field(description="Independent recordings behind the threshold")
    false_alarms: float | None = Field(None, description="The share of held-out normal clips above the threshold")
    false_alarms_interval: tuple[float, float] | None = Field(None, description="Its 95% Wilson interval")


class FaultsEntry(BaseModel):
    """Labelled faults against held-out normal clips."""

    scores: list[float]
    auc: float
    pauc: float
    recall: float = 0.0


class SectionEntry(BaseModel):
    clips: str = Field(description="A digest of the clips and labels that it was fitted to")
    rate: int = Field(description="The sample rate of its normal clips")
    band: tuple[float, float] = Field(description="The analysed band, in Hz")
    channel: int | None = Field(description="The channel that it listens to; null for the first live one")
    usual: Usual
    fits: dict[float, str] = Field(description="One part for each window length, in seconds")
    embeddings: str
    domains: dict[str, DomainEntry]
    weights: dict[str, float] = Field(description="Each view's weight")
    false_alarm_rate: float = DEFAULT_RATE
    threshold: float = 1.0
    provisional: bool = Field(description="The threshold is extrapolated from few clips")
    suspects: list[str] = Field(description="Digests of normal clips that sound faulty, and were left out")
    left_out: dict[str, str] = Field(description="Digests of normal clips with a recorder's fault, and the fault")
    faults: FaultsEntry | None = None
    notes: list[str]


class Manifest(BaseModel):
    format: int = FORMAT
    machine_type: str
    recipe: str
    settings: dict[str, Any]
    extractor: ExtractorEntry | None
    sections: dict[str, SectionEntry] = Field(description="By `machine/section`")
    skipped: dict[str, str] = Field(description="Why each other section has no fit")

    @classmethod
    def load(cls, document: dict[str, Any]) -> "Manifest":
        if document["format"] > FORMAT:
            raise Refusal("This model was made by a newer release of Stethos. Upgrade to use it.")
        return cls.model_validate(document)

    def parts(self) -> set[str]:
        parts = {part for entry in self.sections.values() for part in (*entry.fits.values(), entry.embeddings)}
        return parts | ({self.extractor.part} if self.extractor else set())
