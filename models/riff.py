"""Repairs for WAV headers that libsndfile would misread without complaint."""

import io
import struct
from typing import BinaryIO

_HEADER_BYTES = 1 << 20  # metadata ahead of the samples never comes near this


class Patched(io.RawIOBase):
    """A file with a few bytes replaced as it is read; the original stays as it is."""

    def __init__(self, file: BinaryIO, patches: dict[int, bytes]) -> None:
        self._file, self._patches = file, patches

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        start = self._file.tell()
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        for offset, patch in self._patches.items():
            first, last = max(offset, start), min(offset + len(patch), start + len(data))
            if first < last:
                buffer[first - start : last - start] = patch[first - offset : last - offset]
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()


def repaired(file: BinaryIO) -> BinaryIO | Patched:
    """The file, with the data size filled in if its recorder stopped before writing it."""
    file.seek(0)
    is_wav = file.read(12)[::8] == b"RW"
    offset = 12
    while is_wav and offset < _HEADER_BYTES and len(header := file.read(8)) == 8:
        name, size = struct.unpack("<4sI", header)
        if name == b"data":
            if size == 0:
                file.seek(0)
                return Patched(file, {offset + 4: b"\xff\xff\xff\xff"})
            break
        offset = file.seek(offset + 8 + size + size % 2)
    file.seek(0)
    return file
