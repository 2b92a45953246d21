"""Writing scores into a run folder. Trained, fused and evaluated runs all go through here."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bustle.data.cache.entries import content_key
from bustle.data.cache.ingest import Clip
from bustle.data.manifest import Manifest
from bustle.data.splits.clips import Split
from bustle.evaluation.metrics import per_class, summarise
from bustle.evaluation.predictions import Predictions
from bustle.runs.folder import SCORE_PREFIX
from bustle.support.formats import write_json
from bustle.support.sheets import write_rows


def _describe(clip: Clip) -> dict[str, object]:
    sample = clip.sample
    end = sample.start + clip.length.frames
    return {"id": sample.id, "path": str(sample.path), "start": sample.start, "end": end, "label": sample.label}


def write_split(folder: Path, split: Split, manifest: Manifest) -> None:
    """Write one row a clip. With folds, each is a test clip in its own fold and trains the others."""
    rows = []
    for index, clip in enumerate(split.clips):
        parts = [fold[index] for fold in split.folds]
        fold = parts.index("test") if "test" in parts else 0
        rows.append(_describe(clip) | {"scene": split.scenes[index], "fold": fold, "split": parts[fold]})
    write_rows(folder / "split.csv", ["id", "path", "start", "end", "label", "scene", "fold", "split"], rows)
    videos = {path: content_key(path) for path in {clip.sample.path for clip in split.clips}}
    sources = (
        {
            "id": c.sample.id,
            "source": c.source,
            "video": videos[c.sample.path],
            "cut": json.dumps([c.sample.start, c.sample.end, c.sample.box_xywh]),
        }
        for c in split.clips
    )
    write_rows(folder / "sources.csv", ["id", "source", "video", "cut"], sources)
    write_rows(folder / "skipped.csv", ["path", "cause"], map(vars, [*manifest.skipped, *split.skipped]))


def scenes_seen(split: Split) -> np.ndarray:
    seen = []
    for fold in range(len(split.folds)):
        trained = {split.scenes[index] for index in split.members(fold, "train")}
        seen += [split.scenes[index] in trained for index in split.members(fold, "test")]
    return np.array(seen)


def tested(split: Split) -> list[tuple[int, int]]:
    """Each test clip's fold and index, in the order of a run's scores."""
    return [(fold, index) for fold in range(len(split.folds)) for index in split.members(fold, "test")]


def predictions_of(split: Split, classes: Sequence[str], scores: np.ndarray) -> Predictions:
    folds, members = zip(*tested(split), strict=True)
    samples = [split.clips[index].sample for index in members]
    labels = np.array([classes.index(sample.label) for sample in samples])
    scenes = np.array([split.scenes[index] for index in members])
    return Predictions([sample.id for sample in samples], np.array(folds), scenes, labels, scores)


def write_scores(
    folder: Path,
    split: Split,
    classes: Sequence[str],
    scores: np.ndarray,
    scene_seen: np.ndarray,
    facts: Mapping[str, Any],
) -> None:
    """Write the predictions and the metrics, `facts` among them. `scores` has a row a test clip, fold after fold."""
    predictions = predictions_of(split, classes, scores)
    columns = [SCORE_PREFIX + name for name in classes]
    rows = (
        _describe(split.clips[index])
        | {"fold": fold, "predicted": classes[best]}
        | dict(zip(columns, row, strict=True))
        for (fold, index), best, row in zip(tested(split), predictions.predicted, scores.tolist(), strict=True)
    )
    write_rows(folder / "predictions.csv", ["id", "path", "start", "end", "fold", "label", "predicted", *columns], rows)
    by_class = per_class(predictions, classes)
    write_rows(folder / "classes.csv", list(by_class[0]), by_class)
    write_json(folder / "metrics.json", summarise(predictions, classes, scene_seen) | dict(facts))
