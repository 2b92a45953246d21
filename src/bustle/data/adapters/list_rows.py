"""The rows of a list file: `VIDEO LABEL`, or mmaction2's `FOLDER FRAMES LABEL`. A path may hold spaces."""

import re
from pathlib import Path
from typing import NamedTuple

from bustle.support.errors import BustleError
from bustle.support.files import VIDEO_SUFFIXES
from bustle.support.sheets import read_head, read_text, require_text, row_name

SUFFIXES = (".txt", ".csv", ".tsv", ".list", ".lst")
_KINDS = "|".join(re.escape(suffix) for suffix in sorted(VIDEO_SUFFIXES))
_VIDEO_ROW = re.compile(rf'"?(.+(?:{_KINDS}))((?:[\s,;|"]+-?\d+(?:\.0+)?)*)[\s,;|"]*', re.IGNORECASE)
_FOLDER_ROW = re.compile(r"(\S.*?)((?:\s+-?\d+){0,2})")
_NOT_A_ROW = re.compile(r'#(\s.*)?|[\s,;|"]*')  # HMDB51 has names that start with a `#`.
_NUMBER = re.compile(r"(?<![.\d])-?\d+")
ONE_LABEL = "expected a path and one label. Lists with several labels for a clip, or with offsets, are not read"


class Row(NamedTuple):
    line: int
    path: str  # With forward slashes.
    numbers: tuple[int, ...]
    is_video: bool


def _parsed(line: int, text: str) -> Row:
    match = (video := _VIDEO_ROW.fullmatch(text)) or _FOLDER_ROW.fullmatch(text)
    assert match
    return Row(line, match[1].replace("\\", "/"), tuple(map(int, _NUMBER.findall(match[2]))), bool(video))


def is_list(file: Path) -> bool:
    """Whether a file starts with such rows. A sheet starts with a header or a title instead."""
    if file.suffix.lower() not in SUFFIXES or not file.is_file():
        return False
    rows = [_parsed(0, text) for text in map(str.strip, read_head(file)) if not _NOT_A_ROW.fullmatch(text)]
    if rows and rows[0].is_video and len(rows[0].numbers) == 1:
        return True
    return bool(rows) and all(row.is_video or row.numbers for row in rows)


def rows_of(file: Path) -> list[Row]:
    rows = []
    for line, text in enumerate(map(str.strip, read_text(file).split("\n")), 1):
        if _NOT_A_ROW.fullmatch(text):
            continue
        rows.append(row := _parsed(line, require_text(where := row_name(file, line), text)))
        if row.is_video != rows[0].is_video:
            raise BustleError(
                f"{where}: expected a video's path and a whole number, or folders of frames in every row."
            )
        if row.is_video and len(row.numbers) > 1:
            raise BustleError(f"{where}: {ONE_LABEL}.")
    return rows
