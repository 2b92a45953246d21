"""Writing CSV files in which a spreadsheet runs nothing, and reading them back."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bustle.support.files import atomic
from bustle.support.sheets.cells import guard, unguard


def append_rows(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Add rows to a file. A new file gets the header first."""
    with path.open("a", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerows([] if file.tell() else [map(guard, columns)])
        writer.writerows([guard(row.get(column)) for column in columns] for row in rows)


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    with atomic(path) as partial:
        append_rows(partial, columns, rows)


def read_rows(path: Path) -> list[dict[str, str]]:
    """Read back what `write_rows` wrote."""
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = (list(map(unguard, row)) if "'" in "".join(row) else row for row in csv.reader(file))
    return [dict(zip(header, row, strict=True)) for row in rows]
