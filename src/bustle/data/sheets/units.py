"""Choosing one reading for a sheet's times, and refusing one that is likely to be wrong."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from bustle.data.sheets.columns import Sheet
from bustle.data.sheets.headers import parse_header
from bustle.data.sheets.times import Times, as_thousands
from bustle.support.errors import BustleError
from bustle.support.sheets import ShortTime
from bustle.support.timeline import Timeline

Timelines = Mapping[int, Timeline]  # By row number.
_FEW_ROWS = 3
_LONG_SECONDS = 60


def _units(sheet: Sheet, asked: str | None) -> dict[str, str]:
    """Each column's unit: its header's, else the one asked for, else that of the other column."""
    second = "duration" if sheet.has("duration") or "end" not in sheet.used else "end"
    stated = {role: parse_header(sheet.used[role].name).unit for role in ("start", second)}
    if asked in {"m.ss", "m:ss"}:
        stated = {role: asked if unit in {"minutes", "m:ss"} else unit for role, unit in stated.items()}
    if asked and not {"", asked} & {*stated.values()}:
        raise sheet.table.refusal(f"data.unit={asked} goes against the unit in its headers.")
    if second == "end":
        return {role: unit or asked or max(stated.values()) for role, unit in stated.items()}
    if not asked and not stated[second] and stated["start"] in {"ms", "minutes", "hours", "frames", "m.ss"}:
        raise sheet.table.refusal("the start has a unit and the duration none. Give it one, as in 'duration (s)'.")
    return {role: unit or asked or "" for role, unit in stated.items()}


def _as(times: Times, unit: str) -> Times:
    return replace(times, units=dict.fromkeys(times.units, unit), short="")


def _spans(times: Times, timelines: Timelines) -> list[tuple[float, float]]:
    """Those of the rows that lie in their recordings, when read in this way."""
    spans = []
    for line, timeline in timelines.items():
        with suppress(ValueError):
            spans.append(times.span(line, timeline))
    return spans


def _mostly_fit(times: Times, timelines: Timelines) -> bool:
    """Whether a reading suits the recordings. A mistyped row does not rule it out."""
    return len(_spans(times, timelines)) >= len(timelines) / 2


def _ambiguous(times: Times, line: int, doubt: str, *units: str) -> BustleError:
    first, second = times.written(line)
    options = " or ".join(f"data.unit={unit}" for unit in units)
    return BustleError(
        f"{times.sheet.where(line)}: '{first}' and '{second}' may be {doubt}. "
        f"Write H:MM:SS, or pass {options} if that is what is meant."
    )


def _with_time_cells(times: Times, timelines: Timelines) -> Times:
    """Choose for all time cells that show no seconds: Excel stores a typed 0:05 as five minutes."""
    cells = [(line, cell) for line in timelines for cell in times.written(line) if isinstance(cell, ShortTime)]
    stored, typed = replace(times, short="h:mm"), replace(times, short="m:ss")
    if hiding := [(line, cell) for line, cell in cells if cell.count(":") > 1]:
        if "m:ss" in times.units.values():
            line, cell = hiding[0]
            raise BustleError(f"{times.sheet.where(line)}: a cell holds {cell}, so its column is not M:SS.")
        return stored
    if not cells or not {*times.units.values()} <= {"", "seconds"}:
        return times
    short = {line: timelines[line] for line, _ in cells}
    if not _mostly_fit(stored, short):
        return typed
    if len(_spans(typed, short)) < len(_spans(stored, short)):
        return stored
    raise _ambiguous(
        times, cells[0][0], "hours and minutes, as the cells store, or minutes and seconds", "h:mm", "m:ss"
    )


def _may_be_frames(times: Times, timelines: Timelines, cells: list[str]) -> bool:
    """Whether these are a few unround whole numbers, which as seconds make every row last over a minute.

    Of more rows of frame numbers, some would lie past the end as seconds.
    """
    if len(timelines) > _FEW_ROWS or not all(map(str.isdecimal, cells)) or all(cell[-1] == "0" for cell in cells):
        return False
    spans = _spans(times, timelines)
    ends_with_recording = {end for _, end in spans} & {timeline.seconds for timeline in timelines.values()}
    return len(spans) == len(timelines) and not ends_with_recording and all(b - a > _LONG_SECONDS for a, b in spans)


def _may_mark_thousands(times: Times, timelines: Timelines) -> bool:
    """Whether every point is placed as in 1.234, and gives a time within the recording if it is for thousands."""
    pointed = [(cell, line) for line in timelines for cell in times.written(line) if re.fullmatch(r"\d*\.\d+", cell)]
    return bool(pointed) and all(0 < (as_thousands(cell) or 0) <= timelines[line].seconds for cell, line in pointed)


def _refuse_likely_misreading(times: Times, timelines: Timelines) -> None:
    """Refuse times that suit another reading too. True seconds seldom still fit when made 60 times as long."""
    first, units = min(timelines), {*times.units.values()}
    cells = [cell for line in timelines for cell in times.written(line)]
    fractions = {match[1] for cell in cells if (match := re.fullmatch(r"[0-9]*[.,]([0-9]+)", cell))}
    dotted = all(re.fullmatch(r"[0-9]+([.,][0-5][0-9]?)?", cell) for cell in cells)
    plain_decimals = {"0", "00", "5", *(("25", "50") * ("minutes" in units))}
    dotted = dotted and units in ({""}, {"minutes"}) and not fractions <= plain_decimals
    if dotted and _mostly_fit(_as(times, "m.ss"), timelines):
        unit = max(units) or "seconds"
        raise _ambiguous(times, first, f"minutes and seconds, or {unit} with decimals", "m.ss", unit)
    if units <= {"", "seconds"} and _may_mark_thousands(times, timelines):
        line = next(line for line in timelines if any(map(as_thousands, times.written(line))))
        raise _ambiguous(times, line, "written with a point between thousands, or with decimals", "seconds")
    if units != {""}:
        return
    if _may_be_frames(times, timelines, cells):
        raise _ambiguous(times, first, "frame numbers, or seconds", "frames", "seconds")
    in_two_parts = not times.short and all(re.fullmatch("[0-9]+:[0-9]+", cell) for cell in cells)
    if in_two_parts and len(timelines) >= _FEW_ROWS and len(_spans(_as(times, "h:mm"), timelines)) == len(timelines):
        raise _ambiguous(times, first, "hours and minutes, or minutes and seconds", "h:mm", "m:ss")
    if all(re.fullmatch(r"0|0[.,][0-9]+|[0-9.,]+[eE]-[0-9]+", cell) for cell in cells) and any(
        f[4:] for f in fractions
    ):
        raise _ambiguous(times, first, "fractions of a day, from time cells that lost their format", "seconds")


def times_of(sheet: Sheet, timelines: Timelines, asked: str | None) -> Times:
    """The reading of a sheet's times. `asked` is the user's `data.unit`."""
    times = Times(sheet, _units(sheet, asked))
    timed = {line: timeline for line, timeline in timelines.items() if times.written(line)}
    times = _with_time_cells(times, timed)
    if timed and not asked:
        _refuse_likely_misreading(times, timed)
    return times


def other_units(times: Times, timelines: Timelines) -> list[str]:
    """The units in which all rows would lie in their recordings, for plain numbers that do not as seconds."""
    timed = {line: timeline for line, timeline in timelines.items() if times.written(line)}
    if any(times.units.values()) or len(_spans(times, timed)) == len(timed):
        return []
    return [unit for unit in ("frames", "ms") if len(_spans(_as(times, unit), timed)) == len(timed)]
