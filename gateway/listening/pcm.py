"""PCM audio from a source. The gateway has no NumPy, so samples are bytes."""

from array import array
from typing import Any, NamedTuple

from gateway.errors import Refusal


class SourceError(Refusal):
    """A source gives no audio. It may recover."""


class Record(NamedTuple):
    """A whole vibration record, which is passed on unread."""

    data: bytes


class PcmFormat(NamedTuple):
    rate: int
    channels: int
    width: int  # bytes in a sample: 2 or 4
    is_float: bool = False
    calibration: bytes = b""  # a WAV file's chunk, which says what the samples measure

    @property
    def full_scale(self) -> int:
        return 1 if self.is_float else 1 << 8 * self.width - 1


class Block(NamedTuple):
    pcm: PcmFormat
    data: bytes  # interleaved
    after_gap: bool = False  # sound was lost just before it

    @property
    def frames(self) -> int:
        return len(self.data) // (self.pcm.channels * self.pcm.width)

    @property
    def bits(self) -> int:
        """How many of a sample's bits are in use. Cards and decoders hand 24 over in 32."""
        if self.pcm.width == 4 and not self.pcm.is_float and not self.data[::4].strip(b"\0"):
            return 24
        return 8 * self.pcm.width

    def samples(self, channel: int) -> "array[Any]":
        if channel > self.pcm.channels:
            raise SourceError(f"The source has no channel {channel}, only {self.pcm.channels}.")
        kind = "f" if self.pcm.is_float else "h" if self.pcm.width == 2 else "i"
        return array(kind, self.data)[channel - 1 :: self.pcm.channels]

    def only(self, channel: int) -> "Block":
        """A calibration would no longer fit."""
        return Block(self.pcm._replace(channels=1, calibration=b""), self.samples(channel).tobytes(), self.after_gap)

    def part(self, first: int, last: int) -> bytes:
        size = self.pcm.channels * self.pcm.width
        return self.data[first * size : last * size]
