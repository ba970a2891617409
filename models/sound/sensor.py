"""What a section listens to. It is the one door through which a file becomes a signal."""

from typing import BinaryIO

from pydantic import BaseModel, ConfigDict, Field

from models.errors import Refusal
from models.sound import streams
from models.sound.audio import Audio
from models.sound.signal import Signal

_USABLE = 7_500 / 16_000  # the share of a sample rate that every resampler passes unchanged


class Sensor(BaseModel):
    model_config = ConfigDict(frozen=True)

    channel: int | None = Field(None, description="The channel that it listens to; null for every live one")

    @property
    def min_rate(self) -> int:
        return 4_000

    @property
    def min_seconds(self) -> float:
        return 1.0

    def band(self, rate: int) -> tuple[float, float]:
        """What it can hear at a sample rate, in Hz."""
        return 50.0, _USABLE * rate

    def read(self, file: BinaryIO) -> Signal:
        stream = streams.read(file)
        if stream.rate < self.min_rate:
            raise Refusal(
                f"The sample rate is {stream.rate:,} Hz. Record at {self.min_rate:,} Hz or more; 16,000 is best."
            )
        return Signal(stream, self.channel, self.min_seconds)

    def audio(self, file: BinaryIO, channel: int | None = None) -> Audio:
        return self.read(file).audio(channel)


MICROPHONE = Sensor()
