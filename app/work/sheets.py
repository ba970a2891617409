"""Spreadsheets, as CSV or XLSX."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any
from zipfile import ZipFile

from models.errors import Refusal, TooLarge
from models.sound.records import table

Cell = str | float | None
Sheet = Sequence[Sequence[Any]]

MOST_ROWS = 10_000

_MOST_COLUMNS = 200
MOST_BYTES = 30 << 20  # unpacked
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def read(data: bytes) -> list[Sheet]:
    """The visible sheets. Empty rows stay, so that row numbers are the spreadsheet's."""
    _check_size(len(data))
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Refusal("This is an old or a password-protected workbook. Save it as XLSX without a password, or as CSV.")
    if data.startswith(b"PK\3\4"):
        return _workbook(data)
    _check_size(rows=len(rows := table.rows(data)))
    return [[[cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in row] for row in rows]]


def _check_size(size: int = 0, rows: int = 0) -> None:
    if size > MOST_BYTES or rows > MOST_ROWS:
        raise TooLarge(f"The list is over {MOST_ROWS:,} rows or {MOST_BYTES >> 20} MB. Send it in parts.")


def _workbook(data: bytes) -> list[Sheet]:
    from openpyxl import load_workbook

    try:
        _check_size(sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist()))
        with warnings.catch_warnings(action="ignore"):  # of styles and other parts that are not read
            book = load_workbook(io.BytesIO(data), data_only=True, keep_links=False)
    except Refusal:
        raise
    except Exception:  # openpyxl passes on whatever its parsers raise
        raise Refusal("The file is not a whole XLSX workbook. Save it again as XLSX or CSV.") from None
    return [_cells(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]


def _cells(sheet: Any) -> Sheet:
    """A merged cell holds for each row that it spans."""
    filled = [cell for cell in sheet._cells.values() if cell.value is not None and cell.column <= _MOST_COLUMNS]
    _check_size(rows=(height := max((cell.row for cell in filled), default=0)))
    width = max((cell.column for cell in filled), default=0)
    rows: list[list[Any]] = [[""] * width for _ in range(height)]
    for cell in filled:
        rows[cell.row - 1][cell.column - 1] = _shown(cell)
    for merged in sheet.merged_cells.ranges:
        for row in rows[merged.min_row : merged.max_row] if merged.min_col <= width else ():
            row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return rows


def _shown(cell: Any) -> Any:
    if isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value.strip() if isinstance(cell.value, str) else cell.value


def _escape_formula(cell: Any) -> Any:
    """A spreadsheet would run text from a CSV file that begins like a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def to_csv(rows: Iterable[Sequence[Cell]], is_start: bool = True) -> bytes:
    """A file starts with a byte order mark, which makes spreadsheets read UTF-8."""
    csv.writer(text := io.StringIO()).writerows(map(_escape_formula, row) for row in rows)
    return text.getvalue().encode("utf-8-sig" if is_start else "utf-8")


def to_xlsx(rows: Iterable[Sequence[Cell]]) -> bytes:
    from openpyxl import Workbook

    sheet = (book := Workbook()).worksheets[0]
    for row in rows:
        sheet.append(list(row))
    for column in sheet.iter_cols():
        for cell in (cell for cell in column if isinstance(cell.value, str)):
            cell.data_type, cell.number_format = "s", "@"  # or text that begins with = would be a formula
        width = max(len(str(cell.value or "")) for cell in column)
        sheet.column_dimensions[column[0].coordinate[:-1]].width = min(width + 3, 40)
    sheet.freeze_panes = "A2"
    book.save(file := io.BytesIO())
    return file.getvalue()
