"""Several channels' STFT, a second at a time, so that a long recording takes no more memory than one channel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import scipy.fft

from models.errors import TooLarge
from models.sound.streams import MAX_FRAMES, Stream
from models.sound.transforms import framed, hann, istft

_HOP = 0.016  # seconds; a frame is two hops
_CHUNK = 64  # hops


def hop(rate: int) -> int:
    return int(scipy.fft.next_fast_len(round(_HOP * rate), real=True))


def frequencies(rate: int) -> np.ndarray:
    return np.fft.rfftfreq(2 * hop(rate), 1 / rate)


def chunks(stream: Stream, channels: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Consecutive frames, (bins, channels, frames), and the samples that were read for them, (n, channels).

    The channels stay interleaved in memory, as the file has them: the FFT and BLAS take any strides.
    """
    step, count = hop(stream.rate), len(channels)
    window = np.repeat(hann(2 * step), count)
    pending, fresh = np.zeros((step, count), np.float32), 0
    for piece in chain(_pieces(stream, channels, _CHUNK * step), [None]):
        pending = np.concatenate([pending, np.zeros((2 * step, count), np.float32) if piece is None else piece])
        fresh += 0 if piece is None else len(piece)
        if len(pending) >= 2 * step:
            frames = framed(pending.ravel(), len(window), step * count) * window
            spectra = scipy.fft.rfft(frames.reshape(len(frames), -1, count), axis=1)
            end = len(pending) - 2 * step * (piece is None)
            yield spectra.transpose(1, 2, 0), pending[end - fresh : end]
            pending, fresh = pending[len(frames) * step :], 0


def _pieces(stream: Stream, channels: Sequence[int], length: int) -> Iterator[np.ndarray]:
    columns = [channel - 1 for channel in channels]
    every = columns == list(range(stream.channels))
    for block in stream.blocks():
        for first in range(0, len(block), length):
            piece = block[first : first + length]
            yield stream.scaled(piece.copy() if every else piece.take(columns, axis=1), channels)


def filtered(
    stream: Stream, channels: Sequence[int], apply: Callable[[np.ndarray], np.ndarray], outputs: int
) -> Stream:
    """`apply` takes some frames of these channels, and gives (bins, outputs, frames). All of those are held."""
    if outputs * stream.frames > MAX_FRAMES:
        longest = MAX_FRAMES / outputs / stream.rate
        raise TooLarge(f"The recording is too long for {outputs} channels. Cut it into clips under {longest:.0f} s.")
    step, length, done = hop(stream.rate), 0, 0
    heard, unfiltered = (np.empty((outputs, stream.frames + 3 * step), np.float32) for _ in range(2))
    before: list[np.ndarray] = []  # the last frame, which overlaps the next
    with np.errstate(all="ignore"):  # samples that are no numbers are refused later, by name
        for spectra, samples in chunks(stream, channels):
            unfiltered[:, length : length + len(samples)] = samples[:, :outputs].T
            length += len(samples)
            frames = np.concatenate([*before, apply(spectra).transpose(1, 2, 0)], axis=1)
            before = [frames[:, -1:]]
            if frames.shape[1] > 1:
                piece = istft(frames, step, frames.shape[1] * step)
                heard[:, done : done + piece.shape[1]] = piece
                done += piece.shape[1]
    result, original = (Stream.of(rows[:, :length].T, stream.rate) for rows in (heard, unfiltered))
    return replace(result, coarse=stream.coarse, defect=stream.defect, unit=stream.unit, unfiltered=original)


def powers(spectra: np.ndarray) -> np.ndarray:
    squares = np.abs(spectra)
    squares *= squares
    return squares
