"""What a run that is scored by frame reports besides a classifier's figures."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bustle.data.cache.ingest import Clip
from bustle.data.manifest import ABNORMAL, Manifest
from bustle.data.recordings import abnormal_frames, seconds_of, timeline_of, whole_name
from bustle.evaluation.metrics import per_class, ranking
from bustle.evaluation.passes import Pass
from bustle.evaluation.predictions import Predictions
from bustle.support.sheets import write_rows

DATASET, SCORES = "tables/dataset.csv", "tables/scores.csv"
_MOST_CURVES = 24


def scores_for(frames: Sequence[Clip], passes: Sequence[Pass]) -> np.ndarray:
    """The scores (frames, 2), normal and abnormal, of frames that lie in those passes."""
    members, scores = defaultdict(list), np.empty(len(frames))
    for position, frame in enumerate(frames):
        members[frame.sample.path].append((position, frame.sample.start))
    for one in passes:
        recording = one.watched.recording
        positions, indices = np.array(members[recording.path], int).reshape(-1, 2).T
        inside = (indices >= recording.start) & (indices < (recording.end or 0))
        scores[positions[inside]] = one.frame_scores(indices[inside])
    return np.stack([1 - scores, scores], 1)


def frame_metrics(predictions: Predictions, classes: Sequence[str]) -> dict[str, Any]:
    by_class = {row["class"]: row for row in per_class(predictions, classes)}
    measures, normal = ("precision", "recall", "f1"), predictions.labels == 0
    metrics = {f"{m}_{name}": row[m] for name, row in by_class.items() for m in measures}
    # With one label a frame, each of the three micro-averages is the accuracy.
    metrics |= {f"{measure}_micro": float(predictions.correct.mean()) for measure in measures}
    metrics["false_alarm_share"] = float(predictions.predicted[normal].mean()) if normal.any() else None
    return metrics


def pixel_metrics(passes: Sequence[Pass]) -> dict[str, Any]:
    """Pixel-level scores over the recordings with masks. A normal frame counts by its score, its map's highest."""
    found, normal = [], []
    for one in (one for one in passes if one.placed):
        recording = one.watched.recording
        abnormal = abnormal_frames(recording)
        found += [one.placed[i] for i in (np.flatnonzero(abnormal) + recording.start).tolist() if i in one.placed]
        normal += one.frame_scores((np.flatnonzero(~abnormal) + recording.start).tolist()).tolist()
    if not found or not normal:
        return {}
    covered, on_target = np.array(found).T
    ranked = ranking(np.concatenate([covered, normal]), np.arange(len(found) + len(normal)) < len(found))
    return {"pixel_auc": ranked["auc"], "pixel_eer": ranked["eer"], "peak_on_target": float(on_target.mean())}


def write_frame_tables(folder: Path, manifest: Manifest, frames: Sequence[Clip], scores: np.ndarray) -> dict[str, Any]:
    """Write the dataset's statistics and the first recordings' score curves. Gives what the report shows of them."""
    abnormal = [abnormal_frames(sample) for sample in manifest.samples]
    height, width = timeline_of(manifest.samples[0].path).shape
    row = {
        "videos": len({sample.path for sample in manifest.samples}),
        "with abnormal frames": len({s.path for s, own in zip(manifest.samples, abnormal, strict=True) if own.any()}),
        "frames": sum(map(len, abnormal)),
        "abnormal frames": int(sum(own.sum() for own in abnormal)),
        "size": f"{width}×{height}",
        "minutes": "–" if manifest.samples[0].path.is_dir() else f"{sum(map(seconds_of, manifest.samples)) / 60:.1f}",
    }
    write_rows(folder / DATASET, list(row), [row])
    names = {sample.path: whole_name(sample) for sample in manifest.samples}
    shown = list(dict.fromkeys(frame.sample.path for frame in frames))[:_MOST_CURVES]
    rows = sorted(
        (shown.index(sample.path), sample.start, round(score, 4), int(sample.label == ABNORMAL))
        for sample, score in zip((frame.sample for frame in frames), scores[:, 1].tolist(), strict=True)
        if sample.path in shown
    )
    columns = ["video", "frame", "score", "abnormal"]
    write_rows(
        folder / SCORES, columns, (dict(zip(columns, [names[shown[v]], *rest], strict=True)) for v, *rest in rows)
    )
    chart = {"file": SCORES, "title": "Scores by frame. Abnormal frames are shaded", "kind": "line", "panel": "video"}
    return {
        "tables": [{"file": DATASET, "title": "The footage", "caption": "", "show": True}],
        "charts": [chart | {"x": "frame", "y": ["score"], "level": 0.5, "shade": "abnormal"}],
    }
