"""An array's microphones, and what a sound field looks like to them."""

from itertools import combinations
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from models.sound.spatial.presets import PRESETS, Position
from models.sound.streams import MAX_CHANNELS

SPEED_OF_SOUND = 343.0  # m/s

_SPACING = 0.002, 2.0  # metres between two microphones, at least and at most
_MOST_MICROPHONES = 16


class MicrophoneArray(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    positions: tuple[Position | None, ...] = Field(
        (),
        max_length=MAX_CHANNELS,
        description="[x, y] or [x, y, z] in metres for each channel, or null for one that is no microphone",
    )
    preset: str | None = Field(None, description=f"Stands for `positions`: {', '.join(PRESETS)}")
    azimuth: float | None = Field(
        None, description="The machine's direction, in degrees from the x axis towards y; by default it is found"
    )

    @model_validator(mode="before")
    @classmethod
    def _with_the_presets_positions(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(preset := given.get("preset"), str):
            if preset not in PRESETS:
                raise ValueError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}, or give positions")
            return {"positions": PRESETS[preset].positions} | given
        return given

    @field_validator("azimuth")
    @classmethod
    def _within_one_turn(cls, azimuth: float | None) -> float | None:
        return azimuth and azimuth % 360

    @model_validator(mode="after")
    def _is_an_array(self) -> Self:
        if self.preset and self.positions != PRESETS[self.preset].positions:
            raise ValueError("Give either a preset or positions of your own")
        if not 2 <= len(self.channels) <= _MOST_MICROPHONES:
            raise ValueError(f"Give a preset, or the positions of 2 to {_MOST_MICROPHONES} microphones")
        distances = self.distances
        for a, b in combinations(range(len(distances)), 2):
            if not _SPACING[0] <= distances[a, b] <= _SPACING[1]:
                raise ValueError(
                    f"Channels {self.channels[a]} and {self.channels[b]} are {distances[a, b]:g} m apart. Give each "
                    f"microphone its own position in metres, at most {_SPACING[1]:g} m from the others"
                )
        if not np.ptp(self.coordinates[:, :2], axis=0).any():
            raise ValueError("The microphones are one above another, so they cannot tell directions apart")
        return self

    @property
    def channels(self) -> list[int]:
        """Those that are microphones."""
        return [channel for channel, position in enumerate(self.positions, 1) if position]

    @property
    def coordinates(self) -> np.ndarray:
        """(microphones, 3), around their centre."""
        coordinates = np.array([(*position, 0)[:3] for position in self.positions if position])
        return coordinates - coordinates.mean(axis=0)

    @property
    def distances(self) -> np.ndarray:
        return np.linalg.norm(self.coordinates[:, None] - self.coordinates, axis=2)

    def aimed(self, azimuth: float | None) -> Self:
        return self.model_copy(update={"azimuth": azimuth and float(azimuth) % 360})

    def leads(self, azimuths: np.ndarray) -> np.ndarray:
        """The seconds by which a plane wave reaches each microphone before the centre: (azimuths, microphones)."""
        angles = np.radians(azimuths)
        return np.stack([np.cos(angles), np.sin(angles)], axis=1) @ self.coordinates[:, :2].T / SPEED_OF_SOUND

    def steering(self, hertz: np.ndarray, azimuths: np.ndarray) -> np.ndarray:
        """(bins, azimuths, microphones)"""
        return np.exp(2j * np.pi * hertz[:, None, None] * self.leads(azimuths))

    def diffuse_coherence(self, hertz: np.ndarray, loading: float) -> np.ndarray:
        """Of sound that comes from everywhere, with `loading` for the microphones' own noise: (bins, mics, mics)."""
        distances = self.distances
        return np.sinc(2 * hertz[:, None, None] * distances / SPEED_OF_SOUND) + loading * np.eye(len(distances))


def turn(start: float, end: Any) -> Any:
    """In degrees, from -180 to 180."""
    return (end - start + 180) % 360 - 180
