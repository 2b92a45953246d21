"""Sheets: reading them as people save them, and writing them so that a spreadsheet runs nothing."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from bustle.errors import BustleError
from bustle.files import atomic

MAX_BYTES = 256 * 2**20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # Rows, to allow for a title and notes above it.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class NoSuchTable(BustleError):
    """No row names the columns that were asked for."""


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise BustleError(f"{path}: label files are limited to {MAX_BYTES // 2**20} MB.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise BustleError(f"{path} is not UTF-8 text. In Excel, save it as .xlsx or as 'CSV UTF-8'.") from error


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _rows(path: Path, text: str, separator: str) -> Iterable[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [_unguard(cell.strip()) for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise BustleError(f"{row_name(path, reader.line_num)}: {error}.") from error


def read_fields(path: Path, count: int) -> list[tuple[int, list[str]]]:
    """(line number, cells) of a sheet whose columns go by position. A title or names above it are passed over."""
    text = read_text(path)
    if not text.strip():
        return []
    for separator in ";\t, ":  # The comma comes late, since it is also a decimal mark.
        rows = list(_rows(path, text, separator))
        for position, (_, cells) in enumerate(rows[:_HEADER_WITHIN]):
            if len(cells) >= count and sum(cell[-1:].isdigit() for cell in cells) > count / 2:
                return rows[position:]
    raise BustleError(f"{path}: expected rows of {count} fields.")


def number(cell: str) -> float:
    """With either decimal mark. Raises ValueError for anything else."""
    try:
        if math.isfinite(value := float(cell.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise ValueError(f"'{cell}' is not a number")


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() in {".xlsx", ".xlsm"}


def row_name(path: Path, line: int) -> str:
    return f"{path}, row {line}"


def _readings(path: Path) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """The ways in which the file may hold a table: each sheet of a workbook, or each separator."""
    if _is_workbook(path):
        from bustle.workbooks import sheets_in

        yield from sheets_in(path, MAX_BYTES)
    else:
        text = read_text(path)
        yield from (iter(_rows(path, text, separator)) for separator in _SEPARATORS)


def read_columns(
    path: Path, required: Sequence[str], may_be_blank: Sequence[str] = ()
) -> list[tuple[int, dict[str, str]]]:
    """(row number, cells by lower-case column name) of the rows below a header that names `required`."""
    filled, found = [name for name in required if name not in may_be_blank], []
    for rows in _readings(path):
        for _, (_, cells) in zip(range(_HEADER_WITHIN), rows, strict=False):
            header = [cell.casefold() for cell in cells]
            if set(required) <= set(header):
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise BustleError(f"{path}: two columns are called '{twice[0]}'.")
                body = (row for row in rows if row[1] != cells)
                found.append([(line, _record(row_name(path, line), header, row, filled)) for line, row in body])
                break
        if found and not _is_workbook(path):
            break
    if not found:
        raise NoSuchTable(f"{path}: found no header row with the columns {' and '.join(required)}.")
    if len(tables := list(filter(None, found))) > 1:
        raise BustleError(f"{path}: {len(tables)} of its sheets have such a table. Put all rows on one.")
    return tables[0] if tables else []


def _record(where: str, header: list[str], cells: list[str], required: Sequence[str]) -> dict[str, str]:
    if any(cells[len(header) :]):
        raise BustleError(f"{where}: more cells than columns. Put quotes around a name that holds the separator.")
    record = dict(zip(header, cells, strict=False))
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
        header, *rows = ([_unguard(cell) for cell in row] for row in csv.reader(file))
    return [dict(zip(header, row, strict=True)) for row in rows]
