"""A table of samples: where its numbers begin, what its heading says, and the numbers themselves."""

import io
import re
from array import array
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest
from typing import BinaryIO

import numpy as np

from models.errors import NotAudio, Refusal
from models.sound import units
from models.sound.records import table
from models.sound.records.record import Column, Record, check_size

_HEAD = 1 << 15  # characters in which the numbers must begin
_SAMPLED = 200  # lines
_FOOTER = 10  # rows after the last whole one that are passed over: totals, or a line that was being written
_DAY = 86_400  # seconds
_TEXT = np.empty(0)
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d[\d.,'\xa0\u202f]*|[.,]\d+)([eE][-+]?\d+)?")
_CLOCK = re.compile(r"(?:[-\d./]+[T ]+)?(?:(\d\d?):)?(\d\d?):(\d\d(?:[.,]\d+)?) ?(?:Z|UTC|[-+]\d\d:?\d\d|[AP]M)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_RATE = re.compile(r"\b(?:sampl\w*[ _]?(?:rate|freq\w*)|fs|odr)\b[^\d\n]{1,12}(\d[\d.,]*)(?:\W*kHz)?", re.IGNORECASE)
_UNIT = re.compile(r"^\W*(?:y[ _])?units?\W+([^\s,;\"]+)[\s,;\"]*$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class _Layout:
    separator: str
    decimal: str
    start: int  # the index of the first line of numbers
    numeric: frozenset[int]  # the columns that hold numbers, or times of day
    headings: list[str]


def read(file: BinaryIO) -> Record:
    file.seek(0)
    text = table.text(file.read())
    head = io.StringIO(text[:_HEAD], newline="").readlines()[: -1 if len(text) > _HEAD else None][:_SAMPLED]
    layout = _layout(head)
    title, body = "".join(head[: layout.start]), text[sum(map(len, head[: layout.start])) :]
    unit = found[1] if (found := _UNIT.search(title)) and units.named(found[1]) else None
    return Record(_clean(body, layout) or _cell_by_cell(body, layout), _stated_rate(title), unit)


def _stated_rate(title: str) -> float | None:
    """Not from `25.600`, which is two different rates in two countries."""
    if not (found := _RATE.search(title)) or re.fullmatch(r"\d{1,3}[.,]\d{3}", digits := found[1].rstrip(".,")):
        return None
    rate = table.number(digits, "," if "," in digits else ".")
    return rate and rate * (1_000 if "khz" in found[0].lower() else 1)


def _layout(head: list[str]) -> _Layout:
    separator = table.separator(head)
    if separator == "," and _is_one_column(head):
        separator = ";"
    rows = [table.cells([line], separator)[0] for line in head]
    kinds = [frozenset(i for i, c in enumerate(row) if _NUMBER.fullmatch(c) or _CLOCK.fullmatch(c)) for row in rows]
    usual = Counter(filter(None, kinds)).most_common(1)
    if not usual or usual[0][1] < 3:
        raise NotAudio(
            "This is not audio that can be read (format not recognised). Send a whole WAV, FLAC, MP3, M4A or WebM "
            "file, or a table with a row for each sample."
        )
    numeric = usual[0][0]
    start = next(index for index, kind in enumerate(kinds) if kind >= numeric)
    if len(numeric) > 1 and rows[start] in ([str(n + first) for n in range(len(numeric))] for first in (0, 1)):
        start += 1  # the columns' numbers, as a heading
    decimal = _decimal([row[i] for row, kind in zip(rows, kinds, strict=True) if kind >= numeric for i in numeric])
    above = [row for row, kind in zip(rows[:start], kinds, strict=False) if any(row) and not kind & numeric]
    return _Layout(separator, decimal, start, numeric, _headings(above, numeric, separator))


def _is_one_column(lines: list[str]) -> bool:
    """With decimal commas, it looks like two columns of whole numbers."""
    pairs = [line for line in lines if re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?\s*", line)]
    others = sum("," in line for line in lines) - len(pairs)
    return len(pairs) > 10 * others and any(re.search(r"^-0,|,0\d|[eE]", line) for line in pairs)


def _decimal(cells: list[str]) -> str:
    cells = [cell for cell in cells if ":" not in cell]
    if not (commas := [cell for cell in cells if "," in cell]):
        return "."
    if both := next((cell for cell in commas if "." in cell), None):
        return "," if both.rindex(",") > both.rindex(".") else "."
    if not all(map(_THOUSANDS.fullmatch, commas)):
        return ","
    if any("." in cell for cell in cells):
        return "."
    if len(commas) < len(cells):
        raise Refusal(f"The comma in {commas[0]} may mark thousands or decimals. Save it without thousands marks.")
    return ","


def _headings(above: list[list[str]], numeric: frozenset[int], separator: str) -> list[str]:
    """From the last row that names the columns, and a row of units beneath it."""
    if separator == table.BLANKS:
        above = [
            re.findall(r"[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?|[(\[][^)\]]*[)\]]", " ".join(row).lstrip("#% "))
            for row in above
        ]
    width, spelt = max(numeric) + 1, []
    if above and sum(bool(units.named(cell.strip("()[]"))) for cell in above[-1]) > sum(map(bool, above[-1])) / 2:
        spelt = [cell.strip("()[]") for cell in above.pop()]
    names = above[-1] if above and sum(map(bool, above[-1])) >= max(len(numeric) - 1, min(2, len(numeric))) else []
    pairs = zip_longest(names, spelt, range(width), fillvalue="")
    return [f"{name.lstrip('#% ')} ({unit})".strip() if unit else name.lstrip("#% ") for name, unit, _ in pairs]


def _clean(body: str, layout: _Layout) -> list[Column] | None:
    """Arrow reads a table that holds nothing but numbers, in a twentieth of the time."""
    import pyarrow
    from pyarrow import csv as arrow

    names = {f"f{index}": index for index in layout.numeric}
    try:
        found = arrow.read_csv(
            pyarrow.py_buffer(body.encode()),
            arrow.ReadOptions(use_threads=False, autogenerate_column_names=True, block_size=1 << 24),
            arrow.ParseOptions(delimiter=layout.separator),
            arrow.ConvertOptions(
                column_types=dict.fromkeys(names, pyarrow.float64()),
                include_columns=list(names),
                decimal_point=layout.decimal,
                null_values=[],
            ),
            pyarrow.system_memory_pool(),
        )
    except (pyarrow.ArrowInvalid, pyarrow.ArrowKeyError):
        return None
    check_size(found.num_rows * len(names))
    values = {index: found[name].to_numpy() for name, index in names.items()}
    return [Column.headed(heading, values.get(index, _TEXT)) for index, heading in enumerate(layout.headings)]


def _cell_by_cell(body: str, layout: _Layout) -> list[Column]:
    """For the rest: ragged and empty rows, times of day, thousands marks, a footer, and cells that are no numbers."""
    values = {index: array("d") for index in layout.numeric}
    flaws: dict[int, tuple[int, str]] = {}  # each column's first, with its row
    clocks, count, whole = set(), 0, 0
    for line, row in enumerate(table.each_row(io.StringIO(body, newline=""), layout.separator), layout.start + 1):
        if not any(row) or row[0].startswith("#"):
            continue
        found = 0
        for index, column in values.items():
            cell = row[index] if index < len(row) else ""
            if (value := table.number(cell, layout.decimal)) is None and (clock := _CLOCK.fullmatch(cell)):
                value = 3_600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
                clocks.add(index)
            if value is None:
                what = f"{cell[:20]!r}, which is no number," if cell else "nothing"
                flaws.setdefault(index, (count, f"Line {line:,} has {what} in column {index + 1}"))
            column.append(np.nan if value is None else value)
            found += value is not None
        count += 1
        whole = count if found == len(values) or count - whole > _FOOTER else whole
        check_size(count * len(values))

    def column_at(index: int, heading: str) -> Column:
        own = np.array(values[index][:whole]) if index in values else _TEXT
        row, flaw = flaws.get(index, (whole, None))
        if index in clocks:
            return Column(heading or "time", np.unwrap(own, period=_DAY), "s", flaw=flaw if row < whole else None)
        return Column.headed(heading, own, flaw if row < whole else None)

    return [column_at(index, heading) for index, heading in enumerate(layout.headings)]
