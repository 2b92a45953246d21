"""Writing a run's results into its folder. Trained, fused and evaluated runs all go through here."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bustle.evaluation.alarm_curve import curve
from bustle.evaluation.frames import frame_metrics, pixel_metrics, write_frame_tables
from bustle.evaluation.passes import Pass, frames_a_second
from bustle.evaluation.results import RunResults
from bustle.evaluation.ten_seconds import ten_second_metrics
from bustle.runs import alarms, results
from bustle.support.formats import FORMATS


def write_alarms(
    folder: Path, found: RunResults, passes: Sequence[Pass], delay: float, alarm: alarms.Alarm, rate: float | None
) -> None:
    """Count the alarms in full passes over the validation and the test recordings, and store the rule."""
    points = curve([one.watched for one in passes], alarm, delay)
    figures = alarms.settle(folder, points, alarm, rate)
    found.metrics |= (figures if alarms.worth_showing(points) else {}) | {"frames_per_second": frames_a_second(passes)}
    found.metrics |= pixel_metrics([one for one in passes if one.watched.recording.split == "test"])
    found.show(alarms.exhibits(points))
    alarms.write_recordings(folder, found.manifest.watched)


def write_results(folder: Path, found: RunResults, seen: np.ndarray, *, by_frame: bool) -> None:
    """Write the split, the predictions and the metrics. `seen` marks the test samples whose scene was trained on."""
    split, manifest, classes = found.split, found.manifest, list(found.manifest.classes)
    if by_frame:
        tested = [split.clips[index] for _, index in results.tested(split)]
        found.show(write_frame_tables(folder, manifest, tested, found.scores))
        predictions = results.predictions_of(split, classes, found.scores)
        found.metrics |= frame_metrics(predictions, classes)
        found.metrics |= ten_second_metrics([clip.sample for clip in tested], predictions)
    if by_frame or (manifest.watched and not manifest.crops):
        found.record["samples"] = "frames" if by_frame else "windows"
    shown = {table["file"] for table in found.record.get("tables", [])}
    others = sorted({f"tables/{file.name}" for file in folder.glob("tables/*.csv")} - shown)
    found.show({"tables": [{"file": file, "show": False} for file in others]})
    results.write_split(folder, split, manifest)
    found.record["split_format"] = FORMATS["split"]
    results.write_scores(folder, split, classes, found.scores, seen, found.metrics)
