"""An asset list's cells as checked values, by the rules that the other routes have for them."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from pydantic import ValidationError

from app.api.fields import In, Name, Rpm
from app.db.tables.plant import Criticality
from app.work import sheets
from app.work.assets import HEADINGS, AssetList
from models import validation
from models.errors import Refusal
from models.sound.transducer import Kind

_NUMBERS = {"rpm", "scale", "iso_group", "zone_b", "zone_c", "zone_d", "outer", "inner", "ball"}
_CHOICES = {"criticality", "sensor", "support"}
_NOTHING = {"-", "\N{EN DASH}", "\N{EM DASH}", "n/a"}
_FORMULA_ERROR = re.compile(r"#(N/A|REF!|NAME\?|VALUE!|DIV/0!|NUM!)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")


class _Row(In):
    """The sensor, the limits and the bearing are checked as wholes once they are merged with the section's."""

    machine: Name
    type: Name | None = None
    area: Name | None = None
    criticality: Criticality | None = None
    section: Name | None = None
    rpm: Rpm | None = None
    sensor: Kind | None = None


def _key(heading: object) -> str:
    """Without case, punctuation, or a unit in brackets."""
    return "".join(filter(str.isalnum, re.sub(r"[(\[].*", "", str(heading)).casefold()))


_HEADINGS = {_key(heading): heading for heading in HEADINGS} | {"machinetype": "type", "speed": "rpm"}


def read(data: bytes) -> AssetList:
    """From the first sheet that has the headings, wherever on it they are."""
    for sheet in sheets.read(data):
        for index, cells in enumerate(sheet):
            if {"machine", "section"} <= {_HEADINGS.get(_key(cell)) for cell in cells}:
                return _list(cells, enumerate(sheet[index + 1 :], index + 2))
    raise Refusal("No row has the headings 'machine' and 'section'. Start from the export, which has them all.")


def _list(titles: Sequence[Any], rows: Iterator[tuple[int, Sequence[Any]]]) -> AssetList:
    headings, found = [_HEADINGS.get(_key(title)) for title in titles], AssetList()
    if twice := [heading for heading in headings if heading and headings.count(heading) > 1]:
        raise Refusal(f"Two columns are read as {twice[0]!r}. Delete or rename one.")
    if others := [repr(title) for title, heading in zip(titles, headings, strict=True) if title and not heading]:
        found.warnings.append(f"These columns are not read: {', '.join(others)}.")
    for number, cells in rows:
        given = {
            heading: cell for heading, cell in zip_longest(headings, cells, fillvalue="") if heading and cell != ""
        }
        if any(cells[len(titles) :]):
            found.refuse(number, "It has more cells than there are headings. Put quotes around text with a comma.")
        elif given and cells != titles:  # a printed list repeats its headings
            _add(found, number, given)
    return found


def _add(found: AssetList, number: int, given: dict[str, Any]) -> None:
    values, faults = {}, {}
    for heading, cell in given.items():
        try:
            if heading in ("machine", "section") or str(cell).casefold() not in _NOTHING:
                values[heading] = _value(heading, cell)
        except ValueError as error:
            faults[heading] = str(error)
    try:
        names = {heading: values[heading] for heading in values.keys() & _Row.model_fields}
        values |= _Row(**names).model_dump(exclude_unset=True)
    except ValidationError as error:
        faults = {str(fault["loc"][0]): validation.message(fault) for fault in error.errors()} | faults
    for heading, text in faults.items():
        cell = f"is {str(given[heading])[:100]!r}" if heading in given else "is empty"
        found.refuse(number, f"The {heading} {cell}. {text}.")
    if not faults:
        found.rows[number] = values
        if isinstance(speed := given.get("rpm"), str) and _THOUSANDS.fullmatch(speed):
            found.warnings.append(f"The speed {speed!r} is read as {values['rpm']:.0f} rpm.")


def _value(heading: str, cell: Any) -> Any:
    if not isinstance(cell, str | int | float) or _FORMULA_ERROR.fullmatch(str(cell)):
        raise ValueError(
            "The spreadsheet has made a date or an error of it. Format the cell as text, and type it again"
        )
    if heading in _NUMBERS:
        return _number(heading, cell) if isinstance(cell, str) else float(cell)
    text = cell.replace("\N{NO-BREAK SPACE}", " ") if isinstance(cell, str) else f"{cell:.15g}"
    return text.casefold() if heading in _CHOICES else text


def _number(heading: str, text: str) -> float:
    """1,480 and 3,585 look alike. But a speed has no three decimals, and a bearing has no thousands."""
    digits = re.sub(r"[\s'\N{RIGHT SINGLE QUOTATION MARK}]|rpm$", "", text.casefold())
    if heading == "scale" and "," in digits and _THOUSANDS.fullmatch(digits):
        raise ValueError("Its comma may part thousands or decimals. Write it without a comma")
    if heading == "rpm" and _THOUSANDS.fullmatch(digits):
        digits = re.sub("[.,]", "", digits)
    elif (whole := _THOUSANDS.match(digits)) and re.fullmatch(rf"(?!\{whole[1]})[.,]\d*", digits[whole.end() :]):
        digits = digits.replace(whole[1], "")
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", digits):
        raise ValueError("This must be a number")
    return float(digits.replace(",", "."))
