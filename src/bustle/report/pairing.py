"""Lining up two runs' test samples by their content, whatever their names and their order."""

from collections import Counter
from dataclasses import replace

import numpy as np

from bustle.evaluation.predictions import Predictions
from bustle.report.tables.measures import samples
from bustle.runs.folder import Run

SampleKey = tuple[str, str, int]  # The video's hash, the cut from it, and which copy of that it is.


def sample_keys(run: Run) -> list[SampleKey]:
    """One for each prediction. A run without hashes has only its dataset's name and its ids to go by."""
    cuts = {row["id"]: (row["video"], row["cut"]) for row in run.rows("sources") if "video" in row}
    copies, keys = Counter[tuple[str, str]](), []
    for name in run.predictions.ids:
        copies[key := cuts.get(name, (run.record["dataset"], name))] += 1
        keys.append((key[0], key[1], copies[key]))
    return keys


def _label_names(run: Run) -> np.ndarray:
    return np.array(run.classes)[run.predictions.labels]


def why_unpaired(first: Run, second: Run) -> str:
    """Empty if both were tested on the same samples with the same labels."""
    ours, theirs = (dict(zip(sample_keys(run), _label_names(run), strict=True)) for run in (first, second))
    shared, unit = ours.keys() & theirs.keys(), samples(first)
    if unit != samples(second):
        return f"one was tested on {unit}, and the other on {samples(second)}"
    if ours.keys() != theirs.keys():
        same_data = first.record["dataset"] == second.record["dataset"]
        advice = ". Train both with the same protocol, folds and split options" * same_data
        return f"of their {len(ours):,} and {len(theirs):,} test {unit}, {len(shared) or 'none'} are the same{advice}"
    if relabelled := sum(ours[key] != theirs[key] for key in shared):
        return f"they give different labels to {relabelled:,} of their {len(ours):,} test {unit}"
    return ""


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Scenes that hold together whatever either run takes for one scene."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ours, theirs = (np.unique(scenes, return_inverse=True)[1] for scenes in (first, second))
    size = len(ours)
    return connected_components(coo_array((np.ones(size), (ours, size + theirs)), (2 * size,) * 2))[1][ours]


def lined_up(first: Run, second: Run) -> tuple[Predictions, Predictions]:
    """Both runs' predictions in the first one's order, with the same scenes. Labels index each run's own classes."""
    place = {key: index for index, key in enumerate(sample_keys(second))}
    order, ours, theirs = [place[key] for key in sample_keys(first)], first.predictions, second.predictions
    scenes = _joined(ours.scenes, theirs.scenes[order])
    reordered = Predictions(ours.ids, theirs.folds[order], scenes, theirs.labels[order], theirs.scores[order])
    return replace(ours, scenes=scenes), reordered
