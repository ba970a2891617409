"""Which of a record's columns are its axes, and at what rate. Where the file leaves it open, the user is asked."""

import re

import numpy as np

from models.errors import Refusal
from models.sound import units
from models.sound.records import timing
from models.sound.records.record import FEWEST_VALUES, Column, Record
from models.sound.streams import MAX_LIVE_CHANNELS
from models.sound.transducer import Transducer, Unstated

LOWEST_RATE = 90  # Hz: a logger that is set to 100 may run 7% slow

_TIME = re.compile(r"t|(date[ _]?)?time[ _]?(stamp)?|zeit(stempel)?|temps|tiempo|tempo", re.IGNORECASE)
_FREQUENCY = re.compile(r"(f|freq\w*|hz|orders?|cpm)(\W.*)?", re.IGNORECASE)
_AXIS = re.compile(r"(^|[\W_])a?[xyz]($|[\W_])|acc|vib|vel|hori|vert|axial|radial", re.IGNORECASE)
_NO_AXIS = re.compile(
    r"(^|[\W_])(temp|rpm|speed|tach|gyr|mag|abs|total|resultant|batt|label|class|status|index|id$)", re.IGNORECASE
)


def clock(record: Record) -> Column | None:
    """The column of time stamps or sample numbers: the one that is named so, or else a first one that counts up."""
    filled = [column for column in record.columns if len(column.values) >= FEWEST_VALUES]
    named = [c for c in filled if _is_time(c)]
    rising = [c for c in (*named, *filled[: len(filled) > 1]) if timing.rises(c.values) or timing.rises(-c.values)]
    for column in filled:
        if (
            (column.quantity == "frequency" or _FREQUENCY.fullmatch(column.name))
            and not named
            and timing.rises(column.values)
        ):
            raise Refusal(_spectrum(f"its column {column.heading or column.name!r} holds frequencies"))
    return next(iter(rising + [column for column in named if column.name.lower() != "t"]), None)


def chosen(record: Record, time: Column | None, transducer: Transducer) -> list[Column]:
    if transducer.columns:
        axes = [_find(record, wanted.strip()) for wanted in transducer.columns.split(",")]
        axes = [axis for axis in axes if axis is not time]
    else:
        axes = _obvious(record, time, transducer.quantity)
    if not 0 < len(axes) <= MAX_LIVE_CHANNELS:
        raise _ask(
            record, f"The file has {len(axes) or 'no'} columns of samples, and 1 to {MAX_LIVE_CHANNELS} are read"
        )
    for column in (*axes, *([time] if time else [])):
        _check(record, column)
    if len({(len(axis.values), np.round(axis.rate or 0)) for axis in axes}) > 1:
        raise _ask(record, "The columns differ in length or rate")
    if all(_is_one_sided(axis.values) for axis in axes):
        raise Refusal(_spectrum("its numbers are mostly near zero, and never below it"))
    return axes


def rate(record: Record, time: Column | None, axis: Column, given: float | None) -> float:
    """The file's own comes first. A time with no unit is in seconds only where that gives a usable rate."""
    step = timing.period(time.values) if time and len(time.values) == len(axis.values) else None
    unit = units.named(time.unit) if time and time.quantity == "time" else None
    timed = 1 / (step * (unit.size if unit else 1)) if step else 0
    if found := axis.rate or (timed if unit or timed >= LOWEST_RATE else 0) or record.rate or given:
        return found
    why = f"Its times go in steps of {step:.4g}, with no unit" if step else "It has no column of times that tells it"
    raise Unstated(f"The file does not say its sample rate. {why}.", "rate")


def label(record: Record, column: Column) -> str:
    return column.name or f"column {next(n for n, other in enumerate(record.columns, 1) if other is column)}"


def _obvious(record: Record, time: Column | None, quantity: units.Quantity | None) -> list[Column]:
    for column in record.columns:
        if not len(column.values) and (
            column.name.lower() in ("x", "y", "z") or (quantity and column.quantity == quantity)
        ):
            raise _ask(record, f"There are no plain numbers in {label(record, column)}")
    filled = [c for c in record.columns if len(c.values) >= FEWEST_VALUES and c is not time and not _is_time(c)]
    axes = [column for column in filled if not column.flaw or _AXIS.search(column.name) or not column.unit] or filled
    for is_likelier in (
        lambda column: quantity and column.quantity == quantity,
        lambda column: not _NO_AXIS.search(column.name),
        lambda column: column.quantity or not column.unit,
        lambda column: not timing.rises(column.values),
    ):
        axes = list(filter(is_likelier, axes)) or axes
    named = [column for column in axes if _AXIS.search(column.name) or column.unit or column.flaw]
    if len(axes) > 1 and (0 < len(named) < len(axes) or (not named and not all(_swings(c.values) for c in axes))):
        raise _ask(record, "It is not plain which of the file's columns hold the vibration")
    return axes


def _is_time(column: Column) -> bool:
    return bool(_TIME.fullmatch(column.name)) or column.quantity == "time"


def _swings(values: np.ndarray) -> bool:
    """Unlike a clock's hour or a set speed."""
    return int(np.count_nonzero(np.diff(values))) > len(values) / 20


def _find(record: Record, wanted: str) -> Column:
    """By its name, its number, or a part of its name that no other has."""
    key = wanted.casefold()
    exact = [column for column in record.columns if key in (column.name.casefold(), column.heading.casefold())]
    if wanted.isdecimal() and len(wanted) < 6:
        exact = record.columns[int(wanted) - 1 : int(wanted)]
    words = [c for c in record.columns if re.search(rf"(^|[\W_]){re.escape(key)}($|[\W_])", c.name.casefold())]
    if wanted and len(found := exact or words) == 1:
        return found[0]
    raise _ask(record, f"The file has {'several columns' if wanted and found else 'no column'} {wanted!r}")


def _check(record: Record, column: Column) -> None:
    if column.flaw:
        raise Refusal(f"{column.flaw}. Send the time waveform, with every sample, or choose other `columns`.")
    if not len(column.values):
        raise _ask(record, f"There are no numbers in {label(record, column)}")
    if not (finite := np.isfinite(column.values)).all():
        where = f"sample {finite.argmin() + 1:,} of {label(record, column)}"
        raise Refusal(f"Samples are lost: {where} is no number. Send a record without gaps.")


def _is_one_sided(values: np.ndarray) -> bool:
    """A waveform swings both ways about its middle, whatever its offset."""
    return bool(values.min() >= 0 and (values < 0.15 * values.max()).mean() > 0.5)


def _spectrum(sign: str) -> str:
    return f"This is a spectrum, and no waveform: {sign}. Export the time waveform."


def _ask(record: Record, doubt: str) -> Unstated:
    names = (f"{number} ({c.name[:40]})" if c.name else str(number) for number, c in enumerate(record.columns[:20], 1))
    return Unstated(f"{doubt}. It has the columns {', '.join(names) or 'none'}.", "columns")
