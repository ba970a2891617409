"""What a sensor makes of a file, so that its settings can be put right before anything is stored."""

from typing import BinaryIO

import numpy as np
from pydantic import BaseModel, Field

from models.errors import Refusal
from models.sound.records import formats
from models.sound.sensor import Sensor
from models.sound.transducer import Unstated
from models.sound.vibration.indicators import Indicators, measure
from models.sound.vibration.zones import VelocityLimits, Zone

_ROWS = 5
_MOST_COLUMNS = 64


class ColumnPreview(BaseModel):
    number: int
    name: str
    unit: str | None
    first: list[float | None] = Field(description="Its first values")


class FilePreview(BaseModel):
    columns: list[ColumnPreview] = Field([], description="All that the file has; none for an audio file")
    problem: str | None = Field(None, description="Why an upload would be refused")
    needs: str | None = Field(None, description="The setting that would settle it: rate, columns, unit or scale")
    rate: int | None = None
    seconds: float | None = None
    indicators: list[Indicators] = []
    zone: Zone | None = None


def preview(file: BinaryIO, sensor: Sensor, rpm: float | None, limits: VelocityLimits | None) -> FilePreview:
    found = FilePreview()
    try:
        record = formats.record(file)
        for number, column in enumerate(record.columns[:_MOST_COLUMNS] if record else [], 1):
            first = [value if np.isfinite(value) else None for value in column.values[:_ROWS].tolist()]
            found.columns.append(ColumnPreview(number=number, name=column.name, unit=column.unit, first=first))
        signal = sensor.read(file)
        found.rate, found.seconds = signal.rate, signal.stream.seconds
        if measured := measure(signal, rpm, limits):
            found.indicators, found.zone = measured.indicators, measured.zone
    except Unstated as question:
        found.problem, found.needs = question.doubt, question.option
    except Refusal as refusal:
        found.problem = str(refusal)
    return found
