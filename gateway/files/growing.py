"""Files that a recorder adds to. A part of a WAV file or of a table can be sent as a file of its own."""

import hashlib
import io
import re
import struct
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from gateway.files import riff
from gateway.files.layouts import TABLE_SUFFIXES

_MIN_SECONDS = 1.0  # that the server can judge
_MAX_SECONDS = 600.0
_MAX_BYTES = 32_000_000
_PROBE = 1 << 14  # bytes that hold a table's headings, or any one row
_FIRST_ROW = re.compile(rb"""(?m)^(?:\xef\xbb\xbf)?[ \t"']*[-+]?[.,]?\d""")


@dataclass(frozen=True)
class Body:
    """A file's samples or rows, which stay as they are while it grows. Offsets count from their start."""

    file: BinaryIO
    start: int
    length: int

    def digest(self, length: int) -> str:
        """Of the first bytes."""
        digest = hashlib.sha256()
        for offset in range(0, length, 1 << 20):
            digest.update(self._read(offset, min(length, offset + (1 << 20))))
        return digest.hexdigest()

    def seconds(self, length: int) -> float:
        """0 where that is not known."""
        return 0.0

    def _read(self, first: int, last: int) -> bytes:
        self.file.seek(self.start + first)
        return self.file.read(last - first)


class Divisible(Body, ABC):
    @abstractmethod
    def part(self, first: int, is_complete: bool) -> tuple[bytes, int]:
        """A file of what follows the offset, or of as much as one upload should hold; and the offset of its end."""


@dataclass(frozen=True)
class _Samples(Divisible):
    chunks: bytes
    frame: int  # bytes
    second: int  # likewise

    def part(self, first: int, is_complete: bool) -> tuple[bytes, int]:
        last = min(self.length, first + _MAX_BYTES, first + round(_MAX_SECONDS * self.second))
        last -= last % self.frame
        first = max(0, min(first, last - round(_MIN_SECONDS * self.second)))
        samples = self._read(first - first % self.frame, last)
        return riff.wav_header(self.chunks, len(samples)) + samples + bytes(len(samples) % 2), last

    def seconds(self, length: int) -> float:
        return length / self.second


class _Rows(Divisible):
    def part(self, first: int, is_complete: bool) -> tuple[bytes, int]:
        before = self._read(max(0, first - _PROBE), first)
        first -= len(before) - before.rfind(b"\n") - 1  # back to the start of a row that was not finished
        rows = self._read(first, min(self.length, first + _MAX_BYTES))
        if not is_complete or first + len(rows) < self.length:
            rows = rows[: rows.rfind(b"\n") + 1] or rows
        return self._read(-self.start, 0) + rows, first + len(rows)


def body_of(path: Path, file: BinaryIO, header: riff.Header) -> Body:
    end = file.seek(0, io.SEEK_END)
    if path.suffix.lower() in TABLE_SUFFIXES:
        file.seek(0)
        if b"\0" not in (head := file.read(_PROBE)) and (row := _FIRST_ROW.search(head)):  # UTF-16 has the zeros
            return _Rows(file, row.start(), end - row.start())
    length = end - header.start if header.unfinished else min(end - header.start, header.size or end)
    file.seek(0)
    if file.read(4) != b"RIFX" and header.start and len(layout := riff.copied(file, b"fmt ")) >= 24:
        second, frame = struct.unpack_from("<IH", layout, 16)
        if second and frame:
            chunks = layout + riff.copied(file, riff.CALIBRATION)
            return _Samples(file, header.start, length - length % frame, chunks, frame, second)
    return Body(file, header.start, length)
