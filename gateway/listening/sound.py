"""Sound on its way from a source. The gateway has no NumPy, so samples are bytes."""

from array import array
from typing import NamedTuple

from gateway.errors import Refusal


class Lost(Refusal):
    """A source gives no sound, for now."""


class Form(NamedTuple):
    rate: int
    channels: int
    width: int  # bytes in a sample: 2 or 4


class Block(NamedTuple):
    form: Form
    data: bytes  # signed integers, interleaved
    after_gap: bool = False  # sound was lost just before it

    @property
    def frames(self) -> int:
        return len(self.data) // (self.form.channels * self.form.width)

    def samples(self, channel: int) -> "array[int]":
        if channel > self.form.channels:
            raise Lost(f"The source has no channel {channel}, only {self.form.channels}.")
        return array("h" if self.form.width == 2 else "i", self.data)[channel - 1 :: self.form.channels]

    def only(self, channel: int) -> "Block":
        return Block(self.form._replace(channels=1), self.samples(channel).tobytes(), self.after_gap)

    def part(self, first: int, last: int) -> bytes:
        size = self.form.channels * self.form.width
        return self.data[first * size : last * size]
