"""The chunks of WAV and AIFF files, and repairs for headers that libsndfile would misread without complaint."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import BinaryIO, NamedTuple

CALIBRATION = b"CAL1"  # the chunk in which a Digiducer's software keeps the sensor's sensitivity

_MAX_CHUNKS = 1_000  # real files have a dozen
_PLACEHOLDER = 0x7F00_0000  # programs that write to a pipe put sizes from here up
_NEARLY_WHOLE = 0.98  # some count their own header into the size
_EXTENSIBLE = 0xFFFE
_PADDED = ((1, 24), (_EXTENSIBLE, 24))
_PROBE = 4_096  # bytes


class _Layout(NamedTuple):
    size: struct.Struct
    name: int = 4  # bytes
    align: int = 2
    overhead: int = 0  # the bytes of a chunk's own header that its size counts

    @property
    def head(self) -> int:
        return self.name + self.size.size


_LITTLE, _BIG, _LONG = struct.Struct("<I"), struct.Struct(">I"), struct.Struct("<Q")
_LAYOUTS = {
    **dict.fromkeys((b"RIFF", b"RF64"), _Layout(_LITTLE)),
    **dict.fromkeys((b"RIFX", b"FORM"), _Layout(_BIG)),
    b"riff": _Layout(_LONG, 16, 8, 24),  # Wave64
}


class Chunk(NamedTuple):
    name: bytes
    start: int  # of its content
    size: int


def chunks(file: BinaryIO) -> Iterator[Chunk]:
    """None, in a file of another kind. While one is looked at, the file stands at its content."""
    return islice(_chunks(file, layout), _MAX_CHUNKS) if (layout := _layout(file)) else iter(())


def copied(file: BinaryIO, name: bytes) -> bytes:
    """The first small chunk of that name, as it would stand in another WAV file. Empty if there is none."""
    return next((chunk(name, file.read(c.size)) for c in chunks(file) if c.name == name and c.size < _PROBE), b"")


def chunk(name: bytes, content: bytes) -> bytes:
    return name + _LITTLE.pack(len(content)) + content + bytes(len(content) % 2)


def wav_header(other_chunks: bytes, size: int) -> bytes:
    """All that stands before `size` bytes of samples."""
    body = b"WAVE" + other_chunks + b"data" + _LITTLE.pack(size)
    return b"RIFF" + _LITTLE.pack(len(body) + size + size % 2) + body


def _layout(file: BinaryIO) -> _Layout | None:
    file.seek(0)
    return _LAYOUTS.get(file.read(4))


def _chunks(file: BinaryIO, layout: _Layout) -> Iterator[Chunk]:
    end, offset, long_size = file.seek(0, io.SEEK_END), layout.head + layout.name, None
    while offset + layout.head <= end:
        file.seek(offset)
        head = file.read(layout.head + 16)
        name, size = head[:4], max(0, layout.size.unpack_from(head, layout.name)[0] - layout.overhead)
        if name == b"ds64" and len(head) == 24:  # where RF64 keeps the size of its data
            (long_size,) = _LONG.unpack_from(head, 16)
        elif name == b"data" and long_size is not None:
            size = long_size
        yield Chunk(name, file.seek(offset + layout.head), size)
        offset += layout.head + size + -size % layout.align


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
        with suppress(OSError, OverflowError, ValueError):  # a damaged file points anywhere, and C cannot catch
            return self._file.seek(offset, whence)
        return -1

    def seekable(self) -> bool:
        return True

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._file.tell()


@dataclass(frozen=True)
class Header:
    """What a header says that libsndfile misreads or does not expose."""

    patches: dict[int, bytes] = field(default_factory=dict)  # that make it read right
    unfinished: bool = False  # its recorder never filled in the size, or wrote on after it last did
    cut_off: bool = False  # it declares samples that the file lacks
    padded: bool = False  # 24-bit samples in 32 bits, at either end
    start: int = 0  # of the samples
    size: int = 0  # of the samples, as it is declared

    @classmethod
    def of(cls, file: BinaryIO) -> "Header":
        if not (layout := _layout(file)):
            return cls()
        end, patches, padded, ds64 = file.seek(0, io.SEEK_END), {}, False, None
        for name, start, size in chunks(file):
            if name == b"ds64":
                ds64 = start
            elif name == b"fmt " and layout.size is not _BIG and len(content := file.read(20)) == 20:
                tag, channels, _, _, frame, bits, _, valid = struct.unpack("<HHIIHHHH", content)
                if padded := frame == 4 * channels and (tag, valid if tag == _EXTENSIBLE else bits) in _PADDED:
                    patches[start + 14] = struct.pack("<H", 32)
            elif name in (b"data", b"SSND"):
                held = end - start
                stale = size < _NEARLY_WHOLE * held and _sound_follows(file, layout, start + size, end)
                if size and not stale and (size < _PLACEHOLDER or size <= held):
                    return cls(patches, False, held < _NEARLY_WHOLE * size, padded, start, size)
                if ds64:
                    patches[ds64] = _LONG.pack(end - 8) + _LONG.pack(held)
                elif end < 1 << 8 * layout.size.size:
                    patches[layout.name] = layout.size.pack(end - layout.head + layout.overhead)
                    patches[start - layout.size.size] = layout.size.pack(held + layout.overhead)
                return cls(patches, True, False, padded, start, size)
        return cls()

    def repaired(self, file: BinaryIO) -> BinaryIO | Patched:
        plain = self.start and not self.patches and _layout(file) is _LAYOUTS[b"RIFF"]
        file.seek(0)
        return file if plain else Patched(file, self.patches)


def _sound_follows(file: BinaryIO, layout: _Layout, offset: int, end: int) -> bool:
    """Whether more samples come after those that the header declares, and not a chunk, a tag or reserved space."""
    file.seek(offset)
    tail = file.read(_PROBE)
    for head in (tail, tail[-offset % layout.align :]):  # not every writer pads a chunk
        if len(head) < layout.head or re.match(rb"ID3[\2-\4]\0|TAG[ -~\0]{8}|APETAGEX", head):
            return False
        if re.match(rb"[ -~]{4}", head) and layout.size.unpack_from(head, layout.name)[0] <= end - offset:
            return False
    file.seek(max(offset, end - _PROBE))
    return any(tail) or any(file.read())
