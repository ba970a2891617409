"""A clip for people: to see, and to hear."""

import base64

import numpy as np
from pydantic import BaseModel, Field

from models.sound.audio import Audio, encode
from models.sound.features import Frontend, Sound

_ROWS, _COLUMNS = 128, 900
_FLOOR, _STEP = -70.0, 0.5  # dB
_PLAYED_RATES = (8_000, 48_000)
_USUAL_LEVEL = 0.04  # -28 dBFS: noise 12 dB louder still has room for its peaks
_HIGHEST_PEAK = 0.95


class Spectrogram(BaseModel):
    seconds: float
    hertz: list[int] = Field(description="Each row's frequency, from the lowest")
    columns: int
    levels: str = Field(description=f"Base64 of one byte a cell, row by row: {_FLOOR:g} dB plus {_STEP:g} dB a step")


def spectrogram(audio: Audio) -> Spectrogram:
    rate = max(8_000, min(audio.rate, 96_000))
    fft = 1 << (rate // 32).bit_length()
    frontend = Frontend(fft, fft // 4, _ROWS, high=0.47 * rate, rate=rate)
    levels = Sound(audio).spectrogram(frontend)
    starts = np.unique(np.linspace(0, len(levels), _COLUMNS, endpoint=False).astype(int))
    loudest = np.maximum.reduceat(levels, starts)  # so that no click is lost
    cells = np.clip((loudest.T - _FLOOR) / _STEP, 0, 255).astype(np.uint8)
    return Spectrogram(
        seconds=audio.seconds,
        hertz=frontend.edges()[1:-1].round().astype(int).tolist(),
        columns=len(starts),
        levels=base64.b64encode(cells.tobytes()).decode(),
    )


def common_gain(usual: Audio | None, together: list[Audio]) -> float:
    """One gain for the clips of a section, so that a louder one sounds louder. It is lowered only to avoid clipping."""
    level = max(_level(audio) for audio in ([usual] if usual else together))
    peak = max(float(np.abs(audio.samples).max(initial=0)) for audio in together)
    return min(_USUAL_LEVEL / (level + 1e-6), _HIGHEST_PEAK / (peak + 1e-6))


def _level(audio: Audio) -> float:
    return float(audio.samples.std()) if len(audio.samples) else 0.0


def playable(audio: Audio, gain: float) -> bytes:
    rate = int(np.clip(audio.rate, *_PLAYED_RATES))
    return encode(Sound(audio).samples(rate) * gain, rate)
