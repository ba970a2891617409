"""The one door for audio: a file in, one channel of samples out."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import BinaryIO

import numpy as np
import soundfile

from models import riff
from models.errors import NotAudio, Refusal, TooLarge

MIN_SECONDS = 0.85  # a recorder's "one second" can fall a few buffers short
MAX_SECONDS = 20 * 60
MAX_FRAMES = 11 * 60 * 192_000
MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 4_000, 384_000

_BLOCK = 1 << 20  # samples decoded at a time, so that only one channel is ever held whole
_DEAD_CHANNEL = 1e-3  # 30 dB below the loudest channel's power
_SILENCE = 2.0**-20  # a swing of -120 dBFS: below any working microphone's own noise


@dataclass(frozen=True)
class Audio:
    samples: np.ndarray  # (frames,) float32, finite, with no DC offset
    rate: int
    channels: int = 1
    defect: str | None = None  # why no model could judge it

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


def digest(file: BinaryIO) -> str:
    """The name of a file's content."""
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def decode(file: BinaryIO) -> Audio:
    """Read the first live channel. A mix of channels would cancel those in opposite phase."""
    try:
        with soundfile.SoundFile(riff.repaired(file)) as sound:
            _check_limits(sound)
            channel = _first_live_channel(sound)
            samples = np.empty(sound.frames, np.float32)
            length = 0
            for block in _blocks(sound):
                samples[length : length + len(block)] = block[:, channel]
                length += len(block)
            return _inspected(samples[:length], sound.samplerate, sound.channels)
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


def _blocks(sound: soundfile.SoundFile) -> Iterator[np.ndarray]:
    frames = min(sound.frames, _BLOCK // sound.channels)
    while len(block := sound.read(frames, "float32", always_2d=True)):
        yield block


def _first_live_channel(sound: soundfile.SoundFile) -> int:
    if sound.channels == 1:
        return 0
    power = np.zeros(sound.channels)
    with np.errstate(all="ignore"):
        for block in _blocks(sound):
            power += np.nan_to_num(np.ascontiguousarray(block.T).var(axis=1), posinf=0) * len(block)
    sound.seek(0)
    return int(np.argmax(power >= _DEAD_CHANNEL * power.max()))


def _inspected(samples: np.ndarray, rate: int, channels: int) -> Audio:
    defect = None
    low, high = (float(samples.min()), float(samples.max())) if len(samples) else (0.0, 0.0)
    if not -(2.0**32) < low <= high < 2.0**32:
        defect = "The samples are not all valid numbers. Check the program that wrote the file."
        samples = np.zeros_like(samples)
    elif len(samples) < MIN_SECONDS * rate:
        defect = f"The clip is too short ({len(samples) / rate:.2f} s). Record at least 1 second."
    elif high - low < _SILENCE:
        defect = "The clip is silent. Check the microphone, its cable and the recorder's input."
    if len(samples):
        samples -= samples.mean()
    return Audio(samples, rate, channels, defect)


def _diagnosis(file: BinaryIO, error: soundfile.LibsndfileError) -> str:
    file.seek(0)
    start = file.read(8)
    if not start:
        return "the file is empty"
    if start[4:] == b"ftyp":
        return "M4A and MP4 files must be converted first"
    return error.error_string.rstrip(".").lower()
