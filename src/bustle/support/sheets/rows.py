"""The rows of a text file or a workbook, as people save them."""

import csv
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from bustle.support.errors import BustleError
from bustle.support.sheets.cells import unguard

MAX_BYTES = 256 * 2**20
HEADER_WITHIN = 50  # Rows, to allow for a title and notes above it.
_SEPARATORS = ",;\t|"


def _require_readable(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise BustleError(f"{path}: label files are limited to {MAX_BYTES // 2**20} MB.")
    if not path.is_file():
        raise BustleError(f"{path} is not a file.")


def _open(path: Path) -> TextIO:
    """Open any Unicode text. Other bytes become U+FFFD, which matters only in a cell that is used."""
    _require_readable(path)
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="replace")


def read_text(path: Path) -> str:
    with _open(path) as file:
        return file.read()


def read_head(path: Path) -> list[str]:
    """The first lines, which tell what kind of file it is."""
    with _open(path) as file:
        return [line for _ in range(HEADER_WITHIN) if (line := file.readline(2**13))]


def _rows(path: Path, separator: str) -> Iterator[tuple[int, list[str]]]:
    with _open(path) as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                if any(cells := [unguard(cell.strip()) for cell in row]):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise BustleError(f"{row_name(path, reader.line_num)}: {error}. Is a quote left open?") from error


def read_fields(path: Path, count: int) -> Iterator[tuple[int, list[str]]]:
    """(line number, cells) of a sheet whose columns go by position. A title or names above it are passed over."""
    row = None
    for separator in ";\t|, ":  # The comma comes late, since it is also a decimal mark.
        for row in itertools.islice(rows := _rows(path, separator), HEADER_WITHIN):
            if len(row[1]) >= count and sum(cell[-1:].isdigit() for cell in row[1]) > count / 2:
                return itertools.chain([row], rows)
    if row:
        raise BustleError(f"{path}: expected rows of {count} fields.")
    return iter([])


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in {".xlsx", ".xlsm"}


def row_name(path: Path, line: int) -> str:
    return f"{path}, row {line}"


def readings(path: Path) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """The ways in which the file may hold a table: each sheet of a workbook, or each separator."""
    if is_workbook(path):
        from bustle.support.sheets.workbooks import sheets_in

        _require_readable(path)
        yield from sheets_in(path, MAX_BYTES)
    else:
        yield from (_rows(path, separator) for separator in _SEPARATORS)
