"""Hajj-Crowd-2021, which labels whole videos, and HAJJv2, which boxes the abnormal people in each frame."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bustle.data.adapters.folder import class_level
from bustle.data.adapters.normal_footage import NormalFootage
from bustle.data.manifest import Incident, Manifest, Sample, Skipped, gist, of_recordings, recording
from bustle.data.masks import BoxMasks
from bustle.data.normal import sounds_normal
from bustle.data.recordings import runs_in, timeline_of, unreadable_among
from bustle.data.sheets.headers import SPLITS
from bustle.support.errors import BustleError
from bustle.support.files import child, is_video, listing, subfolders
from bustle.support.sheets import number, read_columns, row_name, whole_number

_BOX = ("x", "y", "width", "height")


class HajjCrowd:
    def recognises(self, path: Path) -> bool:
        classes = subfolders(class_level(path)) if "hajj" in path.name.casefold() else []
        return len(classes) == 2 and any(sounds_normal(folder.name) for folder in classes)

    def read(self, path: Path) -> Manifest:
        found = NormalFootage().read(path)
        credit = "Hajj-Crowd-2021, made and labelled by Bhuiyan et al. (Journal of Big Data, 2023)."
        return replace(found, whole=len(found.samples) == 200, notes=[credit, *found.notes])


def _parts(path: Path) -> list[tuple[str, Path, Path]]:
    """(split, folder of videos, folder of labels)."""
    named = (
        (SPLITS.get(part.name.casefold()), child(part, "Videos"), child(part, "Labels")) for part in subfolders(path)
    )
    return [(split, videos, labels) for split, videos, labels in named if split and videos and labels]


@dataclass(frozen=True)
class HajjV2:
    # Nearly every frame has someone who sits, sleeps or stands, so those do not count by default.
    classes: Sequence[str] = ("moving_in_opposite", "different_crowd_direction", "running", "moving_non_human_object")

    def recognises(self, path: Path) -> bool:
        return bool(_parts(path))

    def read(self, path: Path) -> Manifest:
        samples, skipped = [], []
        for split, folder, labels in _parts(path) or [part for inner in subfolders(path) for part in _parts(inner)]:
            videos = list(filter(is_video, listing(folder)))
            causes = unreadable_among(videos)
            for video in videos:
                sheets = [s for s in listing(labels) if s.name.casefold().startswith(f"hajjdataset_v{video.stem}_")]
                if video in causes or not sheets:
                    skipped.append(Skipped(str(video), causes.get(video, "it has no label file")))
                else:
                    samples.append(self._recording(video, sheets[0], split))
        notes = [
            f"HAJJv2, made and labelled by Alafif et al. (2023). Abnormal here: {', '.join(self.classes)}.",
            "Its training and test videos are reported to share recordings.",
        ]
        return of_recordings("hajjv2", samples, notes=notes, skipped=skipped)

    def _recording(self, video: Path, sheet: Path, split: str) -> Sample:
        line, boxes = timeline_of(video), defaultdict(list)
        for row_number, row in read_columns(sheet, ["frame_no", *_BOX, "classes"]):
            try:
                frame, box = whole_number(row["frame_no"]), [round(number(row[column])) for column in _BOX]
            except ValueError as error:
                raise BustleError(f"{row_name(sheet, row_number)}: {error}.") from error
            if gist(row["classes"]) in self.classes:
                boxes[frame - 1].append(tuple(box))
        abnormal = runs_in(np.array([index in boxes for index in range(len(line))]))
        incidents = [Incident(line.time_at(start), line.time_at(end)) for start, end in abnormal]
        return recording(f"{split}/{video.name}", video, incidents, split=split, masks=BoxMasks(sheet, dict(boxes)))
