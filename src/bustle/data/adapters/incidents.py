"""Long recordings with a sheet of when things happened: `path,start,end`, and perhaps `label`, `camera`, `split`."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bustle.data.adapters.folder import SPLITS
from bustle.data.manifest import NORMAL, Incident, Manifest, gist, of_recordings, recording, spellings
from bustle.data.normal import normal_among
from bustle.data.recordings import timeline_of, unreadable_among
from bustle.support.errors import BustleError, unknown
from bustle.support.files import child, is_video, locate, natural_order
from bustle.support.progress import clock
from bustle.support.sheets import NoSuchTable, number, read_columns, row_name

_COLUMNS = ("path", "start", "end")
_OPTIONAL = ("label", "camera", "split", "labelled_by")
_CLOCK = re.compile(r"(?:([0-9]{1,6}):)?([0-9]{1,6}):([0-5][0-9](?:[.,][0-9]+)?) ?([ap]m)?")
_SLACK = 1.0  # Seconds past the end that are taken for rounding.
_MOST_FAULTS_SHOWN = 10


def seconds_in(text: str, length: float) -> float:
    """Seconds, H:MM:SS or M:SS, in a recording of that length."""
    if not (match := _CLOCK.fullmatch(text.casefold())):
        if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", text) and int(text.replace(",", "")) < length:
            raise ValueError(f"'{text}' is ambiguous: the comma may mark decimals or thousands. Write H:MM:SS")
        try:
            return number(text)
        except ValueError:
            raise ValueError(f"'{text}' is not a time into the recording. Write seconds, or H:MM:SS") from None
    hours, minutes, seconds = int(match[1] or 0), int(match[2]), number(match[3])
    if match[4]:  # Excel shows 0:05:30 as 12:05:30 AM in some formats.
        hours = hours % 12 + 12 * (match[4] == "pm")
    if match[1] is None and minutes < 60 and 3600 + 60 * minutes + seconds < length:
        raise ValueError(
            f"'{text}' is ambiguous in a recording of over an hour, since Excel hides hours. Write H:MM:SS"
        )
    return 3600 * hours + 60 * minutes + seconds


def _incident(row: dict[str, str], length: float, label: str) -> Incident | None:
    """None for a row that only lists a recording, or calls a time normal."""
    if not row.get("start") and not row.get("end"):
        if row.get("label") and label != NORMAL:
            raise ValueError(f"this {label} has no start and no end")
        return None
    for column in ("start", "end"):
        if not row.get(column):
            raise ValueError(f"the {column} is missing")
    start, end = seconds_in(row["start"], length), seconds_in(row["end"], length)
    if start >= length or end > length + _SLACK:
        late = row["start" if start >= length else "end"]
        raise ValueError(f"{late} is past the end of {row['path']}, which lasts {clock(length)}")
    if not 0 <= start < end:
        raise ValueError(f"the start ({row['start']}) must be 0 or later, and before the end ({row['end']})")
    if not label:
        raise ValueError("the label is missing, though other rows have one")
    return None if label == NORMAL else Incident(start, min(end, length), label)


def _normal_labels(labels: Sequence[str], asked: Sequence[str] | None) -> list[str]:
    """The labels that mark no incident. `normal` is always one, whatever is asked."""
    chosen = normal_among(labels, asked and [name for name in asked if gist(name) != NORMAL])
    return [label for label in labels if label in chosen or gist(label) == NORMAL]


@dataclass(frozen=True)
class Incidents:
    camera: str | None = None  # Take only this camera's recordings.

    @staticmethod
    def sheet_at(path: Path) -> Path | None:
        return path if path.is_file() else child(path, "incidents.xlsx") or child(path, "incidents.csv")

    def recognises(self, path: Path) -> bool:
        if (sheet := self.sheet_at(path)) is None or is_video(sheet):
            return False
        try:
            rows = read_columns(sheet, _COLUMNS, ["label"], _COLUMNS)
        except NoSuchTable:
            return False
        return any(row.get("start") or row.get("end") for _, row in rows) or not any(r.get("label") for _, r in rows)

    def read(
        self, path: Path, wanted: Callable[[str], bool] = lambda written: True, *, normal: Sequence[str] | None = None
    ) -> Manifest:
        if (sheet := self.sheet_at(path)) is None:
            raise BustleError(f"{path} holds no incidents.xlsx or incidents.csv. Pass the sheet itself.")
        listed = read_columns(sheet, _COLUMNS, [*_OPTIONAL, "id", "fold"], ("start", "end"))
        if listed and {"id", "fold", "split"} <= listed[0][1].keys():
            raise BustleError(
                f"{sheet} is a run's split, and counts frames. To train on that split, delete its start and end."
            )
        rows = [(line, row) for line, row in listed if wanted(row["path"])]
        videos = {line: locate(sheet, row["path"]) for line, row in rows}
        causes, seconds = unreadable_among(list(videos.values())), cache(lambda video: timeline_of(video).seconds)
        written = spellings(row.get("label", "") for _, row in rows)
        calm = _normal_labels([name for name in dict.fromkeys(written.values()) if name], normal)
        labels = {name: NORMAL if usual in calm else usual for name, usual in written.items()}
        labels = labels if any(labels) else {"": "incident"}
        incidents: dict[Path, set[Incident]] = defaultdict(set)
        about: dict[str, dict[Path, str]] = {"camera": {}, "split": {}}
        faults = []
        for line, row in rows:
            video, label = videos[line], row.get("label", "")
            try:
                if video in causes:
                    raise ValueError(f"cannot read {video}: {causes[video]}")
                incident = _incident(row, seconds(video), labels[label])
                incidents[video] |= {incident} if incident else set()
                if (split := gist(row.get("split", ""))) and split not in SPLITS:
                    raise ValueError(f"the split must be train, val or test, not '{row['split']}'")
                for column, value in (("camera", gist(row.get("camera", ""))), ("split", SPLITS.get(split))):
                    if value and about[column].setdefault(video, value) != value:
                        raise ValueError(f"{row['path']} is listed before with another {column}")
            except ValueError as error:
                faults.append(f"{row_name(sheet, line)}: {error}.")
        if faults:
            more = [f"And {len(faults) - _MOST_FAULTS_SHOWN} more rows."] * (len(faults) > _MOST_FAULTS_SHOWN)
            raise BustleError("\n".join([*faults[:_MOST_FAULTS_SHOWN], *more]))
        for column, known in about.items():
            if known and (lacking := [line for line, video in videos.items() if video not in known]):
                raise BustleError(f"{row_name(sheet, lacking[0])}: the {column} is missing, though others have one.")

        cameras = about["camera"]
        if self.camera is not None:
            if (chosen := gist(str(self.camera))) not in cameras.values():
                raise unknown("camera", chosen, set(cameras.values()))
            cameras = {video: name for video, name in cameras.items() if name == chosen}
        samples = [
            recording(
                (video.relative_to(sheet.parent) if video.is_relative_to(sheet.parent) else video).as_posix(),
                video,
                sorted(incidents[video], key=lambda incident: (incident.end, incident.label)),
                split=about["split"].get(video, ""),
            )
            for video in sorted(cameras or incidents, key=lambda video: natural_order(str(video)))
        ]
        by_model = any(row.get("labelled_by", "").casefold() == "model" for _, row in rows)
        notes = ["Some or all of the labels are model-labelled, by the paper's rule."] * by_model
        return of_recordings(
            sheet.stem, samples, cameras=sorted(set(cameras.values())), notes=notes, normal_labels=calm
        )
