"""From a file of any format to a stream in its sensor's unit."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import numpy as np

from gateway.files import riff
from models.errors import NotAudio, Refusal
from models.sound import streams, units
from models.sound.records import axes, csv_file, isolated, mat_file, tdms_file, uff_file
from models.sound.records.record import Column, Record
from models.sound.streams import MAX_LIVE_CHANNELS, Stream
from models.sound.transducer import Transducer, Unstated

Reader = Callable[[BinaryIO], Record]

_FORMATS: tuple[tuple[str, re.Pattern[bytes], Reader], ...] = (
    ("MAT", re.compile(rb"MATLAB \d\.\d MAT-file"), partial(isolated.read, mat_file.read)),
    ("TDMS", re.compile(rb"TDSm"), tdms_file.read),
    ("UFF", re.compile(rb"\s*?    -1 *\r?\n {2,4}\d{2,4}[b\s]"), uff_file.read),
    ("text", re.compile(rb"(?:\xff\xfe|\xfe\xff)(?:.\0|\0.){4}|[^\0-\x08\x0e-\x19]+\Z", re.DOTALL), csv_file.read),
)
_HEAD = 512  # bytes
_CALIBRATION = re.compile(rb"\s[01]\d{6}(\d{5})(\d{5})\d{6}")  # version, serial number, two sensitivities, date
_FULL_SCALE = 2**23  # counts


def is_record(file: BinaryIO) -> bool:
    return _format(file) is not None


def _format(file: BinaryIO) -> tuple[str, Reader] | None:
    file.seek(0)
    head = file.read(_HEAD)
    return next(((name, reader) for name, start, reader in _FORMATS if start.match(head)), None)


def record(file: BinaryIO) -> Record | None:
    """None for what may be audio."""
    if not (found := _format(file)):
        return None
    try:
        return found[1](file)
    except (Refusal, ImportError):
        raise
    except Exception as error:  # each library has errors of its own, and pyuff raises the bare class
        raise NotAudio(
            f"This {found[0]} file is damaged, or of a kind that cannot be read. Export it again."
        ) from error


def read(file: BinaryIO, transducer: Transducer) -> Stream:
    if found := record(file):
        return stream_of(found, transducer)
    stream = streams.read(file)
    return _calibrated(stream, file, transducer) if transducer.is_vibration else stream


def stream_of(record: Record, transducer: Transducer) -> Stream:
    chosen = axes.chosen(record, time := axes.clock(record), transducer)
    factors = [_factor(axis.unit or record.unit, transducer, axis) for axis in chosen]
    rate = axes.rate(record, time, chosen[0], transducer.rate)
    if not 1 <= rate <= streams.MAX_RATE:
        raise Refusal(f"The file gives a sample rate of {rate:,.6g} Hz. Check its times and their unit.")
    # An offset goes before the numbers are narrowed, since it would take their precision.
    with np.errstate(over="ignore", invalid="ignore"):
        rows = [(axis.values - axis.values.mean()) * factor for axis, factor in zip(chosen, factors, strict=True)]
        stream = streams.checked(Stream.of(np.array(rows, np.float32).T, round(rate)))
    return replace(stream, names=tuple(axes.label(record, axis) for axis in chosen), unit=transducer.own_unit)


def _calibrated(stream: Stream, file: BinaryIO, transducer: Transducer) -> Stream:
    """An audio file's numbers are shares of its full scale, unless it has a Digiducer's calibration."""
    numbers = [str(number) for number in range(1, stream.channels + 1)]
    names = [name.strip() for name in transducer.columns.split(",")] if transducer.columns else numbers
    if not {*names} <= {*numbers} or len(names) > MAX_LIVE_CHANNELS:
        raise Unstated(
            f"The file has the channels 1 to {stream.channels}, and up to {MAX_LIVE_CHANNELS} are read.", "columns"
        )
    picked = [int(name) - 1 for name in names]
    calibration = next((file.read(64) for chunk in riff.chunks(file) if chunk.name == riff.CALIBRATION), None)
    found = _CALIBRATION.search(calibration or b"")
    if found and stream.channels <= 2 and all(counts := [int(sensitivity) for sensitivity in found.groups()]):
        gains = [_factor("m/s²", transducer) * _FULL_SCALE / counts[index] for index in picked]
    else:
        gains = [_factor(None if calibration is None else "counts", transducer)] * len(picked)
    return replace(
        stream,
        channels=len(picked),
        blocks=lambda: (block[:, picked] for block in stream.blocks()),
        names=tuple(f"channel {name}" for name in names),
        unit=transducer.own_unit,
        gains=tuple(gains),
    )


def _factor(stated: str | None, transducer: Transducer, axis: Column | None = None) -> float:
    """From a file's numbers to g or mm/s."""
    own, given = units.named(stated), units.named(transducer.unit)
    if not transducer.is_vibration:
        if transducer.scale or (own and own.quantity == "pressure"):
            return transducer.scale or 1.0
        raise NotAudio(
            "This is not audio, and the section has a microphone. For vibration, set the `kind` of its `sensor`."
        )
    if own and own.quantity == transducer.quantity:
        return own.size
    if own and own.quantity not in ("voltage", "counts"):
        raise Refusal(
            f"The file holds {own.quantity}, in {own.name}, and the section's sensor measures {transducer.quantity}. "
            "Choose other `columns`, or change the sensor's `kind`."
        )
    if stated and not transducer.scale:
        raise Unstated(
            f"The scaling is unknown: the numbers are in {stated[:20]}, and not {transducer.own_unit}.", "scale"
        )
    if not given:
        raise Unstated(f"The file does not give its numbers in a unit of {transducer.quantity}.", "unit")
    if given.quantity != transducer.quantity:
        raise Refusal(f"{given.name} is no unit of {transducer.quantity}, which the section's sensor measures.")
    # Whole milli-g are usual. Whole g or mm/s are far too coarse to be meant.
    if (
        axis
        and not transducer.scale
        and given.size > 0.1
        and np.ptp(axis.values)
        and not (axis.values[:1_000] % 1).any()
    ):
        raise Unstated("The scaling is unknown: the numbers are whole, as a converter's counts are.", "scale")
    return given.size * (transducer.scale or 1.0)
