"""A clip's file, written as the sound arrives, so that a long clip takes no more memory than a short one."""

import struct
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

import av

from gateway.files import riff
from gateway.listening.pcm import PcmFormat

_FLAC_CHANNELS = 8
_FLAC_BITS = 24  # libsndfile reads no more
_INTEGER, _FLOAT = 1, 3  # WAV's format tags


class ClipFile(ABC):
    suffix: str

    def __init__(self, path: Path, pcm: PcmFormat) -> None:
        self.path, self.pcm, self.frames = path, pcm, 0
        self._file = path.open("wb")

    @property
    def seconds(self) -> float:
        return self.frames / self.pcm.rate

    def write(self, data: bytes) -> None:
        frames = len(data) // (self.pcm.channels * self.pcm.width)
        self._write(data, frames)
        self.frames += frames

    @abstractmethod
    def _write(self, data: bytes, frames: int) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def discard(self) -> None:
        with suppress(OSError, ValueError, av.FFmpegError):
            self.close()
        with suppress(OSError):
            self.path.unlink()


def create(path: Path, pcm: PcmFormat, bits: int) -> ClipFile:
    """FLAC, unless that would lose a channel, one of the `bits` that are in use, or the calibration."""
    fits = pcm.channels <= _FLAC_CHANNELS and bits <= _FLAC_BITS and not pcm.calibration
    return _Flac(path, pcm) if fits else _Wav(path, pcm, bits)


class _Flac(ClipFile):
    suffix = ".flac"

    def __init__(self, path: Path, pcm: PcmFormat) -> None:
        super().__init__(path, pcm)
        self._format, self._layout = f"s{8 * pcm.width}", av.AudioLayout(f"{pcm.channels}c")
        self._container = av.open(self._file, "w", "flac")
        self._track = self._container.add_stream("flac", rate=pcm.rate, layout=self._layout, format=self._format)

    def _write(self, data: bytes, frames: int) -> None:
        frame = av.AudioFrame(self._format, self._layout, frames)
        memoryview(frame.planes[0])[: len(data)] = data
        frame.rate, frame.pts = self.pcm.rate, self.frames
        self._container.mux(self._track.encode(frame))

    def close(self) -> None:
        with self._file, self._container:
            self._container.mux(self._track.encode(None))


class _Wav(ClipFile):
    suffix = ".wav"

    def __init__(self, path: Path, pcm: PcmFormat, bits: int) -> None:
        super().__init__(path, pcm)
        self._bits, self._frame = bits, pcm.channels * bits // 8
        tag = _FLOAT if pcm.is_float else _INTEGER
        layout = struct.pack("<HHIIHH", tag, pcm.channels, pcm.rate, pcm.rate * self._frame, self._frame, bits)
        self._chunks = riff.chunk(b"fmt ", layout) + pcm.calibration
        self._file.write(riff.wav_header(self._chunks, 0))

    def _write(self, data: bytes, frames: int) -> None:
        samples = bytearray(data)
        if self._bits < 8 * self.pcm.width:
            del samples[:: self.pcm.width]  # the empty low byte
        self._file.write(samples)

    def close(self) -> None:
        size = self.frames * self._frame
        with self._file:
            self._file.write(bytes(size % 2))
            self._file.seek(0)
            self._file.write(riff.wav_header(self._chunks, size))
