"""A rolling bearing, as its defect frequencies."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from models.diagnosis.findings import PARTS, Part

_MOST_ELEMENTS = 300  # in a row, of a slewing ring
_MOST_SCALE = 2.5  # a rolling element's frequency that was doubled twice gives 2


class Bearing(BaseModel):
    """Defect frequencies, in multiples of the speed of the bearing's own shaft."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)

    outer: float = Field(gt=0, description="The outer race's (BPFO)")
    inner: float = Field(gt=0, description="The inner race's (BPFI)")
    ball: float = Field(gt=0, description="A rolling element's: twice its spin frequency")
    ratio: float = Field(1.0, ge=0.001, le=1_000, description="Its shaft's speed over the section's `rpm`")
    part_number: str | None = Field(None, min_length=1, max_length=100, pattern=r"^\PC*$", examples=["6205"])

    @model_serializer(mode="wrap")
    def _as_given(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]  # keeps the schema
        fields = Bearing.model_fields
        return {name: value for name, value in serialize(self).items() if value != fields[name].default}

    @classmethod
    def listed(cls, *stored: Mapping[str, Any] | None) -> list["Bearing"]:
        return [cls.model_validate(bearing) for bearing in stored if bearing]

    @property
    def orders(self) -> dict[Part, float]:
        """In multiples of the section's speed."""
        return {part: self.ratio * getattr(self, key) for key, part in PARTS.items()}

    @property
    def title(self) -> str:
        shaft = f" on the shaft at {self.ratio:.3g} times the speed" * (self.ratio != 1)
        return f"{f'bearing {self.part_number}' if self.part_number else 'the bearing'}{shaft}"


class NewBearing(Bearing):
    """Defect frequencies, in multiples of the speed of the bearing's own shaft. Figures in Hz are refused."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        """The races give the elements' diameter over the pitch diameter, and that bounds the elements' frequency."""
        if self.outer > self.inner:
            raise ValueError(
                "An outer race's frequency is never above the inner race's. Are they swapped, or is one in Hz? "
                "Give each in multiples of the shaft's speed"
            )
        elements = self.outer + self.inner
        size = (self.inner - self.outer) / elements
        if self.ball * size > _MOST_SCALE * (1 - size**2) or elements > _MOST_ELEMENTS or self.ball > _MOST_ELEMENTS:
            raise ValueError(
                "No bearing has these frequencies in multiples of its shaft's speed. If they are in Hz, divide each "
                "by the shaft's turns a second: 107.3 Hz at 1,796 rpm is 3.585"
            )
        return self
