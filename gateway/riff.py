"""Repairs for WAV headers that libsndfile would misread without complaint."""

import io
import re
import struct
from dataclasses import dataclass, field
from typing import BinaryIO

_HEADER_BYTES = 1 << 20  # metadata ahead of the samples never comes near this
_PLACEHOLDER = 0x7F00_0000  # programs that write to a pipe put sizes from here up
_NEARLY_WHOLE = 0.98  # some count their own header into the size
# Where other containers state their whole size: RF64, Wave64, big-endian WAV and AIFF.
_WHOLE_SIZE = {b"RF64": ("<Q", 20), b"riff": ("<Q", 16), b"RIFX": (">I", 4), b"FORM": (">I", 4)}
_EXTENSIBLE = 0xFFFE
_PADDED = ((1, 24), (_EXTENSIBLE, 24))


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


@dataclass(frozen=True)
class Header:
    """What a WAV header says that libsndfile gets wrong or keeps to itself."""

    patches: dict[int, bytes] = field(default_factory=dict)  # that make it read right
    unfinished: bool = False  # its recorder never filled in the size
    cut_off: bool = False  # it promises samples that the file lacks
    padded: bool = False  # 24-bit samples in 32 bits, at either end

    @classmethod
    def of(cls, file: BinaryIO) -> "Header":
        end = file.seek(0, io.SEEK_END)
        file.seek(0)
        is_wav = re.fullmatch(rb"RIFF....WAVE", (start := file.read(28))[:12], re.DOTALL)
        if len(start) == 28 and (whole := _WHOLE_SIZE.get(start[:4])):
            (size,) = struct.unpack_from(whole[0], start, whole[1])
            return cls(unfinished=size == 0, cut_off=end < _NEARLY_WHOLE * size and size < _PLACEHOLDER)
        file.seek(12)
        offset, patches, padded = 12, {}, False
        while is_wav and offset < _HEADER_BYTES and len(start := file.read(28)) >= 8:
            name, size = struct.unpack_from("<4sI", start)
            if name == b"fmt " and len(start) == 28:
                tag, channels, _, _, frame, bits, _, valid = struct.unpack_from("<HHIIHHHH", start, 8)
                if padded := frame == 4 * channels and (tag, valid if tag == _EXTENSIBLE else bits) in _PADDED:
                    patches[offset + 22] = struct.pack("<H", 32)
            elif name == b"data":
                if size == 0:
                    patches[offset + 4] = b"\xff\xff\xff\xff"
                unfinished = not 0 < size < _PLACEHOLDER
                return cls(patches, unfinished, not unfinished and end - offset < _NEARLY_WHOLE * size, padded)
            offset = file.seek(offset + 8 + size + size % 2)
        return cls()

    def repaired(self, file: BinaryIO) -> BinaryIO | Patched:
        file.seek(0)
        return Patched(file, self.patches) if self.patches else file
