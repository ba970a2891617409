"""What a section listens to. It is the one door through which a file becomes a signal."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, BinaryIO, Self

from pydantic import Field, model_validator

from models.errors import Refusal
from models.sound.audio import Audio
from models.sound.records import formats
from models.sound.records.axes import LOWEST_RATE
from models.sound.signal import Signal
from models.sound.spatial.beam import beamformed, referenced
from models.sound.spatial.directions import direction_map, sources
from models.sound.spatial.geometry import MicrophoneArray
from models.sound.streams import Stream
from models.sound.transducer import Transducer

_USABLE = 7_500 / 16_000  # the share of a sample rate that every resampler passes unchanged
_ANALYSED = 1 / 2.56  # the share that a vibration analyser's filter passes


class Sensor(Transducer):
    channel: int | None = Field(None, description="The channel that it listens to; null for every live one")
    array: MicrophoneArray | None = None
    reference_channel: int | None = Field(None, description="A microphone that hears the hall, and is never judged")

    @model_validator(mode="after")
    def _listens_one_way(self) -> Self:
        if self.array and (self.channel or self.reference_channel):
            raise Refusal("An array uses all its microphones, so leave the channel and the reference channel empty.")
        if self.array and self.handheld:
            raise Refusal("An array listens in one direction, so it must be fixed. Leave out `handheld`, or the array.")
        if self.is_vibration and (self.array or self.reference_channel):
            raise Refusal("An array and a reference channel are for microphones. Leave them empty for vibration.")
        if self.channel and self.channel == self.reference_channel:
            raise Refusal("The reference channel hears the hall. Choose another channel for the machine.")
        return self

    @property
    def min_rate(self) -> int:
        return LOWEST_RATE if self.is_vibration else 4_000

    @property
    def min_seconds(self) -> float:
        return 0.1 if self.is_vibration else 1.0

    def band(self, rate: int) -> tuple[float, float]:
        """What it can hear at a sample rate, in Hz."""
        return (0.5, _ANALYSED * rate) if self.is_vibration else (50.0, _USABLE * rate)

    def read(self, file: BinaryIO) -> Signal:
        stream = formats.read(file, self)
        if stream.rate < self.min_rate:
            advice = "100 Hz or more; zones need 2,560" if self.is_vibration else "4,000 Hz or more; 16,000 is best"
            raise Refusal(f"The sample rate is {stream.rate:,} Hz. Record at {advice}.")
        return self.listen(stream)

    def listen(self, stream: Stream) -> Signal:
        """Each channel as it is, a beam, or each channel less the reference."""
        if array := self.array:
            if array.azimuth is None:  # until the healthy clips have given it
                array = array.aimed(sources(direction_map(stream, array), array)[0])
            heard, beam = beamformed(stream, array)
            return Signal(replace(heard, recorded_channels=stream.channels), None, self.min_seconds, beam)
        heard = referenced(stream, self.reference_channel) if self.reference_channel else stream
        return Signal(heard, self.channel, self.min_seconds)

    def with_options(self, options: Mapping[str, Any] | None) -> Self:
        """With one upload's `FileOptions`. A unit comes with its own scale."""
        return self.model_copy(update={"scale": None, **options} if "unit" in options else options) if options else self

    def aimed(self, azimuth: float) -> Self:
        return self.model_copy(update={"array": self.array and self.array.aimed(azimuth)})

    def audio(self, file: BinaryIO, channel: int | None = None) -> Audio:
        return self.read(file).audio(channel)


MICROPHONE = Sensor()
