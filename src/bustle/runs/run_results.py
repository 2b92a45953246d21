"""What a job has found so far, and writing it into its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bustle.data.manifest import Manifest
from bustle.data.splits.clips import Split
from bustle.evaluation.alarm_curve import curve
from bustle.evaluation.events import AlarmRule
from bustle.evaluation.frames import frame_metrics, pixel_metrics, write_frame_tables
from bustle.evaluation.passes import Pass, frames_a_second
from bustle.runs import alarms, results
from bustle.support.formats import FORMATS


@dataclass
class RunResults:
    folder: Path
    manifest: Manifest
    split: Split
    scores: np.ndarray  # A row for each test sample, fold after fold.
    metrics: dict[str, Any] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)  # What `run.json` should add.

    def show(self, exhibits: Mapping[str, list[dict[str, Any]]]) -> None:
        for kind, more in exhibits.items():
            self.record[kind] = [*self.record.get(kind, []), *more]

    def add_passes(self, passes: Sequence[Pass], delay: float, rule: AlarmRule, rate: float | None) -> None:
        """Full passes over the validation and the test recordings."""
        points = curve([one.watched for one in passes], rule, delay)
        figures = alarms.settle(self.folder, points, rule, rate)
        self.metrics |= (figures if alarms.worth_showing(points) else {}) | {
            "frames_per_second": frames_a_second(passes)
        }
        self.metrics |= pixel_metrics([one for one in passes if one.watched.recording.split == "test"])
        self.show(alarms.exhibits(points))
        alarms.write_recordings(self.folder, self.manifest.watched)

    def write(self, seen: np.ndarray, *, by_frame: bool) -> None:
        split, classes = self.split, list(self.manifest.classes)
        if by_frame:
            tested = [split.clips[index] for _, index in results.tested(split)]
            self.show(write_frame_tables(self.folder, self.manifest, tested, self.scores))
            self.metrics |= frame_metrics(results.predictions_of(split, classes, self.scores), classes)
        if by_frame or (self.manifest.watched and not self.manifest.crops):
            self.record["samples"] = "frames" if by_frame else "windows"
        shown = {table["file"] for table in self.record.get("tables", [])}
        others = sorted({f"tables/{file.name}" for file in self.folder.glob("tables/*.csv")} - shown)
        self.show({"tables": [{"file": file, "show": False} for file in others]})
        results.write_split(self.folder, split, self.manifest)
        self.record["split_format"] = FORMATS["split"]
        results.write_scores(self.folder, split, classes, self.scores, seen, self.metrics)
