"""Excel workbooks, as rows of the text that their cells show."""

import datetime
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.xml.constants import MAX_ROW

from bustle.support.errors import BustleError

_MOST_CELLS = 20_000_000  # Empty ones too, up to each row's last: a tiny file can place cells far apart.


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        # Excel takes a typed 12:30 for hours and minutes. Give back what was typed.
        typed_short = "s" not in cell.number_format.lower() and not seconds
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}" + ("" if typed_short else f":{seconds:06.3f}")
    return str(value).replace("_x000D_", "\r").strip()  # Excel's escape, which openpyxl leaves in.


def _rows(path: Path, sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    count = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        if (count := count + len(row)) > _MOST_CELLS or number > MAX_ROW:
            raise BustleError(f"{path}: a sheet is limited to {MAX_ROW:,} rows and {_MOST_CELLS:,} cells.")
        if any(cells := ["" if cell.value is None else _shown(cell) for cell in row]):
            yield number, cells


def sheets_in(path: Path, most_bytes: int) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """For each visible sheet, (row number, cells) of the rows that are not empty. Formulas give their saved values."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > most_bytes:
                raise BustleError(f"{path}: label files are limited to {most_bytes // 2**20} MB, unpacked.")
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = [list(_rows(path, sheet)) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    except (BustleError, PermissionError):
        raise
    except Exception as error:  # Damage shows as almost any kind of error.
        raise BustleError(f"{path} is not a workbook, or is damaged or locked with a password.") from error
    return map(iter, sheets)
