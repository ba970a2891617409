"""CSV and text, as spreadsheets and loggers save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from models.errors import NotAudio, Refusal

BLANKS = " "  # as a separator: any run of spaces

_SEPARATORS = ("\t", ";", "|", ",")  # a comma comes last, since it is also a decimal mark
_SAMPLED = 200  # lines
_NUMBERS = re.compile(r"\s*([-+]?\d[\d.,]*([eE][-+]?\d+)?(\s+|$)){2,}")
_GROUPED = {
    decimal: re.compile(
        rf"([-+\u2212]?)([1-9]\d{{0,2}}(?:[{other}'\s]\d{{3}})+|\d+)(?:[{decimal}](\d+))?([eE][-+]?\d+)?"
    )
    for decimal, other in ((".", ","), (",", "."))
}
_CODE_PAGES = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]  # among more, a short file is misjudged


def rows(data: bytes) -> list[list[str]]:
    """Each row's cells, without outer spaces. Titles and empty rows stay, so that row numbers are a spreadsheet's."""
    content = text(data)
    lines = io.StringIO(content, newline="").readlines()
    return cells(lines, separator(lines[:_SAMPLED]))


def text(data: bytes) -> str:
    try:
        if b"\0" not in data[:64]:
            return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    from charset_normalizer import from_bytes

    if (best := from_bytes(data, cp_isolation=_CODE_PAGES, threshold=0.5).best()) is None:
        raise NotAudio("The file is not text. Save the table as CSV in UTF-8.")
    return str(best)


def separator(lines: list[str]) -> str:
    """The one that cuts most lines into the same number of cells."""
    lines = [line for line in lines if line.strip()]

    def agreeing(candidate: str) -> int:
        if not any(candidate in line for line in lines):
            return 0
        widths = Counter(len(row) for row in cells(lines, candidate) if len(row) > 1)
        return max(widths.values(), default=0)

    counts = {candidate: agreeing(candidate) for candidate in _SEPARATORS}
    spaced = sum(bool(_NUMBERS.fullmatch(line)) and "\t" not in line and ", " not in line for line in lines)
    if spaced > len(lines) / 2:
        return BLANKS
    return next(candidate for candidate, count in counts.items() if count >= 0.6 * max(counts.values()))


def cells(lines: Iterable[str], separator: str) -> list[list[str]]:
    return list(each_row(lines, separator))


def each_row(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    lines = map(str.strip, lines) if separator == BLANKS else lines
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            yield [cell.strip() for cell in row]
    except csv.Error as error:
        raise Refusal(f"The table cannot be read ({error}). Check its quotation marks, and save it as CSV.") from None


def number(cell: str, decimal: str = ".") -> float | None:
    """The other mark, a space or an apostrophe may part thousands. None for a cell that is no number."""
    if decimal == "." or "." not in cell:
        with suppress(ValueError):
            return float(cell.replace(decimal, "."))
    if not (found := _GROUPED[decimal].fullmatch(cell)):
        return None
    digits = re.sub(r"\D", "", found[2])
    return float(f"{'-' * (found[1] not in '+')}{digits}.{found[3] or 0}{found[4] or ''}")
