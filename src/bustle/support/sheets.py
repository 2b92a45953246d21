"""Sheets: reading them as people save them, and writing them so that a spreadsheet runs nothing."""

import csv
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TextIO

from bustle.support.errors import BustleError
from bustle.support.files import atomic

MAX_BYTES = 256 * 2**20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # Rows, to allow for a title and notes above it.
_LONGEST_CELL = 4096  # As long as a path can be.
_OTHER_WORKBOOKS = {".xls", ".xlsb", ".ods", ".numbers"}
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class NoSuchTable(BustleError):
    """No row names the columns that were asked for."""


def _require_readable(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise BustleError(f"{path}: label files are limited to {MAX_BYTES // 2**20} MB.")
    if not path.is_file():
        raise BustleError(f"{path} is not a file.")


def _open(path: Path) -> TextIO:
    """Any Unicode text. Other bytes become U+FFFD, which matters only in a cell that is used."""
    _require_readable(path)
    with path.open("rb") as file:
        return path.open(encoding=json.detect_encoding(file.read(4)), errors="replace")


def read_text(path: Path) -> str:
    with _open(path) as file:
        return file.read()


def require_text(where: str, cell: str) -> str:
    if "\0" in cell or len(cell) > _LONGEST_CELL:
        raise BustleError(f"{where}: a cell has a zero byte, or over {_LONGEST_CELL:,} letters. Is a quote left open?")
    # Excel's plain CSV is in the code page of the machine that saved it, and does not say which that was.
    if "\ufffd" in cell:
        raise BustleError(
            f"{where}: '{cell}' is not UTF-8, so its letters are ambiguous. In Excel, save as .xlsx or as 'CSV UTF-8'."
        )
    return cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _rows(path: Path, separator: str) -> Iterator[tuple[int, list[str]]]:
    with _open(path) as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                if any(cells := [_unguard(cell.strip()) for cell in row]):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise BustleError(f"{row_name(path, reader.line_num)}: {error}. Is a quote left open?") from error


def read_fields(path: Path, count: int) -> Iterator[tuple[int, list[str]]]:
    """(line number, cells) of a sheet whose columns go by position. A title or names above it are passed over."""
    row = None
    for separator in ";\t|, ":  # The comma comes late, since it is also a decimal mark.
        for row in itertools.islice(rows := _rows(path, separator), _HEADER_WITHIN):
            if len(row[1]) >= count and sum(cell[-1:].isdigit() for cell in row[1]) > count / 2:
                return itertools.chain([row], rows)
    if row:
        raise BustleError(f"{path}: expected rows of {count} fields.")
    return iter([])


def number(cell: str) -> float:
    """With either decimal mark. Raises ValueError for anything else."""
    try:
        if math.isfinite(value := float(cell.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise ValueError(f"'{cell}' is not a number")


def whole_number(cell: str) -> int:
    if not (value := number(cell)).is_integer():
        raise ValueError(f"'{cell}' is not a whole number. Write it with no mark between thousands")
    return int(value)


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() in {".xlsx", ".xlsm"}


def row_name(path: Path, line: int) -> str:
    return f"{path}, row {line}"


def _readings(path: Path) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """The ways in which the file may hold a table: each sheet of a workbook, or each separator."""
    if _is_workbook(path):
        from bustle.support.workbooks import sheets_in

        _require_readable(path)
        yield from sheets_in(path, MAX_BYTES)
    else:
        yield from (_rows(path, separator) for separator in _SEPARATORS)


def read_columns(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), may_be_blank: Sequence[str] = ()
) -> list[tuple[int, dict[str, str]]]:
    """(row number, cells by lower-case column name) of the rows below a header that names `required`."""
    filled, found = [name for name in required if name not in may_be_blank], []
    for rows in _readings(path):
        for _, cells in itertools.islice(rows, _HEADER_WITHIN):
            header = [name if name in {*required, *optional} else "" for name in map(str.casefold, cells)]
            if set(required) <= set(header):
                if twice := [name for name, count in Counter(filter(None, header)).items() if count > 1]:
                    raise BustleError(f"{path}: two columns are called '{twice[0]}'.")
                body = (row for row in rows if row[1] != cells)
                found.append([(line, _record(row_name(path, line), header, row, filled)) for line, row in body])
                break
        if found and not _is_workbook(path):
            break
    if not found and path.suffix.lower() in _OTHER_WORKBOOKS:  # Some of that name are text.
        raise BustleError(f"{path}: Bustle does not read this kind of workbook. Save it as .xlsx or as 'CSV UTF-8'.")
    if not found:
        raise NoSuchTable(f"{path}: found no header row with the columns {' and '.join(required)}.")
    if len(tables := list(filter(None, found))) > 1:
        raise BustleError(f"{path}: {len(tables)} of its sheets have such a table. Put all rows on one.")
    return tables[0] if tables else []


def _record(where: str, header: list[str], cells: list[str], required: Sequence[str]) -> dict[str, str]:
    if any(cells[len(header) :]):
        raise BustleError(f"{where}: more cells than columns. Put quotes around a name that holds the separator.")
    record = {name: require_text(where, cell) for name, cell in zip(header, cells, strict=False) if name}
    for name in required:
        if not record.get(name):
            raise BustleError(f"{where}: the {name} is missing.")
    return record


def _guard(cell: object) -> object:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe, which reading removes."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def append_rows(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """A new file gets the header first."""
    with path.open("a", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerows([] if file.tell() else [map(_guard, columns)])
        writer.writerows([_guard(row.get(column)) for column in columns] for row in rows)


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    with atomic(path) as partial:
        append_rows(partial, columns, rows)


def read_rows(path: Path) -> list[dict[str, str]]:
    """Read back what `write_rows` wrote."""
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = (list(map(_unguard, row)) if "'" in "".join(row) else row for row in csv.reader(file))
    return [dict(zip(header, row, strict=True)) for row in rows]
