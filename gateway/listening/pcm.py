"""PCM audio from a source. The gateway has no NumPy, so samples are bytes."""

from array import array
from typing import NamedTuple

from gateway.errors import Refusal


class SourceError(Refusal):
    """A source gives no audio. It may recover."""


class PcmFormat(NamedTuple):
    rate: int
    channels: int
    width: int  # bytes in a sample: 2 or 4


class Block(NamedTuple):
    pcm: PcmFormat
    data: bytes  # signed integers, interleaved
    after_gap: bool = False  # sound was lost just before it

    @property
    def frames(self) -> int:
        return len(self.data) // (self.pcm.channels * self.pcm.width)

    def samples(self, channel: int) -> "array[int]":
        if channel > self.pcm.channels:
            raise SourceError(f"The source has no channel {channel}, only {self.pcm.channels}.")
        return array("h" if self.pcm.width == 2 else "i", self.data)[channel - 1 :: self.pcm.channels]

    def only(self, channel: int) -> "Block":
        return Block(self.pcm._replace(channels=1), self.samples(channel).tobytes(), self.after_gap)

    def part(self, first: int, last: int) -> bytes:
        size = self.pcm.channels * self.pcm.width
        return self.data[first * size : last * size]
