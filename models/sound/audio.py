"""One channel's samples."""

from dataclasses import dataclass
from functools import cached_property
from io import BytesIO

import numpy as np
import soundfile

from models.sound.vibration.lines import Lines

MIN_SECONDS = 0.85  # a recorder's "one second" can fall a few buffers short

_SILENCE = 2.0**-20  # a swing of -120 dBFS: below any working microphone's own noise
_PADDING = 0.5  # seconds


@dataclass(frozen=True)
class Audio:
    samples: np.ndarray  # (frames,) float32, finite, with no DC offset
    rate: int
    channel: int = 1
    coarse: str | None = None  # the name of its encoding, if that adds a sound of its own
    defect: str | None = None  # why no model could judge it
    unfiltered: "Audio | None" = None  # before a beam or a mask, which would smooth over clipping and drop-outs

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @cached_property
    def lines(self) -> Lines:
        """Vibration's indicators and views share them."""
        return Lines.of(self.samples, self.rate)


def encode(samples: np.ndarray, rate: int = 16_000) -> bytes:
    """A 16-bit WAV file."""
    file = BytesIO()
    soundfile.write(file, samples, rate, "PCM_16", format="WAV")
    return file.getvalue()


def inspected(samples: np.ndarray, rate: int, min_seconds: float) -> tuple[np.ndarray, str | None]:
    """The samples without padding or DC offset, and what makes them useless."""
    low, high = (float(samples.min()), float(samples.max())) if len(samples) else (0.0, 0.0)
    if not -(2.0**32) < low <= high < 2.0**32:
        samples[:] = 0
        return samples, "The samples are not all valid numbers. Check the program that wrote the file."
    if len(samples) < MIN_SECONDS * min_seconds * rate:
        least = f"{min_seconds:g} second{'s' * (min_seconds != 1)}"
        return samples, f"The clip is too short ({len(samples) / rate:.2f} s). Record at least {least}."
    if high - low < _SILENCE:
        samples[:] = 0
        return samples, "The clip is silent. Check the microphone or sensor, its cable and the recorder's input."
    # Recorders and encoders begin or end with a moment of digital silence, which would sound like a sudden stop.
    edge = int(_PADDING * rate)
    first, last = int(np.argmax(samples[:edge] != 0)), len(samples) - int(np.argmax(samples[: -edge - 1 : -1] != 0))
    if last - first >= MIN_SECONDS * min_seconds * rate:
        samples = samples[first:last]
    samples -= samples.mean()
    return samples, None
