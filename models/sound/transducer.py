"""The kind of a section's sensor, and what its files do not say themselves."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from models.errors import Refusal
from models.sound import units

Kind = Literal["microphone", "accelerometer", "velocity"]

QUANTITIES: dict[Kind, units.Quantity] = {"accelerometer": "acceleration", "velocity": "velocity"}


class Unstated(Refusal):
    """The file leaves open what one of the `FileOptions` would settle."""

    def __init__(self, doubt: str, option: str) -> None:
        super().__init__(f"{doubt} Give `{option}` in the section's `sensor`, or with the upload.")
        self.doubt, self.option = doubt, option


def _listed(columns: Any) -> Any:
    return ",".join(map(str, columns)) if isinstance(columns, list | tuple) else columns


class FileOptions(BaseModel):
    """For a file that does not say. An upload's hold for that file, and come before its section's."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    unit: str | None = Field(None, max_length=20, description="Of the file's numbers times `scale`, such as `g`")
    scale: float | None = Field(None, gt=0, le=1e12, description="At 100 mV/g, a file in volts has 10")
    rate: float | None = Field(None, gt=0, le=1e7, description="Samples a second")
    columns: Annotated[str | None, BeforeValidator(_listed)] = Field(
        None,
        min_length=1,
        max_length=500,
        pattern=r"^[^\x00-\x1f]*$",
        description="The columns or variables to read, by name or counted from 1, with commas between",
    )

    @field_validator("unit")
    @classmethod
    def _known(cls, spelt: str | None) -> str | None:
        if spelt is None:
            return None
        if not (unit := units.named(spelt)) or unit.quantity not in QUANTITIES.values():
            raise ValueError(f"Choose one of {', '.join(units.names(*QUANTITIES.values()))}")
        return unit.name


class Transducer(FileOptions):
    kind: Kind = "microphone"
    handheld: bool = Field(False, description="A microphone that is carried along a route, so its level varies")

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if self.unit and self.unit not in (suitable := units.names(self.quantity)):
            remedy = f"Choose one of {', '.join(suitable)}" if suitable else "Set `kind` too"
            raise Refusal(f"{self.unit} is no unit for a sensor of the kind `{self.kind}`. {remedy}.")
        if self.handheld and self.is_vibration:
            raise Refusal("`handheld` is for microphones. Vibration is measured, so its level always counts.")
        return self

    @property
    def quantity(self) -> units.Quantity | None:
        """What it measures. A microphone is not calibrated."""
        return QUANTITIES.get(self.kind)

    @property
    def own_unit(self) -> str | None:
        """The one that its samples are converted to."""
        return next(iter(units.names(self.quantity)), None)

    def measures_like(self, other: "Transducer") -> bool:
        """Whether one file gives both the same numbers."""
        return (self.kind, self.unit, self.scale) == (other.kind, other.unit, other.scale)

    @property
    def is_vibration(self) -> bool:
        return self.kind in QUANTITIES
