"""Giving a sheet's columns their roles, so that none that matters is dropped."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bustle.data.manifest import SheetReading, SheetRow, gist, require_utf8_names
from bustle.data.sheets.contents import can_be, plainly_is
from bustle.data.sheets.headers import SPLITS, parse_header
from bustle.support.errors import BustleError
from bustle.support.files import locate
from bustle.support.sheets import Column, Table, find_table, row_name

TIMES = ("start", "end", "duration")
_OURS = ("labelled_by", "departing_share")  # `bustle label` writes them.


@dataclass(frozen=True)
class Sheet:
    table: Table
    used: Mapping[str, Column]  # By role.

    def cell(self, role: str, line: int) -> str:
        return self.used[role].cells.get(line, "") if role in self.used else ""

    def has(self, role: str) -> bool:
        """Whether any row gives it."""
        return role in self.used and bool(self.used[role].cells)

    def where(self, line: int) -> str:
        return row_name(self.table.path, line)

    def video(self, line: int) -> Path:
        require_utf8_names(written := self.cell("path", line))
        return locate(self.table.path, written)

    def split(self, line: int) -> str:
        """train, val, test or nothing. Raises ValueError for anything else."""
        if (name := gist(self.cell("split", line))) and name not in SPLITS:
            raise ValueError(f"the split must be train, val or test, not '{self.cell('split', line)}'")
        return SPLITS.get(name, "")

    def require(self, *roles: str) -> None:
        """Refuse a sheet with no rows, or with a row that lacks one of these."""
        if not self.table.lines:
            raise BustleError(f"{self.table.path}: No rows. It has only its header.")
        for role in roles:
            if role not in self.used:
                raise self.table.refusal(f"no column holds the {role}. Call the one that does '{role}'.")
            self.table.require_cells(role, self.used[role], filled=True)

    @property
    def unused(self) -> list[Column]:
        """The columns that hold something, and have no role."""
        others = (column for column in self.table.columns if column.cells and column not in self.used.values())
        return [column for column in others if column.name.casefold() not in _OURS]

    @property
    def notes(self) -> list[str]:
        names = ", ".join(column.name for column in self.unused)
        return [f"Columns of {self.table.path.name} that were not used: {names}."] * bool(names)

    def reading(self, rows: Sequence[SheetRow], described: Mapping[str, str] | None = None) -> SheetReading:
        roles = {column: (described or {}).get(role, role) for role, column in self.used.items()}
        return SheetReading(self.table.path, [(c.name, roles.get(c, "")) for c in self.table.columns], rows)


def quoted(columns: Collection[Column]) -> str:
    return " and ".join(f"'{column.name}'" for column in columns)


def _column_for(role: str, table: Table) -> Column | None:
    """The one column that has the role. Of several, it is the one of exactly that name, or that the cells point to."""
    table.require_once(role)
    named = [column for column in table.columns if parse_header(column.name).role == role]
    exact = [column for column in named if column.name.casefold() == role]
    if not (filled := [column for column in named if column.cells and (column in exact or can_be(role, column))]):
        return next((column for column in [*exact, *named] if not column.cells), None)
    if role in TIMES and filled[1:] and any(parse_header(column.name).numbered for column in filled):
        raise table.refusal(f"{quoted(filled)} each hold a {role}. Give each incident a row of its own.")
    best = [c for c in filled if c in exact] or [c for c in filled if plainly_is(role, c)] or filled
    if any(column.cells != best[0].cells for column in best):
        raise table.refusal(
            f"{quoted(best)} could each be the {role}. Keep one, and delete the rest or call them 'notes'."
        )
    for other in filled if role == "start" else []:
        if lines := other.cells.keys() - best[0].cells.keys():
            raise table.refusal(f"row {min(lines)} has a start in '{other.name}', and none in '{best[0].name}'.")
    return best[0]


def read_sheet(path: Path, roles: Sequence[str], suffice: Callable[[set[str]], bool], wanted: str) -> Sheet:
    """The table whose header's roles suffice, with a column for each of `roles` that it has."""
    table = find_table(path, lambda cell: parse_header(cell).role, suffice, wanted)
    used: dict[str, Column] = {}
    for role in roles:
        if role == "duration" and "end" in used and used["end"].cells:
            continue
        if column := _column_for(role, table):
            table.require_cells(role, column, filled=False)
            used[role] = column
    return Sheet(table, used)
