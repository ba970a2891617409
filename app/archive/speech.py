"""Finding speech and silencing it, with Silero VAD 6.3.

silero_vad.onnx is that release's silero_vad_16k_sequence.onnx. It is kept here because the package needs torch.
"""

from dataclasses import replace
from functools import cache
from importlib.resources import files

import numpy as np
import scipy
import soxr

from models.sound.audio import Audio
from models.sound.transforms import istft, stft
from models.views.runtime import Session

_RATE, _FRAME, _CONTEXT = 16_000, 512, 64  # the network's
_FRAMES_AT_ONCE = 512  # 16 s, over which a machine counts as steady
_SMOOTHED = 9  # spectra; without it, what is left of the noise warbles like a voice
_LEAST_GAIN = 0.3
_LEVEL = 0.05  # it misses faint speech, which a listener would simply turn up
_SURE, _LIKELY = 0.7, 0.35  # speech is a run of likely frames with a sure one among them
_MARGIN = 0.5  # seconds; in noise, a word's quieter sounds go unnoticed
_FADE = 0.01  # seconds, or the cut would sound like a knock

Span = tuple[float, float]  # seconds


@cache
def _network() -> Session:
    return Session(files(__package__).joinpath("silero_vad.onnx").read_bytes(), "cpu")


def _denoised(samples: np.ndarray) -> np.ndarray:
    """Spectral subtraction of the machine's steady sound, under which the network misses speech that people follow."""
    spectra = stft(samples, _FRAME, _FRAME // 2, padded=True)  # (frames, bins)
    power = np.abs(spectra) ** 2 + 1e-20
    noise = np.median(power, axis=0) / np.log(2)  # the mean, were there only noise
    smoothed = np.maximum(scipy.ndimage.uniform_filter1d(power, _SMOOTHED, axis=0), 1e-20)
    cleaned = istft(spectra * np.clip(1 - noise / smoothed, _LEAST_GAIN, 1), _FRAME // 2, len(samples))
    return (cleaned * _LEVEL / (cleaned.std() + 1e-9)).astype(np.float32)


def _probabilities(audio: Audio) -> np.ndarray:
    """Of speech, in each frame."""
    samples = np.pad(soxr.resample(audio.samples, audio.rate, _RATE), (0, _FRAME))
    frames = samples[: len(samples) // _FRAME * _FRAME].reshape(-1, _FRAME)
    state, found = [np.zeros((1, 1, 128), np.float32)] * 2, []
    for block in np.array_split(frames, -(-len(frames) // _FRAMES_AT_ONCE)):
        padded = np.pad(_denoised(block.ravel()), (_CONTEXT, 0))
        inputs = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT + _FRAME)[::_FRAME]
        odds, *state = _network().run([inputs.copy(), *state])
        found.append(odds.ravel())
    return np.concatenate(found)


def find(audio: Audio) -> list[Span]:
    odds, step = _probabilities(audio), _FRAME / _RATE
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
