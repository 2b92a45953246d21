"""Finding the table in a sheet: its header row, and the columns below it."""

import itertools
import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bustle.support.errors import BustleError
from bustle.support.sheets.cells import require_text
from bustle.support.sheets.rows import HEADER_WITHIN, is_workbook, readings, row_name

_OTHER_WORKBOOKS = {".xls", ".xlsb", ".ods", ".numbers"}
_QUOTED = reprlib.Repr()
_QUOTED.maxlist, _QUOTED.maxstring = 40, 60


class NoSuchTable(BustleError):
    """No row names the columns that were asked for."""


@dataclass(frozen=True, eq=False)
class Column:
    name: str  # Its header, or its place if it has none.
    cells: dict[int, str]  # Those that are not empty, by row number.


@dataclass(frozen=True)
class Table:
    path: Path
    lines: Sequence[int]  # The numbers of the rows below the header that are not empty.
    columns: Sequence[Column]

    def refusal(self, cause: str) -> BustleError:
        """An error about the columns, which names them."""
        return BustleError(f"{self.path}: {cause} {_found(column.name for column in self.columns)}")

    def require_once(self, name: str) -> None:
        if sum(column.name.casefold() == name for column in self.columns) > 1:
            raise self.refusal(f"two columns are called '{name}'.")

    def require_cells(self, role: str, column: Column, filled: bool) -> None:
        """Refuse a cell that cannot be used, and with `filled` an empty one."""
        for line, cell in column.cells.items():
            require_text(row_name(self.path, line), cell)
        if filled and (blank := next((line for line in self.lines if line not in column.cells), None)):
            raise BustleError(f"{row_name(self.path, blank)}: the {role} is missing.")


def _found(names: Iterable[str]) -> str:
    listed = _QUOTED.repr([str(name) for name in names if name])[1:-1]
    return f"The columns found are {listed}." if listed else "The file is empty."


def _table(path: Path, header: list[str], rows: Iterator[tuple[int, list[str]]]) -> Table:
    lines, cells = [], defaultdict[int, dict[int, str]](dict)
    for line, row in rows:
        if row == header:
            continue
        if any(row[len(header) :]) and not is_workbook(path):
            raise BustleError(
                f"{row_name(path, line)}: more cells than columns. Put quotes around a name that holds the separator. "
                + _found(header)
            )
        lines.append(line)
        for place in itertools.compress(range(len(row)), row):
            cells[place][line] = row[place]
    names = {place: name for place, name in enumerate(header) if name}
    columns = [Column(names.get(place, f"column {place + 1}"), cells[place]) for place in sorted({*names, *cells})]
    return Table(path, lines, columns)


def find_table(path: Path, role_of: Callable[[str], str], suffice: Callable[[set[str]], bool], wanted: str) -> Table:
    """The table below the first row whose cells' roles suffice. `wanted` names those roles for the user."""
    found, nearest = [], ((0, 0), list[str]())
    for rows in readings(path):
        for _, cells in itertools.islice(rows, HEADER_WITHIN):
            if suffice(roles := set(map(role_of, cells)) - {""}):
                found.append(_table(path, cells, rows))
                break
            if (likeness := (len(roles), sum(map(bool, cells)))) > nearest[0]:
                nearest = likeness, cells
        if found and not is_workbook(path):
            break
    if not found and path.suffix.lower() in _OTHER_WORKBOOKS:  # Some of that name are text.
        raise BustleError(f"{path}: Bustle does not read this kind of workbook. Save it as .xlsx or as 'CSV UTF-8'.")
    if not found:
        raise NoSuchTable(f"{path}: found no header row with the columns {wanted}. {_found(nearest[1])}")
    if len(filled := [table for table in found if table.lines]) > 1:
        raise BustleError(f"{path}: {len(filled)} of its sheets have such a table. Put all rows on one.")
    return (filled or found)[0]


def read_columns(path: Path, names: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """(row number, cells by name) of a table whose columns have exactly these names, in any letter case."""
    table = find_table(
        path, lambda cell: cell.casefold() * (cell.casefold() in names), set(names).issubset, " and ".join(names)
    )
    columns = {column.name.casefold(): column for column in table.columns}
    for name in names:
        table.require_once(name)
        table.require_cells(name, columns[name], filled=True)
    return [(line, {name: columns[name].cells[line] for name in names}) for line in table.lines]
