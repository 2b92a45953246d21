"""The Hajj paper's rule: ten seconds are abnormal if over a fifth of them is."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bustle.data.manifest import Sample
from bustle.data.recordings import timeline_of
from bustle.evaluation.predictions import Predictions

SECONDS, SHARE = 10.0, 0.2


def piece_ends(seconds: float) -> list[float]:
    """Where each ten seconds of a video end. A last piece of under five joins the one before."""
    return [*(SECONDS * piece for piece in range(1, round(seconds / SECONDS))), seconds]


def ten_second_metrics(frames: Sequence[Sample], predictions: Predictions) -> dict[str, float]:
    """How often the rule gives one verdict on the model's answers and on the true labels of those frames."""
    videos, agreed = defaultdict(list), []
    for frame, *abnormal in zip(frames, predictions.labels, predictions.predicted, strict=True):
        videos[frame.path].append((frame.start, *abnormal))
    for path, rows in videos.items():
        line, table = timeline_of(path), np.array(sorted(rows))
        pieces = np.searchsorted(piece_ends(line.seconds)[:-1], line.times[table[:, 0]], "right")
        for own in np.split(table, np.flatnonzero(np.diff(pieces)) + 1):
            # Normal frames may have been thinned out, so each frame stands for those that are nearest to it.
            weights = np.gradient(own[:, 0]) if len(own) > 1 else None
            truth, answer = np.average(own[:, 1:], 0, weights) > SHARE
            agreed.append(truth == answer)
    return {"ten_second_accuracy": float(np.mean(agreed)), "n_ten_seconds": len(agreed)}
