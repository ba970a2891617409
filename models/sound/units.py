"""Units, as files and people spell them."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

Quantity = Literal["acceleration", "velocity", "displacement", "voltage", "counts", "pressure", "time", "frequency"]

GRAVITY = 9_806.65  # mm/s² in a g
INCH = 25.4  # mm


@dataclass(frozen=True)
class Unit:
    name: str
    quantity: Quantity
    size: float  # in its quantity's first unit
    spellings: str = ""  # besides its name, as `_plain` leaves them


_UNITS = (
    Unit("g", "acceleration", 1, "gs g's gn"),
    Unit("mg", "acceleration", 1e-3),
    Unit("m/s²", "acceleration", 1_000 / GRAVITY, "ms-2 m/s/s mps2 ms2"),
    Unit("cm/s²", "acceleration", 10 / GRAVITY, "gal"),
    Unit("mm/s²", "acceleration", 1 / GRAVITY, "mms-2 mm/s/s"),
    Unit("in/s²", "acceleration", INCH / GRAVITY, "in/s/s"),
    Unit("ft/s²", "acceleration", 12 * INCH / GRAVITY),
    Unit("mm/s", "velocity", 1, "mms-1 mmps"),
    Unit("m/s", "velocity", 1_000, "ms-1"),
    Unit("cm/s", "velocity", 10),
    Unit("μm/s", "velocity", 1e-3, "um/s"),
    Unit("in/s", "velocity", INCH, "ips inch/s inches/s"),
    Unit("mm", "displacement", 1),
    Unit("μm", "displacement", 1e-3, "um"),
    Unit("mil", "displacement", INCH / 1_000, "mils"),
    Unit("V", "voltage", 1, "volt volts"),
    Unit("mV", "voltage", 1e-3),
    Unit("counts", "counts", 1, "count lsb raw adc digits"),
    Unit("Pa", "pressure", 1),
    Unit("s", "time", 1, "second seconds"),
    Unit("ms", "time", 1e-3, "millis milliseconds"),
    Unit("μs", "time", 1e-6, "us micros microseconds"),
    Unit("ns", "time", 1e-9, "nanoseconds"),
    Unit("Hz", "frequency", 1),
    Unit("kHz", "frequency", 1_000),
    Unit("cpm", "frequency", 1 / 60),
)


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("\N{MINUS SIGN}", "-")
    return re.sub(r"secs?\b|sec(?=\d)", "s", re.sub(r"[\s^*·]", "", text))


_BY_SPELLING = {spelling: unit for unit in _UNITS for spelling in (_plain(unit.name), *unit.spellings.split())}


def named(text: str | None) -> Unit | None:
    return _BY_SPELLING.get(_plain(text or ""))


def names(*quantities: Quantity | None) -> list[str]:
    return [unit.name for unit in _UNITS if unit.quantity in quantities]
