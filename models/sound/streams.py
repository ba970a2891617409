"""A file's sound, block by block: through libsndfile, or through FFmpeg for what phones and browsers record."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from io import SEEK_END
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import soundfile

from gateway.files import riff
from gateway.files.containers import open_container
from models.errors import NotAudio, Refusal, TooLarge

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

BLOCK = 1 << 20  # samples decoded at a time
MAX_SECONDS = 20 * 60
MAX_FRAMES = 11 * 60 * 192_000
MAX_CHANNELS = 64
MAX_LIVE_CHANNELS = 8
MAX_RATE = 384_000

_SHORT = 1 << 21  # samples
_TINY = 1 << 10  # bytes
_WORKSPACE = 24  # bytes for each sample of a block: itself, the one before it, and what compares its channels
_CUT_OFF = "The file is cut off: it is shorter than its header says. Send it once it is complete."
_FINE = {"PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ALAC_16", "ALAC_20", "ALAC_24", "ALAC_32"}
_UNSTATED = 2**63 - 1  # libsndfile's length for a FLAC or Ogg file that was written to a pipe
_UNRECOGNISED = 1  # libsndfile's error
_FRAMES = 1 << 14  # that FFmpeg hands over at a time
_SLACK = 0.5  # seconds by which a container's times may be off: they are rounded, and leave out the codec's delay


@dataclass(frozen=True)
class Stream:
    rate: int
    channels: int
    seconds: float
    frames: int  # at most
    kind: str  # of the blocks' numbers: float32, int16, or int32 for 24 bits at either end
    blocks: Callable[[], Iterator[np.ndarray]]  # (frames, channels), from the start each time
    coarse: str | None = None  # the name of its encoding, if that adds a sound of its own
    defect: str | None = None  # why none of it can be judged
    names: tuple[str, ...] = ()  # of its channels, where the file gives them
    unit: str | None = None  # of its rows, where they are calibrated
    gains: tuple[float, ...] = ()  # from each channel's blocks to that unit
    recorded_channels: int | None = None  # in the file, where a beam has made one of them
    unfiltered: "Stream | None" = None  # a microphone's own samples for each channel, where a beam or a mask made it

    @classmethod
    def of(cls, samples: np.ndarray, rate: int) -> "Stream":
        """From (frames,) or (frames, channels)."""
        block = (samples[:, None] if samples.ndim == 1 else samples).astype(np.float32, copy=False)
        return cls(rate, block.shape[1], len(block) / rate, len(block), "float32", lambda: iter([block]))

    @property
    def at_once(self) -> int:
        """How many channels one pass over the file may keep."""
        return max(1, min(MAX_LIVE_CHANNELS, 2 * _SHORT // max(1, self.frames)))

    def rows(self, channels: Sequence[int]) -> Iterator[np.ndarray]:
        """These channels' samples as float32, from one pass over the file."""
        rows = [np.empty(self.frames, np.int32 if self.kind == "int32" else np.float32) for _ in channels]
        length = 0
        for block in self.blocks():
            for row, channel in zip(rows, channels, strict=True):
                row[length : length + len(block)] = block[:, min(channel, self.channels) - 1]
            length += len(block)
        for channel in channels:
            yield self.scaled(rows.pop(0)[:length, None], [channel])[:, 0]

    def scaled(self, block: np.ndarray, channels: Sequence[int]) -> np.ndarray:
        """These channels' numbers, (frames, channels), as float32 samples. The block may be overwritten."""
        if self.kind == "int32":  # the padding may be at the top, as arecord's S24_LE has it
            block <<= np.where(np.bitwise_or.reduce(block) & 0xFF, 8, 0).astype(np.int32)
        samples = block.astype(np.float32, copy=False)
        if self.kind != "float32":
            samples *= 2.0**-15 if self.kind == "int16" else 2.0**-31
        if self.gains:
            samples *= np.array([self.gains[min(channel, self.channels) - 1] for channel in channels], np.float32)
        return samples


def read(file: BinaryIO) -> Stream:
    """A short file is decoded at once. A long one is read again for each pass, so it must stay open."""

    def again() -> Iterator[np.ndarray]:
        with _checked(file) as stream:
            yield from stream.blocks()

    with _checked(file) as stream:
        is_long = stream.frames * stream.channels > _SHORT
        return replace(stream, blocks=again if is_long else list(stream.blocks()).__iter__)


def is_short(file: BinaryIO) -> bool:
    """Whether it is decoded, or refused, in a moment."""
    if file.seek(0, SEEK_END) > 2 * _SHORT:
        return False
    file.seek(0)
    if file.read(4) == b"RIFF":  # only a WAV file's size tells its length
        return True
    try:
        with soundfile.SoundFile(riff.Header.of(file).repaired(file)) as sound:
            return _states_length(sound) and sound.frames * sound.channels <= _SHORT
    except soundfile.LibsndfileError:
        return file.seek(0, SEEK_END) < _TINY  # FFmpeg may read it, and must go through it to tell


def decoding_bytes(file: BinaryIO) -> int:
    """The most memory that decoding takes. 0 for a file that will be refused.

    It reads the header, and of M4A, WebM and the like also each packet's; it decodes nothing.
    """
    try:
        with _checked(file) as stream:
            held = min(stream.channels, stream.at_once) + (stream.kind == "int32")
            return 4 * held * stream.frames + _WORKSPACE * min(BLOCK, stream.frames * stream.channels) + stream.rate
    except Refusal:
        return 0


@contextmanager
def _checked(file: BinaryIO) -> Iterator[Stream]:
    with _opened(file) as stream:
        yield checked(stream)


