"""The one door for audio: a file in, a channel's samples out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import SEEK_END, BytesIO
from typing import BinaryIO

import numpy as np
import soundfile

from gateway.files import riff
from gateway.files.layouts import digest as digest
from models.errors import Refusal, TooLarge
from models.sound import streams
from models.sound.streams import Stream

MIN_SECONDS = 0.85  # a recorder's "one second" can fall a few buffers short
MAX_SECONDS = 20 * 60
MAX_FRAMES = 11 * 60 * 192_000
MAX_CHANNELS = 64
MAX_LIVE_CHANNELS = 8
MIN_RATE, MAX_RATE = 4_000, 384_000

_SHORT = 1 << 21  # samples
_TINY = 1 << 10  # bytes
_DEAD_CHANNEL = 1e-3  # 30 dB below the loudest channel's power
_COPY = 1e-4  # what is left of a channel beside another is 40 dB down
_DITHER = 1.0  # or is no more than this, in squared 16-bit steps
_SAMPLED = 7  # one sample in so many tells a channel's power
_SILENCE = 2.0**-20  # a swing of -120 dBFS: below any working microphone's own noise
_PADDING = 0.5  # seconds
_WORKSPACE = 24  # bytes for each sample of a block: itself, the one before it, and what compares its channels


@dataclass(frozen=True)
class Audio:
    samples: np.ndarray  # (frames,) float32, finite, with no DC offset
    rate: int
    channels: int = 1
    channel: int = 1  # the one that was read
    coarse: str | None = None  # the name of its encoding, if that adds a sound of its own
    defect: str | None = None  # why no model could judge it

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


def is_short(file: BinaryIO) -> bool:
    """Whether it is decoded, or refused, in a moment."""
    if file.seek(0, SEEK_END) > 2 * _SHORT:
        return False
    file.seek(0)
    if file.read(4) == b"RIFF":  # only a WAV file's size tells its length
        return True
    try:
        with soundfile.SoundFile(riff.Header.of(file).repaired(file)) as sound:
            return sound.frames * sound.channels <= _SHORT
    except soundfile.LibsndfileError:
        return file.seek(0, SEEK_END) < _TINY  # FFmpeg may read it, and must go through it to tell


def decoding_bytes(file: BinaryIO, channels: int = 1) -> int:
    """The most memory that decoding takes, if so many channels are kept at once. 0 for a file that will be refused.

    It reads the header, and of M4A, WebM and the like also each packet's; it decodes nothing.
    """
    try:
        with _opened(file) as stream:
            held = min(stream.channels, max(channels, _at_once(stream))) + (stream.kind == "int32")
            return (
                4 * held * stream.frames
                + _WORKSPACE * min(streams.BLOCK, stream.frames * stream.channels)
                + stream.rate
            )
    except Refusal:
        return 0


def decode(file: BinaryIO, channel: int | None = None) -> Audio:
    """Read one channel, counted from 1; by default the first live one. A mix would cancel opposite phases."""
    with _opened(file) as stream:
        return _read(stream, [channel if channel and stream.channels > 1 else _live_channels(stream)[0]])[0]


def decode_channels(file: BinaryIO, channels: Sequence[int] | None = None) -> Iterator[Audio]:
    """Read these channels; by default each live one that is no copy of another, up to eight, and at least one.

    A long file's channels are decoded as they are asked for, so the file must stay open and be left alone meanwhile.
    """
    with _opened(file) as stream:
        channels = channels if channels and stream.channels > 1 else _live_channels(stream)
        for first in range(0, len(channels), step := _at_once(stream)):
            yield from _read(stream, channels[first : first + step])


def encode(samples: np.ndarray, rate: int = 16_000) -> bytes:
    """A 16-bit WAV file."""
    file = BytesIO()
    soundfile.write(file, samples, rate, "PCM_16", format="WAV")
    return file.getvalue()


@contextmanager
def _opened(file: BinaryIO) -> Iterator[Stream]:
    with streams.opened(file, MAX_SECONDS + 1) as stream:
        if not MIN_RATE <= stream.rate <= MAX_RATE:
            raise Refusal(
                f"The sample rate is {stream.rate:,} Hz. Record at {MIN_RATE:,} to {MAX_RATE:,} Hz; "
                "16,000 or more is best."
            )
        if stream.channels > MAX_CHANNELS:
            raise TooLarge(f"The recording has {stream.channels} channels. Send at most {MAX_CHANNELS}.")
        if stream.seconds > (longest := min(MAX_SECONDS, MAX_FRAMES / stream.rate)):
            raise TooLarge(f"The recording is too long. Cut it into clips of at most {longest // 60:.0f} minutes.")
        yield stream


def _at_once(stream: Stream) -> int:
    """How many channels one pass over the file may keep."""
    return max(1, min(MAX_LIVE_CHANNELS, 2 * _SHORT // max(1, stream.frames)))


def _live_channels(stream: Stream) -> list[int]:
    if stream.channels == 1:
        return [1]
    scatter, count = np.zeros((stream.channels, stream.channels)), 0
    with np.errstate(all="ignore"):
        for block in stream.blocks():
            sample = block[::_SAMPLED].T.astype(np.float64, order="C")  # (channels, frames)
            sample -= sample.mean(axis=1, keepdims=True)
            scatter += np.nan_to_num(sample @ sample.T, posinf=0, neginf=0)
            count += sample.shape[1]
        power = scatter.diagonal()
        left = power[:, None] - scatter**2 / power  # [a, b]: of a's power, once the best multiple of b is taken away
    # Under dither alone, a channel would pass for the copy of any other.
    copy = (
        left <= np.maximum(_COPY * power, np.minimum(_DITHER * count * (stream.kind == "int16"), 0.1 * power))[:, None]
    )
    live: list[int] = []
    for channel in np.flatnonzero((power >= _DEAD_CHANNEL * power.max()) & (power > 0)):
        if not copy[channel, live].any():
            live.append(int(channel))
    return [channel + 1 for channel in live[:MAX_LIVE_CHANNELS]] or [1]


def _read(stream: Stream, channels: Sequence[int]) -> list[Audio]:
    rows = [np.empty(stream.frames, np.int32 if stream.kind == "int32" else np.float32) for _ in channels]
    length = 0
    for block in stream.blocks():
        for row, channel in zip(rows, channels, strict=True):
            row[length : length + len(block)] = block[:, min(channel, stream.channels) - 1]
        length += len(block)
    return [_audio(stream, rows.pop(0)[:length], channel) for channel in channels]


def _audio(stream: Stream, samples: np.ndarray, channel: int) -> Audio:
    if stream.kind == "int32":
        if np.bitwise_or.reduce(samples) & 0xFF:  # the padding is at the top, as arecord's S24_LE has it
            samples <<= 8
        samples = samples.astype(np.float32)
    if stream.kind != "float32":
        samples *= 2.0**-15 if stream.kind == "int16" else 2.0**-31
    samples, defect = _inspected(samples, stream.rate)
    if channel > stream.channels:
        defect = f"The section listens to channel {channel} of only {stream.channels}. Check the recorder."
    elif stream.cut_off and not defect:
        defect = "The file is cut off: it is shorter than its header says. Send it once it is complete."
    return Audio(samples, stream.rate, stream.channels, channel, stream.coarse, defect)


def _inspected(samples: np.ndarray, rate: int) -> tuple[np.ndarray, str | None]:
    """The samples without padding or DC offset, and what makes them useless."""
    low, high = (float(samples.min()), float(samples.max())) if len(samples) else (0.0, 0.0)
    if not -(2.0**32) < low <= high < 2.0**32:
        samples[:] = 0
        return samples, "The samples are not all valid numbers. Check the program that wrote the file."
    if len(samples) < MIN_SECONDS * rate:
        return samples, f"The clip is too short ({len(samples) / rate:.2f} s). Record at least 1 second."
    if high - low < _SILENCE:
        samples[:] = 0
        return samples, "The clip is silent. Check the microphone, its cable and the recorder's input."
    # Recorders and encoders begin or end with a moment of digital silence, which would sound like a sudden stop.
    edge = int(_PADDING * rate)
    first, last = int(np.argmax(samples[:edge] != 0)), len(samples) - int(np.argmax(samples[: -edge - 1 : -1] != 0))
    if last - first >= MIN_SECONDS * rate:
        samples = samples[first:last]
    samples -= samples.mean()
    return samples, None
