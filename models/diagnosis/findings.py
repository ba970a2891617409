"""What a diagnosis consists of."""

from typing import Literal

from pydantic import BaseModel, Field

Part = Literal["outer race", "inner race", "rolling element"]
Kind = Literal[Part, "impacts", "modulation", "tone", "hiss", "bursts", "speed", "level"]

# The keys of a section's `bearing`.
PARTS: dict[str, Part] = {"outer": "outer race", "inner": "inner race", "ball": "rolling element"}
MOST_HARMONICS = 10  # a higher multiple fits by chance


def harmonic_number(hertz: float, fundamental: float, tolerance: float) -> int:
    """Which multiple of the fundamental it is, to within that share. 0 if it is none."""
    multiple = round(hertz / fundamental)
    return multiple if 0 < multiple <= MOST_HARMONICS and abs(hertz / fundamental / multiple - 1) <= tolerance else 0


class Finding(BaseModel):
    """One way in which a sound differs from its section's normal one, or is wrong by any standard."""

    kind: Kind
    text: str = Field("", description="In words")
    suggestion: str | None = Field(None, description="What it commonly means")
    decibels: float | None = Field(None, description="How far it stands over the normal sound; negative for a loss")
    compared: bool = Field(True, description="False if it is a fault by itself: then `decibels` is over the noise")
    velocity: float | None = Field(None, description="Of a line of vibration, in mm/s RMS")
    axis: str | None = Field(None, description="Of several, the one on which it is strongest")
    bearing: str | None = Field(None, description="Of several, the one whose part it names")
    hertz: float | None = Field(None, description="A tone's frequency, or the rate of impacts or of a modulation")
    order: float | None = Field(None, description="`hertz` in multiples of the shaft's speed, if that is known")
    harmonics: list[int] = Field([], description="The multiples of `hertz` that are there")
    sidebands: float | None = Field(None, description="Their spacing, in Hz")
    band: tuple[int, int] | None = Field(None, description="Where it is heard, in Hz")
    speed: float | None = Field(None, description="The speed as a multiple of the normal one")
    clips: int = Field(1, description="How many of the clips that were analysed show it")

    @property
    def names_a_part(self) -> bool:
        return self.kind in PARTS.values()
