"""Several channels' STFT, a second at a time, so that a long recording takes no more memory than one channel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import scipy.fft

from models.sound.streams import Stream
from models.sound.transforms import istft, stft

_HOP = 0.016  # seconds; a frame is two hops
_CHUNK = 64  # hops


def hop(rate: int) -> int:
    return int(scipy.fft.next_fast_len(round(_HOP * rate), real=True))


def frequencies(rate: int) -> np.ndarray:
    return np.fft.rfftfreq(2 * hop(rate), 1 / rate)


def chunks(stream: Stream, channels: Sequence[int]) -> Iterator[tuple[np.ndarray, int]]:
    """Consecutive frames, (bins, channels, frames), and the number of samples that have been read so far."""
    step, length = hop(stream.rate), 0
    pending = np.zeros((len(channels), step), np.float32)
    pieces = (b[at : at + _CHUNK * step] for b in stream.blocks() for at in range(0, len(b), _CHUNK * step))
    for piece in chain(pieces, [None]):
        if piece is None:
            samples = np.zeros((len(channels), 2 * step), np.float32)
        else:
            samples = np.array([*replace(stream, frames=len(piece), blocks=[piece].__iter__).rows(channels)])
            length += len(piece)
        pending = np.concatenate([pending, samples], axis=1)
        if pending.shape[1] >= 2 * step:
            spectra = stft(pending, 2 * step, step)
            pending = pending[:, spectra.shape[1] * step :]
            yield np.ascontiguousarray(spectra.transpose(2, 0, 1)), length


def filtered(stream: Stream, channels: Sequence[int], apply: Callable[[np.ndarray], np.ndarray]) -> Stream:
    """`apply` takes some frames of these channels, and gives (bins, outputs, frames)."""
    step, pieces, length = hop(stream.rate), [], 0
    before: list[np.ndarray] = []  # the last frame, which overlaps the next
    with np.errstate(all="ignore"):  # samples that are no numbers are refused later, by name
        for spectra, length in chunks(stream, channels):  # noqa: B007
            frames = np.concatenate([*before, apply(spectra).transpose(1, 2, 0)], axis=1)
            before = [frames[:, -1:]]
            if frames.shape[1] > 1:
                pieces.append(istft(frames, step, frames.shape[1] * step))
    samples = np.concatenate(pieces, axis=1)[:, :length]
    return replace(Stream.of(samples.T, stream.rate), coarse=stream.coarse, defect=stream.defect, unit=stream.unit)


def powers(spectra: np.ndarray) -> np.ndarray:
    squares = np.abs(spectra)
    squares *= squares
    return squares
