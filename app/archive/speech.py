"""Finding speech and silencing it, with Silero VAD 6.3.

silero_vad.onnx is that release's silero_vad_16k_sequence.onnx. It is kept here because the package needs torch.
"""

from dataclasses import replace
from functools import cache
from importlib.resources import files

import numpy as np
import soxr

from models.sound.audio import Audio
from models.views.runtime import Session

_RATE, _FRAME, _CONTEXT = 16_000, 512, 64  # the network's
_FRAMES_AT_ONCE = 512
_LEVEL = 0.05  # it misses faint speech, which a listener would simply turn up
_SURE, _LIKELY = 0.5, 0.35  # Silero's thresholds for the start and the end of speech
_MARGIN = 0.5  # seconds; in noise, a word's quieter sounds go unnoticed
_FADE = 0.01  # seconds, or the cut would sound like a knock

Span = tuple[float, float]  # seconds


@cache
def _network() -> Session:
    return Session(files(__package__).joinpath("silero_vad.onnx").read_bytes(), "cpu")


def probabilities(audio: Audio) -> np.ndarray:
    """Of speech, in each frame."""
    if not len(audio.samples):
        return np.zeros(0)
    samples = soxr.resample(audio.samples, audio.rate, _RATE)
    samples = np.pad(samples * np.float32(_LEVEL / (audio.samples.std() + 1e-9)), (_CONTEXT, _FRAME))
    frames = np.lib.stride_tricks.sliding_window_view(samples, _CONTEXT + _FRAME)[::_FRAME]
    state, found = [np.zeros((1, 1, 128), np.float32)] * 2, []
    for first in range(0, len(frames), _FRAMES_AT_ONCE):
        some, *state = _network().run([frames[first : first + _FRAMES_AT_ONCE].copy(), *state])
        found.append(some.ravel())
    return np.concatenate(found)


def find(audio: Audio) -> list[Span]:
    odds, step = probabilities(audio), _FRAME / _RATE
    spans: list[Span] = []
    for first, last in np.flatnonzero(np.diff(odds > _LIKELY, prepend=False, append=False)).reshape(-1, 2).tolist():
        if odds[first:last].max() > _SURE:
            start, end = max(0.0, first * step - _MARGIN), min(audio.seconds, last * step + _MARGIN)
            spans.append((spans.pop()[0] if spans and start <= spans[-1][1] else start, end))
    return spans


def silenced(audio: Audio, spans: list[Span]) -> Audio:
    samples, fade = audio.samples.copy(), np.linspace(0, 1, int(_FADE * audio.rate), dtype=np.float32)
    for start, end in spans:
        first, last = round(start * audio.rate), round(end * audio.rate)
        samples[first:last] = 0
        for edge in (samples[:first][::-1], samples[last:]):
            edge[: len(fade)] *= fade[: len(edge)]
    return replace(audio, samples=samples)


def seconds(spans: list[Span]) -> float:
    return sum(end - start for start, end in spans)
