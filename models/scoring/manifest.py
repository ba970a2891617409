"""A model's description of itself. It names its artifacts by digest, and they never change."""

from typing import Any, NoReturn

from pydantic import BaseModel, Field

from models.baseline import quality
from models.baseline.calibration import DEFAULT_RATE
from models.baseline.quality import QualityLimits
from models.errors import Refusal, Unfittable
from models.recipes import RECIPES, Recipe
from models.scoring import window_fit
from models.scoring.sound_field import SoundField
from models.sound.features import RATE
from models.sound.sensor import Sensor
from models.views.extractor import Extractor, ExtractorEntry
from models.views.spectral import FINGERPRINT, Spectral
from models.views.vibration import spectral_of
from models.views.view import View

FORMAT = 3


def feature_versions(views: list[View]) -> list[str]:
    """The versions of the code that a fit depends on. Its weights are in the order of these views."""
    return [*(view.key for view in views), FINGERPRINT, quality.VERSION, window_fit.VERSION]


class DomainEntry(BaseModel):
    clips: int
    outliers: int = Field(0, description="Clips that were left out, and that count as flagged in `false_alarms`")
    calibrated_on: int = Field(description="Independent recordings behind the threshold")
    false_alarms: float | None = Field(None, description="The share of held-out normal clips above the threshold")
    false_alarms_interval: tuple[float, float] | None = Field(None, description="Its 95% Wilson interval")


class FaultsEntry(BaseModel):
    """Labelled faults against held-out normal clips."""

    scores: list[float]
    auc: float
    pauc: float
    recall: float = 0.0


class ChannelEntry(BaseModel):
    number: int | None = Field(description="Counted from 1; null where the normal clips are mono")
    limits: QualityLimits
    domains: list[str]
    fits: dict[float, str] = Field(description="One artifact for each window length, in seconds")
    embeddings: str


class SectionEntry(BaseModel):
    feature_versions: list[str] = Field(description="Each view with its version, then the other steps' versions")
    clips: str = Field(description="A digest of the clips and labels that it was fitted to")
    rate: int = Field(description="The sample rate of its normal clips")
    band: tuple[float, float] = Field(description="The analysed band, in Hz")
    sensor: Sensor
    channels: list[ChannelEntry] = Field(description="Each is judged by its own normal sound")
    sound_field: SoundField | None = Field(None, description="What its array hears")
    machine_to_hall: float | None = Field(None, description="In dB, from the beam or from the stops; null if unknown")
    speeds: tuple[float, float] | None = Field(None, description="The lowest and highest rpm of its normal clips")
    domains: dict[str, DomainEntry]
    weights: dict[str, float] = Field(description="Each view's weight")
    false_alarm_rate: float = DEFAULT_RATE
    threshold: float = 1.0
    provisional: bool = Field(description="The threshold is extrapolated from few clips")
    suspects: list[str] = Field(description="Digests of normal clips that sound faulty, and were left out")
    oddest: dict[str, float] = Field(
        {}, description="By digest, the held-out scores of the highest-scoring normal clips"
    )
    left_out: dict[str, str] = Field(description="Digests of normal clips that are of no use, and why")
    faults: FaultsEntry | None = None
    notes: list[str]

    @property
    def spectral(self) -> Spectral:
        return spectral_of(self.rate, self.sensor)


def artifacts_of(entry: BaseModel | dict[str, Any]) -> set[str]:
    """Of a section with its channels. An outdated entry is a plain document, of any stored format."""
    facts = dict(entry)
    own = {*facts.get("fits", {}).values(), facts.get("embeddings"), facts.get("unscreened")}
    channels = channels.values() if isinstance(channels := facts.get("channels", []), dict) else channels
    return {digest for digest in own if digest}.union(*map(artifacts_of, channels))


class Manifest(BaseModel):
    format: int = FORMAT
    machine_type: str
    recipe: str
    settings: dict[str, Any]
    extractor: ExtractorEntry | None
    sections: dict[str, SectionEntry] = Field(description="By key in the database, and by `machine/section` elsewhere")
    skipped: dict[str, str] = Field(description="Why each other section has no fit")
    outdated: dict[str, dict[str, Any]] = Field(
        {}, exclude=True, description="The entries that other code made, as they are stored. They must be refitted"
    )

    @classmethod
    def load(cls, document: dict[str, Any]) -> "Manifest":
        """The one way to open a stored manifest, of any release."""
        if document["format"] > FORMAT or document["recipe"] not in RECIPES:
            raise Refusal("This model was made by a newer release of Stethos. Upgrade to use it.")
        manifest = cls.model_validate(document | {"sections": {}})
        recipe = manifest.stored_recipe()
        for section, entry in document["sections"].items():
            views = manifest._views(recipe, section, spectral_of(entry["rate"], Sensor(**entry.get("sensor", {}))))
            if views and entry.get("feature_versions") == feature_versions(views):
                manifest.sections[section] = SectionEntry.model_validate(entry)
            else:
                manifest.outdated[section] = entry
        return manifest

    def admits(self, section: str) -> bool:
        """Some networks have an output only for each section that they trained on."""
        return bool(self._views(self.stored_recipe(), section, Spectral(RATE)))

    def _views(self, recipe: Recipe, section: str, spectral: Spectral) -> list[View]:
        extractor = Extractor(self.extractor, _never_run) if self.extractor else None
        try:
            return recipe.views(spectral, extractor, section)
        except Unfittable:
            return []

    def document(self) -> dict[str, Any]:
        """What `load` opens."""
        document = self.model_dump(mode="json")
        return document | {"sections": self.outdated | document["sections"]}

    def stored_recipe(self) -> Recipe:
        return RECIPES[self.recipe].stored(self.settings)

    @property
    def is_at_chance(self) -> bool:
        """Whether it rests on a network that cannot tell synthetic faults from its own healthy clips."""
        return bool(self.extractor and self.extractor.is_at_chance) and not self.stored_recipe().joins

    def artifacts(self) -> set[str]:
        network = {self.extractor.part} if self.extractor else set()
        return network.union(*map(artifacts_of, self.outdated.values()), *map(artifacts_of, self.sections.values()))


def _never_run(inputs: object) -> NoReturn:
    raise AssertionError("Listing the views runs no network")
