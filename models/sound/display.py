"""A clip for people: to see, and to hear."""

import base64
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from models.sound.audio import Audio, encode
from models.sound.features import Features, Frontend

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
    rate = min(audio.rate, 96_000)
    fft = max(4 * _ROWS, 1 << (rate // 32).bit_length())  # so that every row has a bin
    frontend = Frontend(fft, fft // 4, _ROWS, min(50, rate / 160), 0.47 * rate, rate)
    samples = Features(audio).samples(rate)
    levels = frontend(samples if len(samples) >= fft else np.resize(samples, fft))
    starts = np.unique(np.linspace(0, len(levels), _COLUMNS, endpoint=False).astype(int))
    loudest = np.maximum.reduceat(levels, starts)  # so that no click is lost
    cells = np.clip((loudest.T - _FLOOR) / _STEP, 0, 255).astype(np.uint8)
    return Spectrogram(
        seconds=audio.seconds,
        hertz=frontend.edges()[1:-1].round().astype(int).tolist(),
        columns=len(starts),
        levels=base64.b64encode(cells.tobytes()).decode(),
    )


@dataclass(frozen=True)
class Loudness:
    rms: float
    peak: float

    @classmethod
    def of(cls, audio: Audio) -> "Loudness":
        samples = audio.samples
        return cls(float(samples.std()), float(max(samples.max(), -samples.min()))) if len(samples) else cls(0, 0)


def common_gain(usual: Loudness | None, together: list[Loudness]) -> float:
    """One gain for the clips of a section, so that a louder one sounds louder. It is lowered only to avoid clipping."""
    rms = usual.rms if usual else max(clip.rms for clip in together)
    return min(_USUAL_LEVEL / (rms + 1e-6), _HIGHEST_PEAK / (max(clip.peak for clip in together) + 1e-6))


def playable(audio: Audio, gain: float) -> bytes:
    rate = int(np.clip(audio.rate, *_PLAYED_RATES))
    return encode(Features(audio).samples(rate) * gain, rate)
