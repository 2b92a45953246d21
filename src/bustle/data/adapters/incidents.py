"""Long recordings with a sheet of when things happened: `path,start,end`, and perhaps `label`, `camera`, `split`."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bustle.data.manifest import Incident, Manifest, SheetRow, gist, of_recordings, recording, spellings
from bustle.data.normal import Decided, labels_without_alarm
from bustle.data.recordings import timeline_of, unreadable_among
from bustle.data.sheets.columns import TIMES, Sheet, quoted, read_sheet
from bustle.data.sheets.contents import like_labels
from bustle.data.sheets.times import UNITS, Times
from bustle.data.sheets.units import other_units, times_of
from bustle.support.errors import BustleError, require_choice, unknown
from bustle.support.files import child, is_video, natural_order
from bustle.support.sheets import NoSuchTable

_MOST_FAULTS_SHOWN = 10
_YES, _NO = {"1", "1.0", "yes", "y", "true"}, {"0", "0.0", "no", "n", "false"}


def _sheet(path: Path) -> Sheet:
    def suffice(roles: set[str]) -> bool:
        return {"path", "start"} <= roles and bool({"end", "duration"} & roles)

    return read_sheet(path, ["path", *TIMES, "label", "camera", "split"], suffice, "path, start and end")


def _require_columns(sheet: Sheet) -> None:
    table = sheet.table
    if {"id", "fold", "split"} <= {column.name.casefold() for column in table.columns}:
        raise BustleError(
            f"{table.path} is a run's split, and counts frames. To train on that split, delete its start and end."
        )
    sheet.require("path")
    if "start" not in sheet.used or not {"end", "duration"} & sheet.used.keys():
        raise table.refusal("an incident sheet needs a column of start times, and one of end times or durations.")
    timed = sheet.used["start"].cells
    if not sheet.has("label") and (labels := [column for column in sheet.unused if like_labels(column, timed)]):
        raise table.refusal(
            f"there seem to be labels in {quoted(labels)}. Call the column of labels 'label'. "
            "Delete one that holds none, or call it 'notes'."
        )


def _normal_labels(sheet: Sheet, labels: Sequence[str], asked: Sequence[str] | None) -> list[str]:
    """The labels that mark no incident. `normal` is always one, whatever is asked."""
    denials = [label for label in labels if gist(label) in _NO]
    calm, unasked = labels_without_alarm(labels, asked), asked is None or isinstance(asked, Decided)
    if unasked and denials and not {*denials} & {*calm} and {gist(label) for label in labels} <= _NO | _YES:
        raise sheet.table.refusal(
            f"its labels only say yes or no. Pass normal={denials[0]} if '{denials[0]}' marks no incident, "
            "or else normal=[]."
        )
    return calm


def _rows(
    sheet: Sheet, videos: Mapping[int, Path], labels: Mapping[str, str], calm: Sequence[str], unit: str | None
) -> tuple[list[SheetRow], Times]:
    """The rows with their times in seconds. All the rows that are at fault are named at once."""
    causes, timeline = unreadable_among(list(videos.values())), cache(timeline_of)
    timelines = {line: timeline(video) for line, video in videos.items() if video not in causes}
    times, rows, faults = times_of(sheet, timelines, unit), [], []
    for line, video in videos.items():
        label, span = labels.get(written := sheet.cell("label", line), ""), None
        try:
            if video in causes:
                raise ValueError(f"cannot read {video}: {causes[video]}")
            if times.written(line):
                # Unlisted time is normal anyway, so a normal row's end may be a rough one.
                span = times.span(line, timelines[line], may_overrun=label in calm)
                if not label:
                    raise ValueError("the label is missing, though other rows have one")
            elif written and label not in calm:
                raise ValueError(f"this {label} has no start and no end. If it is no incident, name it in normal=")
            sheet.split(line)
            rows.append(SheetRow(line, sheet.cell("path", line), label if span or written else "", span))
        except ValueError as error:
            faults.append(f"{sheet.where(line)}: {error}.")
    if faults:
        more = [f"And {len(faults) - _MOST_FAULTS_SHOWN} more rows."] * (len(faults) > _MOST_FAULTS_SHOWN)
        hints = [f"All the times would fit as {name}: pass data.unit={name}." for name in other_units(times, timelines)]
        raise BustleError("\n".join([*faults[:_MOST_FAULTS_SHOWN], *more, *hints]))
    return rows, times


def _of_each_video(sheet: Sheet, videos: Mapping[int, Path], role: str, cell: Callable[[int], str]) -> dict[Path, str]:
    """The camera or the split of every video, or of none."""
    known: dict[Path, str] = {}
    for line, video in videos.items():
        if (value := cell(line)) and known.setdefault(video, value) != value:
            raise BustleError(f"{sheet.where(line)}: {sheet.cell('path', line)} is listed before with another {role}.")
    if known and (lacking := [line for line, video in videos.items() if video not in known]):
        raise BustleError(f"{sheet.where(lacking[0])}: the {role} is missing, though others have one.")
    return known


@dataclass(frozen=True)
class Incidents:
    camera: str | None = None  # Take only this camera's recordings.
    unit: str | None = None  # Of times whose header names none.

    @staticmethod
    def sheet_at(path: Path) -> Path | None:
        return path if path.is_file() else child(path, "incidents.xlsx") or child(path, "incidents.csv")

    def recognises(self, path: Path) -> bool:
        if (file := self.sheet_at(path)) is None or is_video(file):
            return False
        try:
            sheet = _sheet(file)
        except NoSuchTable:
            return path.is_dir()  # To be refused, or folders of days would pass for classes.
        return sheet.has("start") or sheet.has("end") or not sheet.has("label")

    def read(
        self, path: Path, wanted: Callable[[str], bool] = lambda written: True, *, normal: Sequence[str] | None = None
    ) -> Manifest:
        if self.unit is not None:
            require_choice("data.unit", str(self.unit), UNITS)
        if (file := self.sheet_at(path)) is None:
            raise BustleError(f"{path} holds no incidents.xlsx or incidents.csv. Pass the sheet itself.")
        _require_columns(sheet := _sheet(file))
        videos = {line: sheet.video(line) for line, name in sheet.used["path"].cells.items() if wanted(name)}
        labels = spellings(filter(None, (sheet.cell("label", line) for line in videos))) or {"": "incident"}
        calm = _normal_labels(sheet, list(dict.fromkeys(labels.values())), normal)
        rows, times = _rows(sheet, videos, labels, calm, self.unit)
        splits = _of_each_video(sheet, videos, "split", sheet.split)
        cameras = _of_each_video(sheet, videos, "camera", lambda line: gist(sheet.cell("camera", line)))
        if self.camera is not None:
            if (chosen := gist(str(self.camera))) not in cameras.values():
                raise unknown("camera", chosen, set(cameras.values()))
            cameras = {video: name for video, name in cameras.items() if name == chosen}
            rows = [row for row in rows if videos[row.line] in cameras]

        incidents: dict[Path, set[Incident]] = defaultdict(set)
        for row in rows:
            incidents[videos[row.line]] |= (
                {Incident(*row.span, row.label)} if row.span and row.label not in calm else set()
            )
        samples = [
            recording(
                (video.relative_to(file.parent) if video.is_relative_to(file.parent) else video).as_posix(),
                video,
                sorted(incidents[video], key=lambda incident: (incident.end, incident.label)),
                split=splits.get(video, ""),
            )
            for video in sorted(incidents, key=lambda video: natural_order(str(video)))
        ]
        authors = (column.cells for column in sheet.table.columns if column.name.casefold() == "labelled_by")
        by_model = any(cells.get(line, "").casefold() == "model" for cells in authors for line in videos)
        return of_recordings(
            file.stem,
            samples,
            cameras=sorted(set(cameras.values())),
            notes=["Some or all of the labels are model-labelled, by the paper's rule."] * by_model + sheet.notes,
            normal_labels=calm,
            sheet=sheet.reading(rows, {role: times.described(role) for role in times.units}),
        )
