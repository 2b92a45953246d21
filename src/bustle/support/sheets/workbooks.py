"""Excel workbooks, as rows of the text that their cells show."""

import datetime
import re
import zipfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.xml.constants import ARC_WORKBOOK, MAX_ROW

from bustle.support.errors import BustleError
from bustle.support.sheets.cells import ShortTime, Uncomputed

_MOST_CELLS = 20_000_000  # Empty ones too, up to each row's last: a tiny file can place cells far apart.


def _time(seconds: float, number_format: str) -> str:
    minutes, seconds = divmod(round(seconds, 3), 60)
    short = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
    full = f"{short}:{seconds:06.3f}"
    # Excel takes a typed 12:30 for hours and minutes, and shows a typed 25:30 as 25:30:00.
    if "s" not in re.sub(r"\[\$.*?]", "", number_format.lower()) or (minutes >= 24 * 60 and not seconds):
        return ShortTime(full if seconds else short)
    return full


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        return _time(value.total_seconds(), cell.number_format)
    # _x000D_ is Excel's escape, which openpyxl leaves in.
    return "" if value is None else str(value).replace("_x000D_", "\r").strip()


def _cells(path: Path, sheet: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    count = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        if (count := count + len(row)) > _MOST_CELLS or number > MAX_ROW:
            raise BustleError(f"{path}: a sheet is limited to {MAX_ROW:,} rows and {_MOST_CELLS:,} cells.")
        yield number, row


def _visible(path: Path, text_of: Callable[[Any], str], values: bool) -> dict[str, list[tuple[int, list[str]]]]:
    """The rows that are not empty, by the title of each visible sheet."""
    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=values)
        return {
            sheet.title: [(line, cells) for line, row in _cells(path, sheet) if any(cells := list(map(text_of, row)))]
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
        }


def _values(path: Path, never_calculated: bool) -> Iterator[list[tuple[int, list[str]]]]:
    @cache
    def formulas() -> dict[str, set[str]]:
        """Their addresses. openpyxl gives either values or formulas, so this takes a second pass."""
        sheets = _visible(path, lambda cell: cell.coordinate if cell.data_type == "f" else "", values=False)
        return {title: {cell for _, row in rows for cell in row} for title, rows in sheets.items()}

    def text_of(cell: Any) -> str:
        if cell is EMPTY_CELL:
            return ""
        # A formula that gave "" has the type "str". XlsxWriter stores 0, and asks for a calculation on loading.
        lacks_value = (cell.value is None and cell.data_type != "str") or (never_calculated and cell.value == 0)
        if lacks_value and cell.coordinate in formulas()[cell.parent.title]:
            return Uncomputed(cell.coordinate)
        return _shown(cell)

    return iter(_visible(path, text_of, values=True).values())


def sheets_in(path: Path, most_bytes: int) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """For each visible sheet, (row number, cells) of the rows that are not empty. Formulas give their saved values."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > most_bytes:
                raise BustleError(f"{path}: label files are limited to {most_bytes // 2**20} MB, unpacked.")
            settings = archive.read(ARC_WORKBOOK) if ARC_WORKBOOK in archive.namelist() else b""
        return map(iter, _values(path, never_calculated=b'fullCalcOnLoad="1"' in settings))
    except (BustleError, PermissionError):
        raise
    except Exception as error:  # Damage shows as almost any kind of error.
        raise BustleError(f"{path} is not a workbook, or is damaged or locked with a password.") from error
