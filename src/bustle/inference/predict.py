"""From a video to its events, and to a copy with the groups drawn on it."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from bustle import video
from bustle.inference.events import Event, EventLog
from bustle.inference.overlay import Overlay
from bustle.people.detector import Detector
from bustle.tasks.group.score import GroupScorer


def predict_video(
    scorer: GroupScorer,
    detector: Detector,
    path: Path,
    annotated: Path | None = None,
    *,
    stamp: str = "",
    on_span: Callable[[], None] = lambda: None,
) -> list[Event]:
    frames = video.decode(path)
    first, classes = next(frames), scorer.blueprint.classes
    log, overlay = EventLog(classes, scorer.normal), Overlay(classes, scorer.normal, 1 / first.duration, stamp)

    def pictures() -> Iterator[np.ndarray]:
        for span, labels in scorer.stream(itertools.chain([first], frames), lambda frame: detector(frame, path)):
            log.add(span, labels)
            on_span()
            yield from overlay.frames(span, labels) if annotated else ()

    if annotated:
        video.write(annotated, pictures(), fps=1 / first.duration, crf=23, comment=stamp)
    else:
        list(pictures())
    return log.events
