"""Example frames from a run's test footage, with their true label or with what the model made of them."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bustle.data.cache.entries import content_key
from bustle.data.manifest import Sample
from bustle.data.recordings import frames_of, timeline_of
from bustle.evaluation.marks import Mark, MarkedFrame, ShowsSteps
from bustle.evaluation.scoring import ScoringOptions, StreamScorer
from bustle.report.figures.drawing import picture_of
from bustle.report.figures.plot import Panel, Plot
from bustle.report.results import Results
from bustle.runs.alarms import rule_of
from bustle.runs.folder import Run
from bustle.runs.models import StoredModel
from bustle.support.errors import BustleError
from bustle.support.progress import say
from bustle.sweep.config import Configs
from bustle.sweep.experiment import Figure

if TYPE_CHECKING:
    from bustle.video import Frame

_MOST_PANELS = 24
_CAPTIONS = {
    "labels": "Each frame's true label.",
    "answers": "The model's answers, under the true label of the sample.",
    "people": "The people whom the detector found, with their identities and centroids.",
    "groups": "The groups that those people form, each boxed by their union.",
    "votes": "One span. Each frame gives its own answer for each group, and the majority labels the span. "
    "The titles count one group's votes against normal.",
}
Row = dict[str, str]


def _chosen(run: Run, figure: Figure) -> list[Row]:
    """Test samples of each class, evenly spread over the list: their scores choose nothing."""
    rows = [row | cut for row, cut in zip(run.rows("split"), run.rows("sources"), strict=True)]
    chosen = []
    for name in sorted(run.classes, key=lambda name: name in (rule_of(run).normal or [])):
        own = [row for row in rows if (row["split"], row["label"]) == ("test", name)]
        count = min(figure.count, len(own))
        chosen += [own[(2 * index + 1) * len(own) // (2 * count)] for index in range(count)]
    return chosen[: 1 if figure.draw == "votes" else _MOST_PANELS]


def _around(row: Row, length: int) -> tuple[list["Frame"], "Frame"]:
    """At least that many frames around a sample's middle, and the middle one."""
    path, start, end = Path(row["path"]), int(row["start"]), int(row["end"])
    first = max((start + end) // 2 - length // 2, 0)
    first = max(min(first, len(timeline_of(path)) - length), 0)
    frames = list(frames_of([Sample(row["id"], path, row["label"], start=first, end=first + length)]))
    if not frames:
        raise BustleError(f"{path} has no frames at {first}.")
    return frames, min(frames, key=lambda frame: abs(frame.index - (start + end) // 2))


def _labelled(row: Row) -> Panel:
    frame, box = _around(row, 1)[1], json.loads(row["cut"])[2]
    corners = [np.cumsum(np.reshape(box, (2, 2)), 0) * frame.shape[::-1]] if box else []
    return Panel(row["label"], image=picture_of(frame.rgb(), [Mark(one.ravel(), row["label"]) for one in corners]))


def _judged(row: Row, scorer: StreamScorer, draw: str) -> list[Panel]:
    from bustle.inference.overlay import Overlay

    path = Path(row["path"])
    window = round(scorer.window * max(scorer.fps or 0, 1 / timeline_of(path).step))
    frames, middle = _around(row, max(window, int(row["end"]) - int(row["start"])))
    options = ScoringOptions(path, as_tested=True, threads=1)
    if draw == "answers":
        intervals = list(scorer.score_clip(frames, options))
        interval = next((one for one in intervals if one.end > middle.time + 1e-6), intervals[-1])
        drawn = Overlay(scorer.classes, scorer.normal, 0.5).draw(middle, interval).picture()
        return [Panel(f"true: {row['label']}", image=picture_of(drawn.to_ndarray(format="rgb24")))]
    if not isinstance(scorer, ShowsSteps):
        raise BustleError(f"This model has no {draw} to draw.")
    marked: Sequence[MarkedFrame] = scorer.marked(frames, options, draw)
    if draw != "votes":
        marked = [min(marked, key=lambda one: abs(one.frame.index - middle.index))]
    return [Panel(one.title or row["label"], image=picture_of(one.frame.rgb(), one.marks)) for one in marked]


def _scorers(run: Run, configs: Configs) -> Callable[[int], StreamScorer]:
    """For each fold, the model that did not train on its test samples."""

    @cache
    def scorer(fold: int) -> StreamScorer:
        stored = StoredModel.of(run, configs.tasks(), configs.trusted_targets())
        return stored.task.alarm_scorer(replace(stored.weights, fold=fold), "cpu", rule_of(run).normal)

    return scorer


def _panels(run: Run, figure: Figure, configs: Configs) -> Iterator[Panel]:
    scorer = _scorers(run, configs)
    for row in _chosen(run, figure):
        # A run may be a stranger's, so it can name only footage whose content it knows.
        if not (path := Path(row["path"])).exists() or content_key(path) != row["video"]:
            raise BustleError(f"{path} has moved or changed since the run was trained.")
        if figure.draw == "labels":
            yield _labelled(row)
        elif len(timeline_of(path)) > 1:  # Ready crops have no frame around them.
            yield from _judged(row, scorer(int(row["fold"])), figure.draw)


def frame_plots(results: Results, figure: Figure, configs: Configs) -> list[Plot]:
    """A plot for each dataset, from the first of its cells that `where` picks. Trouble leaves the plot out."""
    runs, plots = dict[str, Run](), []
    for _, run in results.named(figure.where):
        runs.setdefault(run.record["dataset"], run)
    for dataset, run in runs.items():
        title = f"{figure.title} ({dataset})" if len(runs) > 1 else figure.title
        try:
            panels = list(_panels(run, figure, configs))
        except BustleError as error:
            say(f'The report will not have "{title}". {error}')
            continue
        caption = f"{_CAPTIONS[figure.draw]} Test samples are taken at even steps, not by their scores."
        plots += [Plot(title, "frames", panels, caption)] if panels else []
    return plots
