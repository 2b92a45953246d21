"""The times in an incident sheet, as seconds into their recordings."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from bustle.data.sheets.columns import Sheet
from bustle.data.sheets.contents import NO_TIME
from bustle.support.progress import clock
from bustle.support.sheets import ShortTime, number, whole_number
from bustle.support.timeline import Timeline

UNITS = ("seconds", "ms", "minutes", "hours", "frames", "m:ss", "h:mm", "m.ss")
_SECONDS_IN = {"": 1.0, "seconds": 1.0, "ms": 0.001, "minutes": 60.0, "hours": 3600.0}
_CLOCK = re.compile(r"(?:([0-9]{1,6}):)?([0-9]{1,6}):([0-5][0-9](?:[.,][0-9]+)?)\s?([ap]m)?")
_SPELT = re.compile(
    r"(?:([0-9]{1,6})\s?h\s?)?(?:([0-9]{1,6})\s?m(?:in)?\s?)?(?:([0-9]{1,9}(?:[.,][0-9]+)?)\s?s(?:ec)?)?"
)
_DOTTED = re.compile(r"([0-9]{1,6})(?:[.,]([0-5][0-9]?))?")
_SLACK = 1.0  # Seconds past the end that are taken for rounding.


def _plain(text: str) -> str:
    """A cell in plain digits, less marks that can only be for thousands, as in 1 234 and 1,234.5."""
    text = unicodedata.normalize("NFKC", text)
    match = re.fullmatch(r"[1-9][0-9]{0,2}([,. '])[0-9]{3}(?P<more>(\1[0-9]{3})*((?!\1)[.,][0-9]+)?)", text)
    return text.replace(match[1], "") if match and (match["more"] or match[1] in " '") else text


def as_thousands(text: str) -> int | None:
    """What a cell such as 1,234 or 1.234 is, if its mark is not for decimals."""
    return int(text[:-4] + text[-3:]) if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", text) else None


def _require_no_thousands(text: str, marks: str, most: float) -> None:
    if (value := as_thousands(text)) and text[-4] in marks and value < most:
        raise ValueError(
            f"'{text}' is ambiguous: the mark may be for decimals or for thousands. "
            "Write it with no mark between thousands, or as H:MM:SS"
        )


def _clock_seconds(match: re.Match[str], length: float, unit: str) -> float:
    hours, minutes, seconds = int(match[1] or 0), int(match[2]), number(match[3])
    if match[1] is None and (match[4] or unit in {"h:mm", "hours"}):
        hours, minutes, seconds = minutes, 0, 60 * seconds
    elif match[1] is None and unit in {"", "seconds"} and minutes < 60 and 3600 + 60 * minutes + seconds < length:
        raise ValueError(
            f"'{match[0]}' is ambiguous in a recording of over an hour, since Excel hides hours. "
            "Write H:MM:SS, or pass data.unit=m:ss or data.unit=h:mm"
        )
    if match[4]:  # Excel shows 0:05:30 as 12:05:30 AM in some formats.
        hours = hours % 12 + 12 * (match[4] == "pm")
    return 3600 * hours + 60 * minutes + seconds


def seconds_in(text: str, length: float, unit: str = "") -> float:
    """The seconds that a cell gives, in a recording of that length. With no unit: seconds, M:SS or H:MM:SS."""
    text = _plain(text)
    if unit != "ms" and (match := _CLOCK.fullmatch(text.casefold())):
        return _clock_seconds(match, length, unit)
    if text and (match := _SPELT.fullmatch(text.casefold())):
        return 3600 * int(match[1] or 0) + 60 * int(match[2] or 0) + number(match[3] or "0")
    if unit == "m.ss" and (match := _DOTTED.fullmatch(text)):
        return 60 * int(match[1]) + int((match[2] or "").ljust(2, "0"))  # A spreadsheet stores 1.30 as 1.3.
    if unit not in _SECONDS_IN and text != "0":
        raise ValueError(f"'{text}' is not written as {unit.upper()}")
    scale = _SECONDS_IN.get(unit, 1.0)
    _require_no_thousands(text, ",." if unit == "ms" else ",", length / scale)
    try:
        return number(text) * scale
    except ValueError:
        raise ValueError(f"'{text}' is not a time into the recording. Write {unit or 'seconds, or H:MM:SS'}") from None


def _time_of(frame: int, timeline: Timeline) -> float:
    """When a frame is shown. One outside the recording gets a time outside it."""
    inside = min(max(frame, 0), len(timeline))
    return timeline.time_at(inside) + (frame - inside) * timeline.step


@dataclass(frozen=True)
class Times:
    """One reading of a sheet's two columns of times."""

    sheet: Sheet
    units: Mapping[str, str]  # For the start, and then for the end or the duration.
    short: str = ""  # The unit of time cells that show no seconds.

    def written(self, line: int) -> list[str]:
        """A row's two cells, or nothing if it gives no times."""
        cells = [self.sheet.cell(role, line) for role in self.units]
        return cells if any(cell and cell.casefold() not in NO_TIME for cell in cells) else []

    def unit_of(self, role: str, cell: str) -> str:
        return self.short if self.short and isinstance(cell, ShortTime) else self.units[role]

    @cached_property
    def _has_three_decimals(self) -> bool:
        return all(cell[-4:] in {".000", ",000"} for line in self.sheet.table.lines for cell in self.written(line))

    def _frame(self, cell: str, timeline: Timeline) -> int:
        """A frame's number. It is whole, so a mark in it is for thousands, unless every cell ends as 12.000 does."""
        if self._has_three_decimals:
            _require_no_thousands(cell, ",.", len(timeline))
            return whole_number(cell)
        return as_thousands(_plain(cell)) or whole_number(_plain(cell))

    def _seconds(self, role: str, cell: str, timeline: Timeline, start: float = 0.0) -> float:
        if not cell:
            raise ValueError(f"the {role} is missing")
        if (unit := self.unit_of(role, cell)) != "frames":
            return start * (role == "duration") + seconds_in(cell, timeline.seconds, unit)
        before = {"start": 0, "end": 1, "duration": timeline.index_at(start)}[role]  # The end frame is included.
        return _time_of(before + self._frame(cell, timeline), timeline)

    def span(self, line: int, timeline: Timeline, may_overrun: bool = False) -> tuple[float, float]:
        """The start and the end of a row that gives times. Raises ValueError if they do not lie in the recording."""
        (first, second), (_, role), length = self.written(line), self.units, timeline.seconds
        start = self._seconds("start", first, timeline)
        end = self._seconds(role, second, timeline, start)
        last = second if role == "end" else f"{first} + {second}"
        if start >= length or end > length * (1 + may_overrun) + _SLACK:
            frames = f" and has {len(timeline):,} frames" * ("frames" in self.units.values())
            raise ValueError(
                f"{first if start >= length else last} is past the end of {self.sheet.cell('path', line)}, "
                f"which lasts {clock(length)}{frames}"
            )
        if not 0 <= start < end:
            raise ValueError(f"the start ({first}) must be 0 or later, and before the end ({last})")
        return start, min(end, length)

    def described(self, role: str) -> str:
        """How a column was read, for the user."""
        forms = set()
        for cell in self.sheet.used[role].cells.values():
            unit, colons = self.unit_of(role, cell), cell.count(":")
            if colons:
                forms.add("H:MM:SS" if colons > 1 else "H:MM" if unit in {"h:mm", "hours"} else "M:SS")
            elif unit == "frames":
                forms.add("frames" + {"start": ", counted from 0", "end": ", the last one included"}.get(role, ""))
            elif unit in _SECONDS_IN or unit == "m.ss":
                forms.add("M.SS" if unit == "m.ss" else unit or "seconds")
        return f"{role}, in {' or '.join(sorted(forms))}" if forms else role