def checked(stream: Stream) -> Stream:
    if stream.rate > MAX_RATE:
        raise Refusal(f"The sample rate is {stream.rate:,} Hz. Record at {MAX_RATE:,} Hz or less.")
    if stream.channels > MAX_CHANNELS:
        raise TooLarge(f"The recording has {stream.channels} channels. Send at most {MAX_CHANNELS}.")
    if stream.seconds > (longest := min(MAX_SECONDS, MAX_FRAMES / stream.rate)):
        raise TooLarge(f"The recording is too long. Cut it into clips of at most {longest // 60:.0f} minutes.")
    return stream


@contextmanager
def _opened(file: BinaryIO) -> Iterator[Stream]:
    """Nothing is decoded yet. Where the length must be counted, counting stops just past the limit."""
    header = riff.Header.of(file)
    try:
        sound = soundfile.SoundFile(header.repaired(file))
    except soundfile.LibsndfileError as error:
        yield _ffmpeg(file, None if error.code == _UNRECOGNISED else error.error_string)
        return
    try:
        with sound:
            yield _libsndfile(sound, header) if _states_length(sound) else _ffmpeg(file, None)
    except soundfile.LibsndfileError as error:
        raise _not_audio(error.error_string) from None


def _states_length(sound: soundfile.SoundFile) -> bool:
    """An MP3 file need not. libsndfile then guesses from the first frame's bit rate, and reads no further."""
    return bool(sound.frames != _UNSTATED and sound.format != "MP3")


def _not_audio(cause: str) -> NotAudio:
    cause = cause[0].lower() + cause[1:].rstrip(".")
    return NotAudio(f"This is not audio that can be read ({cause}). Send a whole WAV, FLAC, MP3, M4A or WebM file.")


def _libsndfile(sound: soundfile.SoundFile, header: riff.Header) -> Stream:
    # NumPy turns integers into floats several times faster than libsndfile does.
    kind = {"PCM_16": "int16", "PCM_32": "int32" if header.padded else "float32"}.get(sound.subtype, "float32")
    rate, channels, frames = sound.samplerate, sound.channels, sound.frames

    def blocks() -> Iterator[np.ndarray]:
        left = frames
        while left and len(block := sound.read(min(left, BLOCK // channels), kind, always_2d=True)):
            left -= len(block)
            yield block

    coarse = None if sound.subtype in _FINE else sound.subtype_info
    return Stream(rate, channels, frames / rate, frames, kind, blocks, coarse, _CUT_OFF if header.cut_off else None)


def _ffmpeg(file: BinaryIO, complaint: str | None) -> Stream:
    import av

    file.seek(0)
    if not (start := file.read(8)):
        raise _not_audio("the file is empty")
    try:
        with open_container(file) as container:
            if not container.streams.audio:
                raise _not_audio("it has no sound track")
            track = container.streams.audio[0]
            codec = track.codec_context
            if not (codec and codec.sample_rate and codec.layout.nb_channels and track.time_base):
                raise _not_audio("its sound track is damaged, or of an unknown kind")
            rate, channels, tick = codec.sample_rate, codec.layout.nb_channels, float(track.time_base)
            coarse = codec.codec.long_name if codec.codec.lossy else None
            # Only MP4 states a length that can be held against it. Browsers state none.
            stated = (track.duration or 0) * tick if "mp4" in container.format.name else 0
            for other in container.streams:
                other.discard = other.discard if other is track else av.stream.Discard.all
            total, first, last = 0, None, 0
            for packet in container.demux(track):
                total += max(packet.duration or 0, 1)
                if packet.pts is not None:
                    first, last = packet.pts if first is None else first, packet.pts + (packet.duration or 0)
                if total * tick > MAX_SECONDS + 1:
                    break
    except (av.FFmpegError, IndexError):  # PyAV raises the latter for a track that turns up half way
        is_mp4_or_webm = start[4:8] == b"ftyp" or start.startswith(b"\x1aE\xdf\xa3")
        cause = "it is damaged, or its recording was never finished" if is_mp4_or_webm else "format not recognised"
        raise _not_audio(complaint or cause) from None
    seconds = max(total, last - (first or 0)) * tick
    frames = int((seconds + _SLACK) * rate)
    blocks = partial(_decoded, file, rate, channels, frames)
    defect = _CUT_OFF if seconds < 0.98 * stated - _SLACK else None
    return Stream(rate, channels, seconds, frames, "float32", blocks, coarse, defect)


def _decoded(file: BinaryIO, rate: int, channels: int, frames: int) -> Iterator[np.ndarray]:
    import av

    try:
        with open_container(file) as container:
            # Interleaved, since PyAV mishandles eight planes or more.
            resampler = av.AudioResampler("flt", frame_size=_FRAMES)
            for frame in _frames(container):
                for block in resampler.resample(frame):
                    frames -= block.samples
                    if frames < 0 or (block.rate, block.layout.nb_channels) != (rate, channels):
                        raise _not_audio("its sound is not as its header says")
                    samples = np.frombuffer(memoryview(block.planes[0]), np.float32, block.samples * channels)
                    yield samples.reshape(-1, channels)
    except (av.FFmpegError, IndexError, ValueError):
        raise _not_audio("its sound track is damaged, or of an unknown kind") from None


def _frames(container: "InputContainer") -> Iterator["AudioFrame | None"]:
    """Then None. Only the last packet may be damaged, as it is where a recorder lost its power."""
    import av

    damage = None
    for packet in container.demux(container.streams.audio[0]):
        if damage and packet.size:
            raise damage
        try:
            yield from packet.decode()
        except av.FFmpegError as error:
            damage = error
    yield None
