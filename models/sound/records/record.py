"""What every format is read into."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from models.errors import TooLarge
from models.sound import units

MAX_VALUES = 1 << 24  # in one file, which is read whole
FEWEST_VALUES = 5  # in a column; fewer are settings

_BRACKETED = re.compile(r"(.*?)\s*[(\[{]([^()\[\]{}]+)[)\]}]")
_SUFFIXES = re.compile(r"(?:\s+in\s+|\s*[/,]\s*|[_ ])(?=(.+))")
_UNIT_SIGNS = re.compile(r"[/°%²^]|^(rpm|deg|[uμµ]T|N|Nm|bar|A|K|C)$")


@dataclass(frozen=True)
class Column:
    name: str
    values: np.ndarray  # (frames,), with NaN for a cell that is no number; empty for a column of text
    unit: str | None = None  # as the file spells it
    rate: float | None = None
    flaw: str | None = None  # why it cannot be read; that matters only if it is chosen
    heading: str = ""  # with its unit

    @classmethod
    def headed(cls, heading: str, values: np.ndarray, flaw: str | None = None) -> "Column":
        name, unit = _split(unicodedata.normalize("NFKC", heading))
        return cls(name, values, unit, None, flaw, heading)

    @property
    def quantity(self) -> units.Quantity | None:
        return unit.quantity if (unit := units.named(self.unit)) else None


@dataclass(frozen=True)
class Record:
    columns: list[Column]  # in the file's order, so that they can be chosen by number
    rate: float | None = None  # where the file states one for all
    unit: str | None = None  # likewise


def check_size(values: float) -> None:
    if values > MAX_VALUES:
        raise TooLarge(f"The file holds more than {MAX_VALUES:,} numbers. Cut it into shorter records.")


def _split(heading: str) -> tuple[str, str | None]:
    """`x (m/s^2)`, `x [g]`, `x in g` and `x_g` all have a name and a unit; `x (drive end)` has only a name."""
    if (found := _BRACKETED.fullmatch(heading)) and (units.named(found[2]) or _UNIT_SIGNS.search(found[2])):
        return found[1], found[2]
    for found in _SUFFIXES.finditer(heading):
        if units.named(found[1]):
            return heading[: found.start()], found[1]
    return heading, None
