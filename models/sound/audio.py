"""The one door for audio: a file in, one channel of samples out."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import SEEK_END, BytesIO
from typing import BinaryIO

import numpy as np
import soundfile

from gateway import riff
from models.errors import NotAudio, Refusal, TooLarge

MIN_SECONDS = 0.85  # a recorder's "one second" can fall a few buffers short
MAX_SECONDS = 20 * 60
MAX_FRAMES = 11 * 60 * 192_000
MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 4_000, 384_000

_BLOCK = 1 << 20  # samples decoded at a time, so that only one channel is ever held whole
_SHORT = 1 << 21  # samples
_DEAD_CHANNEL = 1e-3  # 30 dB below the loudest channel's power
_SAMPLED = 7  # one sample in so many tells a channel's power
_SILENCE = 2.0**-20  # a swing of -120 dBFS: below any working microphone's own noise
_PADDING = 0.5  # seconds
_FINE = {"PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ALAC_16", "ALAC_20", "ALAC_24", "ALAC_32"}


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


def digest(file: BinaryIO) -> str:
    """The name of a file's content."""
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def is_short(file: BinaryIO) -> bool:
    """Whether it is decoded, or refused, in a moment."""
    if file.seek(0, SEEK_END) > 2 * _SHORT:
        return False
    file.seek(0)
    if file.read(4) == b"RIFF":  # only a WAV file's size tells its length
        return True
    file.seek(0)
    try:
        with soundfile.SoundFile(file) as sound:
            return sound.frames * sound.channels <= _SHORT
    except soundfile.LibsndfileError:
        return True


def decode(file: BinaryIO, channel: int | None = None) -> Audio:
    """Read one channel, counted from 1; by default the first live one. A mix would cancel opposite phases."""
    header = riff.Header.of(file)
    try:
        with soundfile.SoundFile(header.repaired(file)) as sound:
            _check_limits(sound)
            channel = 1 if sound.channels == 1 else channel or _first_live_channel(sound)
            samples = _samples(sound, min(channel, sound.channels), header.padded)
            samples, defect = _inspected(samples, sound.samplerate)
            if channel > sound.channels:
                defect = f"The section listens to channel {channel} of only {sound.channels}. Check the recorder."
            elif header.cut_off and not defect:
                defect = "The file is cut off: it is shorter than its header says. Send it once it is complete."
            coarse = None if sound.subtype in _FINE else sound.subtype_info
            return Audio(samples, sound.samplerate, sound.channels, channel, coarse, defect)
    except soundfile.LibsndfileError as error:
        raise NotAudio(
            f"This is not audio that can be read ({_diagnosis(file, error)}). Send a WAV or FLAC file."
        ) from None


def encode(samples: np.ndarray, rate: int = 16_000) -> bytes:
    """A 16-bit WAV file."""
    file = BytesIO()
    soundfile.write(file, samples, rate, "PCM_16", format="WAV")
    return file.getvalue()


def _check_limits(sound: soundfile.SoundFile) -> None:
    if not MIN_RATE <= sound.samplerate <= MAX_RATE:
        raise Refusal(
            f"The sample rate is {sound.samplerate:,} Hz. Record at {MIN_RATE:,} to {MAX_RATE:,} Hz; "
            "16,000 or more is best."
        )
    if sound.channels > MAX_CHANNELS:
        raise TooLarge(f"The recording has {sound.channels} channels. Send at most {MAX_CHANNELS}.")
    longest = min(MAX_SECONDS, MAX_FRAMES / sound.samplerate)
    if sound.frames > longest * sound.samplerate:
        raise TooLarge(
            f"The recording is too long, or does not state its length. Cut it into clips of at most "
            f"{longest // 60:.0f} minutes."
        )


def _blocks(sound: soundfile.SoundFile, kind: str) -> Iterator[np.ndarray]:
    left = sound.frames
    while left and len(block := sound.read(min(left, _BLOCK // sound.channels), kind, always_2d=True)):
        left -= len(block)
        yield block


def _first_live_channel(sound: soundfile.SoundFile) -> int:
    power = np.zeros(sound.channels)
    with np.errstate(all="ignore"):
        for block in _blocks(sound, _kind(sound)):
            sample = block[::_SAMPLED].T.astype(np.float32, order="C")
            power += np.nan_to_num(sample.var(axis=1), posinf=0) * len(block)
    sound.seek(0)
    return int(np.argmax(power >= _DEAD_CHANNEL * power.max())) + 1


def _kind(sound: soundfile.SoundFile) -> str:
    """NumPy turns integers into floats several times faster than libsndfile does."""
    return "int16" if sound.subtype == "PCM_16" else "float32"


def _samples(sound: soundfile.SoundFile, channel: int, padded: bool) -> np.ndarray:
    kind = "int32" if padded and sound.subtype == "PCM_32" else _kind(sound)
    samples, length = np.empty(sound.frames, np.int32 if kind == "int32" else np.float32), 0
    for block in _blocks(sound, kind):
        samples[length : length + len(block)] = block[:, channel - 1]
        length += len(block)
    samples = samples[:length]
    if kind == "int32":
        if (samples & 0xFF).any():  # the padding is at the top, as arecord's S24_LE has it
            samples <<= 8
        samples = samples.astype(np.float32)
    if kind != "float32":
        samples *= 1 / (np.iinfo(kind).max + 1)
    return samples


def _inspected(samples: np.ndarray, rate: int) -> tuple[np.ndarray, str | None]:
    """The samples without padding or DC offset, and what makes them useless."""
    low, high = (float(samples.min()), float(samples.max())) if len(samples) else (0.0, 0.0)
    if not -(2.0**32) < low <= high < 2.0**32:
        return np.zeros_like(samples), "The samples are not all valid numbers. Check the program that wrote the file."
    if len(samples) < MIN_SECONDS * rate:
        return samples, f"The clip is too short ({len(samples) / rate:.2f} s). Record at least 1 second."
    if high - low < _SILENCE:
        return np.zeros_like(samples), "The clip is silent. Check the microphone, its cable and the recorder's input."
    # Recorders and encoders begin or end with a moment of digital silence, which would sound like a sudden stop.
    edge = int(_PADDING * rate)
    first, last = int(np.argmax(samples[:edge] != 0)), len(samples) - int(np.argmax(samples[: -edge - 1 : -1] != 0))
    if last - first >= MIN_SECONDS * rate:
        samples = samples[first:last]
    samples -= samples.mean(dtype=np.float64)
    return samples, None


def _diagnosis(file: BinaryIO, error: soundfile.LibsndfileError) -> str:
    file.seek(0)
    start = file.read(8)
    if not start:
        return "the file is empty"
    if start[4:] == b"ftyp":
        return "M4A and MP4 files must be converted first"
    return error.error_string.rstrip(".").lower()
