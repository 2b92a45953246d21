"""What a column looks like, by its cells and by single words of its header."""

import itertools
import re
from collections.abc import Collection, Sequence
from pathlib import PurePath

from bustle.data.manifest import gist
from bustle.data.normal import sounds_normal
from bustle.data.sheets.headers import SPLITS, words_of
from bustle.support.files import VIDEO_SUFFIXES
from bustle.support.sheets import Column, number

NO_TIME = {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "n/a", "na", "nan", "none", "null", "-1"}
_EDGE_WORDS = {"start", "begin", "onset", "end", "stop", "finish"}
_TIME_WORDS = {"time", "times", "timestamp", "timecode", "frame", "interval", "range", "span", "sec", "seconds", "ms"}
_LABEL_WORDS = {"label", "class", "category", "type", "behavior", "behaviour", "event", "action", "activity"}
# A header with one of these words is about something else.
_OTHER_WORDS = {
    *("note", "notes", "comment", "comments", "remark", "remarks", "description", "details", "memo", "status"),
    *("annotator", "author", "reviewer", "observer", "operator", "by", "subject", "person", "verified", "checked"),
    *("location", "site", "place", "zone", "area", "scene", "camera", "cam", "weather", "source", "url"),
    *("date", "day", "recorded", "created", "modified", "id", "index", "fold", "confidence", "score", "share"),
    *("severity", "priority", "file", "format", "codec", "fps", "rate", "width", "height", "size", "count"),
    *("duration", "length", "total", "num", "x", "y", "w", "h"),
}
_NUMBER = r"[0-9]{1,12}([.,][0-9]+)?"
_CLOCK = rf"([0-9]+[:;] ?){{1,3}}{_NUMBER}( ?[ap]m)?|({_NUMBER} ?(h|m|min|s|sec) ?){{1,3}}"
_TIME = rf"({_CLOCK}|{_NUMBER})"
_RANGE = rf"[(\[]?{_TIME} ?([-\N{{EN DASH}}~]|to|, ) ?{_TIME}[)\]]?([;,] ?.*)?"
_NAME = r"[^\W\d_]+([ _/-]+[^\W\d_]+){0,2}\.?"


def _mostly(column: Column, pattern: str) -> bool:
    cells = [cell.casefold() for cell in column.cells.values() if cell.casefold() not in NO_TIME]
    return sum(bool(re.fullmatch(pattern, cell[:200])) for cell in cells) > len(cells) / 2


def _counts_rows(column: Column) -> bool:
    cells = list(column.cells.values())
    return len(cells) > 2 and any(cells == [str(first + n) for n in range(len(cells))] for first in (0, 1))


def _is_prose(column: Column) -> bool:
    return _mostly(column, r"(?s)(\S+\s+){4}.*") and len(set(column.cells.values())) > len(column.cells) / 2


def can_be(role: str, column: Column) -> bool:
    """Whether its cells allow what its header suggests: `From` may hold people, and `Event` may number the rows."""
    cells = column.cells.values()
    if role in {"start", "end", "duration"}:
        return any(re.search("[0-9]", cell) for cell in cells)
    if role == "split":
        return any(gist(cell) in SPLITS for cell in cells)
    if role == "label":
        words = words_of(column.name)
        numbers_rows = _counts_rows(column) and words & {"event", "incident"}
        return bool(words & {"label", "class", "category"}) or not (_is_prose(column) or numbers_rows)
    return True


def plainly_is(role: str, column: Column) -> bool:
    """Whether its cells set it above another column for that role: files above titles, and names above numbers."""
    if role == "path":
        return any(PurePath(cell).suffix.lower() in VIDEO_SUFFIXES for cell in column.cells.values())
    return role in {"label", "camera", "scene"} and not _mostly(column, _NUMBER)


def _ascend(first: Column, second: Column) -> bool:
    try:
        return all(number(first.cells[line]) < number(second.cells[line]) for line in first.cells.keys() & second.cells)
    except ValueError:
        return False


def like_times(columns: Sequence[Column]) -> list[Column]:
    """Those that seem to hold times into a recording."""
    found, numbers = [], []
    for column in columns:
        if (words := words_of(column.name)) & _OTHER_WORDS and not words & _EDGE_WORDS:
            continue
        if _mostly(column, f"{_CLOCK}|{_RANGE}"):
            found.append(column)
        elif _mostly(column, _NUMBER):
            found += [column] * bool(words & (_EDGE_WORDS | _TIME_WORDS))
            numbers += [column] * (not _counts_rows(column))
    return found or next((list(pair) for pair in itertools.pairwise(numbers) if _ascend(*pair)), [])


def like_labels(column: Column, lines: Collection[int]) -> bool:
    """Whether it seems to say what happens in those rows."""
    cells = [gist(cell) for line, cell in column.cells.items() if line in lines]
    names, words = set(cells), words_of(column.name)
    if words & _OTHER_WORDS:
        return _mostly(column, _NAME) and any(map(sounds_normal, names - {"none", "nothing"}))
    if any(sounds_normal(name) or sounds_normal(f"no {name}") for name in names):
        return True
    if len(cells) <= len(lines) / 2 or names <= SPLITS.keys() or _is_prose(column) or _counts_rows(column):
        return False
    is_flag = names == {"0", "1"} and len(cells) > 2
    return bool(words & _LABEL_WORDS) or is_flag or (len(names) > 1 and _mostly(column, _NAME))
