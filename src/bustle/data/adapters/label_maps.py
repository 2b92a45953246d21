"""The names of the classes that list files give as numbers."""

import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from bustle.data.adapters.listed import part_named
from bustle.support.errors import BustleError
from bustle.support.files import listing
from bustle.support.sheets import find_table, read_text, require_text, row_name, whole_number

_USUAL_NAME = re.compile(r"(.*label_?map.*|.*class_?names|classes|classind|class_list)\.(txt|csv|json)", re.IGNORECASE)
_NUMBERED = re.compile(r"(\d+)[\s:]+(\S.*)")
_HEADERS = {"id": {"id", "index", "labelid", "classid"}, "name": {"name", "label", "class", "classname"}}
_SHEETS = (".csv", ".tsv", ".xlsx")


def label_map_in(folders: Iterable[Path]) -> Path | None:
    """The label map in the first of the folders that has any."""
    for folder in folders:
        if len(files := listing(folder, lambda entry: bool(_USUAL_NAME.fullmatch(entry.name)))) > 1:
            raise BustleError(f"{files[0]} and {files[1].name} could each name the classes. Choose with data.labels.")
        if files:
            return files[0]
    return None


def _from_json(file: Path) -> list[tuple[int, str]]:
    """A list of names, or an object from names to numbers as pytorchvideo's, or from numbers to names."""
    try:
        found = json.loads(read_text(file))
        pairs = list(found.items() if isinstance(found, dict) else enumerate(found))
        if not all(str(key).isdigit() for key, _ in pairs):
            pairs = [(value, key) for key, value in pairs]
        return [(int(index), require_text(str(file), name).strip('"')) for index, name in pairs]
    except (ValueError, TypeError):
        raise BustleError(f"{file}: expected JSON that pairs each class's name with its number.") from None


def _role(header: str) -> str:
    return next((role for role, words in _HEADERS.items() if _letters(header) in words), "")


def _from_sheet(file: Path) -> list[tuple[int, str]]:
    """A table of numbers and names, under a header such as `id,name`."""
    table = find_table(file, _role, {*_HEADERS}.issubset, "id and name")
    columns = []
    for role in _HEADERS:
        if len(own := [column for column in table.columns if _role(column.name) == role]) > 1:
            raise table.refusal(f"several columns could each be the {role}.")
        table.require_cells(role, own[0], filled=True)
        columns.append(own[0].cells)
    try:
        return [(whole_number(columns[0][line]), columns[1][line]) for line in table.lines]
    except ValueError as error:
        raise BustleError(f"{file}: {error}.") from None


def _from_text(file: Path) -> list[tuple[int, str]]:
    """A name on each line, as mmaction2's; or a number and a name, as `classInd.txt`."""
    lines = [require_text(row_name(file, n), text).strip() for n, text in enumerate(read_text(file).split("\n"), 1)]
    names = list(filter(None, lines))
    numbered = [(int(match[1]), match[2]) for name in names if (match := _NUMBERED.fullmatch(name))]
    if len(numbered) == len(names):
        return numbered
    if len(numbered) > len(names) / 2:
        raise BustleError(f"{file}: most lines start with a number, but not all.")
    if "" in lines[: len(names)]:
        raise BustleError(f"{row_name(file, lines.index('') + 1)} is empty, so the later names' numbers are unclear.")
    return list(enumerate(names))


def _from_folders(rows: Iterable[tuple[str, int]]) -> dict[int, str]:
    """The name of each number's folder, if every number has one of its own."""
    pairs = {(label, path.rpartition("/")[0].rpartition("/")[2]) for path, label in rows}
    names = dict(pairs)
    apart = len(pairs) == len(names) == len({*names.values()})
    return names if apart and all(name not in {"", "."} and not part_named(name) for name in names.values()) else {}


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def class_names(rows: Collection[tuple[str, int]], file: Path | None) -> dict[int, str]:
    """For the labels of (path, label) rows, in order: the map's names, or the class folders', or the numbers."""
    used, folders = sorted({label for _, label in rows}), _from_folders(rows)
    if file is None:
        return {label: folders.get(label, str(label)) for label in used}
    read = ({".json": _from_json} | dict.fromkeys(_SHEETS, _from_sheet)).get(file.suffix.lower(), _from_text)
    names = dict(pairs := read(file))
    if not len(pairs) == len(names) == len({*names.values()}):
        raise BustleError(f"{file} gives a number or a name twice.")
    if used[:1] == [0] and min(names, default=0) == 1:  # mmaction2's lists count from 0, beside a classInd.txt.
        names = {index - 1: name for index, name in names.items()}
    numbers = {_letters(name): index for index, name in names.items()}
    for label in used:
        if label not in names:
            raise BustleError(f"{file} has no name for the label {label}. It names {len(names)} classes.")
        if label in folders and (other := numbers.get(_letters(folders[label]), label)) != label:
            raise BustleError(f"{file} makes '{folders[label]}' class {other}, but the lists give that folder {label}.")
    return {label: names[label] for label in used}
