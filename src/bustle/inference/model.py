"""A finished run, ready for new footage: what `bustle.load` gives, and `bustle predict` uses."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from bustle import video
from bustle.data.cache.entries import content_key
from bustle.evaluation.events import AlarmRule
from bustle.evaluation.scoring import ScoredInterval, ScoringOptions, StreamScorer
from bustle.inference.annotate import annotate
from bustle.inference.overlay import Overlay
from bustle.inference.predict import Prediction, Summary, noting
from bustle.runs.alarms import changed_rule
from bustle.runs.folder import Run
from bustle.runs.models import StoredModel
from bustle.support.errors import BustleError, unknown
from bustle.support.files import cache_root
from bustle.support.parallel import one_torch_thread
from bustle.support.progress import quiet_libraries
from bustle.sweep.config import Configs
from bustle.tasks.recipe import Recipe
from bustle.training.hardware import choose_device

_CHANGEABLE = ("normal", "machine.device", *(f"alarm.{field.name}" for field in fields(AlarmRule)))
_LIKE_A_CLIP = 3  # Times the usual length of the run's clips.


class Model:
    """A run's model. `overrides` may change `normal`, `alarm.*`, `machine.device` and a group run's `detector`."""

    def __init__(
        self, run: str | os.PathLike[str], *overrides: str, config_dir: str | os.PathLike[str] | None = None
    ) -> None:
        self.run = Run(Path(run).expanduser().absolute())
        configs = Configs(Path(config_dir).expanduser().absolute() if config_dir else None)
        stored = StoredModel.of(self.run, configs.tasks(), configs.trusted_targets())
        self.task, self._weights = stored.task, stored.weights
        keys = [key.lstrip("+") for key in configs.parse(overrides)]
        own = {key.partition(".")[0] for key in keys} & set(self.task.scorer_options)
        for key in (key for key in keys if key not in _CHANGEABLE and key.partition(".")[0] not in own):
            raise unknown("option of this finished run", key, [*_CHANGEABLE, *self.task.scorer_options])
        asked = configs.recipe([f"task={self.task.name}", *overrides]) if overrides else Recipe()
        device, self.rule = choose_device(asked.machine.device), changed_rule(self.run, asked, keys)
        options = {name: getattr(asked, name) for name in own}

        @cache
        def load(fold: int | None) -> StreamScorer:
            with quiet_libraries():
                return self.task.alarm_scorer(replace(self._weights, fold=fold), device, self.rule.normal, **options)

        self._load, self.scorer = load, load(None)
        if not self.scorer.normal:  # There is always some label, unless the user has asked for a surer one.
            usual = [name for name in ("threshold", "cool_down_seconds") if f"alarm.{name}" not in keys]
            unset = {name: 0.0 for name in usual if getattr(self.rule, name) == getattr(AlarmRule(), name)}
            self.rule = replace(self.rule, **unset)  # type: ignore[arg-type]

    @property
    def classes(self) -> Sequence[str]:
        return self.scorer.classes

    @property
    def normal(self) -> list[str] | None:
        """The classes that raise no alarm. None if nobody has said: then events are labelled stretches, not alarms."""
        names = [self.classes[index] for index in self.scorer.normal]
        return names if names or self.rule.normal is not None else None

    def require_alarms(self) -> None:
        """Refuse to watch a stream, whose every event goes out as an alarm, until it is known what is normal."""
        if self.normal is None:
            raise BustleError(
                f"Which of {', '.join(self.classes)} should raise no alarm? "
                "Pass normal=NAME or normal=[a,b]; normal=[] reports every class."
            )

    def check(self, path: Path) -> None:
        """Raise if a file that the model needs beside that video is missing."""
        self.scorer.files_beside(path)

    @cached_property
    def _tested(self) -> dict[str, int | None]:
        """The fold that tested each of the run's own videos."""
        rows = zip(self.run.rows("split"), self.run.rows("sources"), strict=True)
        several = len(self._weights.folds) > 1
        return {cut["video"]: int(row["fold"]) if several else None for row, cut in rows if row["split"] == "test"}

    def _judging(self, seconds: float, path: Path | None) -> tuple[StreamScorer, bool]:
        """Who judges it, and whether as one clip. One of the run's test clips is judged as it was in the test."""
        scorer = self.scorer
        if not scorer.longest_clip or seconds > 1.05 * scorer.longest_clip + 0.05:
            return scorer, False
        if path and (content := content_key(path)) in self._tested:
            return self._load(self._tested[content]), True
        return scorer, seconds <= _LIKE_A_CLIP * scorer.usual_clip

    def predict(
        self,
        source: str | os.PathLike[str] | np.ndarray,
        *,
        fps: float | None = None,
        annotated: str | os.PathLike[str] | None = None,
        on_interval: Callable[[ScoredInterval], None] = lambda interval: None,
    ) -> Prediction:
        """`source` is a video, a folder of images, or uint8 frames (T, H, W, 3) at `fps`.

        `fps` defaults to the rate of the run's footage. `annotated` names an H.264 file to write.
        """
        path = None if isinstance(source, np.ndarray) else Path(source).expanduser().absolute()
        if path and fps:
            raise BustleError("fps is for an array of frames. A file has its own clock.")
        rate = self.scorer.native_fps if fps is None else fps

        def frames() -> Iterator[video.Frame]:
            return video.decode(path) if path else video.from_array(np.asarray(source), rate)

        ahead = frames()
        seconds = video.survey(path).footage() if path else len(np.asarray(source)) / rate
        scorer, as_clip = self._judging(seconds, path)
        options = ScoringOptions(path, as_tested=bool(as_clip and path and content_key(path) in self._tested))
        # A clip is judged at its end, so holding its frames until then would take more than reading them twice.
        ahead, behind = (ahead, frames()) if as_clip or not annotated else itertools.tee(ahead)
        summary = Summary(scorer, self.rule)
        with one_torch_thread():
            intervals = noting(
                (scorer.score_clip if as_clip else scorer.score_stream)(ahead, options), summary.add, on_interval
            )
            if annotated:
                stamp = "Trained on simulated footage" if self.run.metrics["synthetic"] else ""
                stamp = "Simulated footage" if path and path.is_relative_to(cache_root() / "simulated") else stamp
                overlay = Overlay(scorer.classes, scorer.normal, self.rule.threshold, stamp)
                annotate(Path(annotated), behind, intervals, overlay, stamp)
            for _ in intervals:
                pass
        return summary.finish()
