"""The figures that an analyst reads from a record, for each axis."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import scipy
from pydantic import BaseModel, Field

from models.sound.audio import Audio
from models.sound.signal import Signal
from models.sound.transforms import envelopes
from models.sound.units import GRAVITY
from models.sound.vibration.lines import FEWEST_SAMPLES
from models.sound.vibration.zones import VelocityLimits, Zone

BAND = 10.0, 1_000.0  # Hz, of ISO 20816-3
SLOW_RPM, SLOW_BAND = 600, (2.0, 1_000.0)

_CYCLES = 3.9  # of a frequency, that a record must hold to measure it; an analyser's 400 lines hold 4
_SLIP = 0.05  # how far a shaft may turn from its stated speed
_ENVELOPE_BAND = 500.0, 10_000.0  # Hz
_ENVELOPE_SECONDS = 30  # of a longer record


class Indicators(BaseModel):
    """A figure is null where the record cannot give it."""

    channel: int = Field(description="Counted from 1, among the columns that were read")
    name: str
    velocity_rms: float | None = Field(None, description="In mm/s, within `band`")
    acceleration_rms: float | None = Field(None, description="In g, of the whole band, less the mean")
    acceleration_peak: float | None = Field(None, description="In g, from the mean")
    crest_factor: float | None = Field(None, description="The acceleration's peak over its RMS")
    kurtosis: float | None = Field(None, description="Of the acceleration: 3 for noise, and more with impacts")
    envelope_rms: float | None = Field(None, description="In g: how far the envelope of 500 Hz to 10 kHz swings")
    velocity_1x: float | None = Field(None, description="In mm/s RMS, at once a turn. It needs the shaft's speed")
    velocity_2x: float | None = Field(None, description="In mm/s RMS, at twice a turn")
    band: tuple[float, float] | None = Field(None, description="Of the velocity, in Hz")
    warning: str | None = Field(None, description="Why the velocity is missing, or not of the standard's whole band")


Figure = Literal[
    "velocity_rms",
    "acceleration_rms",
    "acceleration_peak",
    "crest_factor",
    "kurtosis",
    "envelope_rms",
    "velocity_1x",
    "velocity_2x",
]
FIGURES: tuple[Figure, ...] = get_args(Figure)


@dataclass(frozen=True)
class Measurement:
    indicators: list[Indicators]
    zone: Zone | None

    @property
    def velocity(self) -> float | None:
        """The highest axis's."""
        return max((axis.velocity_rms for axis in self.indicators if axis.velocity_rms is not None), default=None)

    @property
    def warning(self) -> str | None:
        """That the record does not cover the band."""
        return next((axis.warning for axis in self.indicators if axis.band), None)

    def plain(self) -> dict[str, Any]:
        """As a score's row holds it."""
        return {"indicators": [axis.model_dump(mode="json") for axis in self.indicators], "zone": self.zone}


def measure(signal: Signal, rpm: float | None, limits: VelocityLimits | None) -> Measurement | None:
    """None for a microphone."""
    if not signal.is_vibration:
        return None
    channels = [signal.channel] if signal.channel else range(1, signal.channels + 1)
    axes = [_of(audio, signal, rpm) for audio in signal.each(channels) if audio.channel <= signal.channels]
    measured = Measurement(axes, None)
    if not limits or measured.velocity is None:
        return measured
    # What a record lacks could only add to the velocity, so zone D is sure. Own limits are for the user's own records.
    zone = limits.zone(measured.velocity)
    return Measurement(axes, zone if zone == "D" or limits.boundaries or not measured.warning else None)


def _of(audio: Audio, signal: Signal, rpm: float | None) -> Indicators:
    axis = Indicators(channel=audio.channel, name=signal.name(audio.channel), warning=audio.defect)
    if len(audio.samples) < FEWEST_SAMPLES or not audio.samples.any():
        return axis
    is_velocity = signal.unit == "mm/s"
    acceleration = _derivative(audio.samples, audio.rate) / GRAVITY if is_velocity else audio.samples
    figures = _of_acceleration(acceleration - acceleration.mean(), audio.rate)
    if not audio.defect:
        lines = audio.lines.as_velocity(0, max(BAND[1], 3 * (rpm or 0) / 60), is_velocity)
        wanted = SLOW_BAND if rpm and rpm <= SLOW_RPM else BAND
        axis.band = round(max(wanted[0], lines.lowest), 1), min(wanted[1], audio.rate / 2)
        axis.warning = _uncovered(audio, wanted)
        figures["velocity_rms"] = lines.rms(wanted[0], axis.band[1])
        for order in (1, 2) if rpm and rpm / 60 * audio.seconds >= _CYCLES else ():
            if (hertz := order * (rpm or 0) / 60) < audio.rate / 2:
                figures[f"velocity_{order}x"] = lines.rms(hertz * (1 - _SLIP), hertz * (1 + _SLIP))
    return axis.model_copy(update={name: float(f"{value:.4g}") for name, value in figures.items()})


def _of_acceleration(samples: np.ndarray, rate: int) -> dict[str, float]:
    if not (peak := float(max(samples.max(), -samples.min()))):
        return {}
    squares = np.square(samples / peak)
    power = float(squares.mean())
    figures = {
        "acceleration_rms": peak * power**0.5,
        "acceleration_peak": peak,
        "crest_factor": power**-0.5,
        "kurtosis": float(np.square(squares).mean()) / power**2,
    }
    low, high = _ENVELOPE_BAND[0], min(_ENVELOPE_BAND[1], rate / 2)
    if high >= 2 * low and len(samples) * low > 10 * rate:
        envelope = envelopes(samples[: _ENVELOPE_SECONDS * rate], rate, [(low, high)])[0][0]
        edge = len(envelope) // 20  # where the record's ends ring
        figures["envelope_rms"] = float(envelope[edge:-edge].std())
    return figures


def _derivative(samples: np.ndarray, rate: int) -> np.ndarray:
    """Through the cosine transform, to which a record's ends are no jump. They still ring a little, and are cut."""
    count = scipy.fft.prev_fast_len(len(samples), real=True)
    slopes = scipy.fft.dct(samples[:count]) * np.arange(count, dtype=np.float32) * np.float32(-np.pi * rate / count)
    edge = min(count // 8, 64)
    return scipy.fft.idst(np.roll(slopes, -1))[edge:-edge]


def _uncovered(audio: Audio, band: tuple[float, float]) -> str | None:
    remedies = [f"at {2.56 * band[1]:,.0f} Hz or more"] * (audio.rate < 2 * band[1])
    remedies += [f"for {4 / band[0]:g} s or more"] * (audio.seconds * band[0] < _CYCLES)
    if not remedies:
        return None
    return (
        f"The record does not cover the band of {band[0]:g} to {band[1]:,g} Hz, so its velocity may be too low for a "
        f"zone. Record {' and '.join(remedies)}."
    )
