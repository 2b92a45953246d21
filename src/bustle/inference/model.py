"""A finished run, ready for new footage: what `bustle.load` gives, and `bustle predict` uses."""

import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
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
Video = str | os.PathLike[str] | np.ndarray


@dataclass(frozen=True)
class _Footage:
    """A file, or an array of frames at a rate."""

    source: Path | np.ndarray
    rate: float

    @classmethod
    def of(cls, source: Video, fps: float | None, usual_fps: float) -> "_Footage":
        if isinstance(source, np.ndarray):
            return cls(source, usual_fps if fps is None else fps)
        if fps:
            raise BustleError("fps is for an array of frames. A file has its own clock.")
        return cls(Path(source).expanduser().absolute(), usual_fps)

    @property
    def path(self) -> Path | None:
        return self.source if isinstance(self.source, Path) else None

    def frames(self) -> Iterator[video.Frame]:
        return video.decode(self.source) if isinstance(self.source, Path) else video.from_array(self.source, self.rate)

    def seconds(self) -> float:
        return video.survey(self.source).footage() if isinstance(self.source, Path) else len(self.source) / self.rate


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

        @cache
        def embedder(fold: int) -> StreamScorer:
            (scorer := load.__wrapped__(fold)).give_features()
            return scorer

        self._load, self.scorer = load, load(None)
        self._embedder, self._embedding = embedder, threading.Lock()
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

    def _judging(self, footage: _Footage) -> tuple[int | None, bool, ScoringOptions]:
        """Which fold judges it, whether as one clip, and how. One of the run's test clips is judged as in the test."""
        scorer, path, seconds = self.scorer, footage.path, footage.seconds()
        if not scorer.longest_clip or seconds > 1.05 * scorer.longest_clip + 0.05:
            return None, False, ScoringOptions(path)
        if path and (content := content_key(path)) in self._tested:
            return self._tested[content], True, ScoringOptions(path, as_tested=True)
        return None, seconds <= _LIKE_A_CLIP * scorer.usual_clip, ScoringOptions(path)

    def embed(self, source: Video, *, fps: float | None = None, fold: int | None = None) -> np.ndarray:
        """What the last layer is given for a video: float32 (D,). Footage longer than a clip gets its windows' mean.

        `source` and `fps` are as for `predict`. Each fold's network has a space of its own, so `fold` picks one:
        by default the one that tested this video, or else the first.
        """
        if fold is not None and fold not in self._weights.folds:
            raise BustleError(f"This run has no fold {fold}. Its folds are {sorted(self._weights.folds)}.")
        footage = _Footage.of(source, fps, self.scorer.native_fps)
        frames = footage.frames()
        tested_by, as_clip, options = self._judging(footage)
        embedder, total, seconds = self._embedder(tested_by or 0 if fold is None else fold), np.zeros(1), 0.0
        with self._embedding, one_torch_thread():
            for one in (embedder.score_clip if as_clip else embedder.score_stream)(frames, replace(options, threads=1)):
                length = max(one.end - one.start, 1e-9)
                total, seconds = total + length * one.scores.astype(float), seconds + length
        if not seconds:
            raise BustleError("This footage is too short to have features.")
        return (total / seconds).astype(np.float32)

    def predict(
        self,
        source: Video,
        *,
        fps: float | None = None,
        annotated: str | os.PathLike[str] | None = None,
        on_interval: Callable[[ScoredInterval], None] = lambda interval: None,
    ) -> Prediction:
        """`source` is a video, a folder of images, or uint8 frames (T, H, W, 3) at `fps`.

        `fps` defaults to the rate of the run's footage. `annotated` names an H.264 file to write.
        """
        footage = _Footage.of(source, fps, self.scorer.native_fps)
        ahead, path, frames = footage.frames(), footage.path, footage.frames
        fold, as_clip, options = self._judging(footage)
        scorer = self._load(fold)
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
