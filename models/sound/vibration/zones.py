"""How severe a vibration is: ISO 20816-3's zones, or the user's own."""

from bisect import bisect_left
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from models.errors import Refusal

Zone = Literal["A", "B", "C", "D"]
Velocity = Annotated[float, Field(gt=0, le=10_000)]

ZONES: tuple[Zone, ...] = ("A", "B", "C", "D")

_ISO = {  # mm/s RMS
    (1, "rigid"): (2.3, 4.5, 7.1),
    (1, "flexible"): (3.5, 7.1, 11.0),
    (2, "rigid"): (1.4, 2.8, 4.5),
    (2, "flexible"): (2.3, 4.5, 7.1),
}


class VelocityLimits(BaseModel):
    """Either `group` and `support`, or `boundaries`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    group: Literal[1, 2] | None = Field(None, description="ISO 20816-3's: 1 above 300 kW, 2 from 15 to 300 kW")
    support: Literal["rigid", "flexible"] | None = None
    boundaries: tuple[Velocity, Velocity, Velocity] | None = Field(
        None, description="Your own limits: where zones B, C and D begin, in mm/s RMS"
    )

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if (bool(self.group), bool(self.support)) != (not self.boundaries,) * 2:
            raise Refusal("Give the velocity limits either as `group` and `support`, or as three `boundaries`.")
        if not self.edges[0] < self.edges[1] < self.edges[2]:
            raise Refusal("The `boundaries` are where zones B, C and D begin. Give them in rising order.")
        return self

    @property
    def edges(self) -> tuple[float, float, float]:
        return self.boundaries or _ISO[self.group or 0, self.support or ""]

    def zone(self, velocity: float) -> Zone:
        return ZONES[bisect_left(self.edges, velocity)]
