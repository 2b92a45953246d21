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
from bustle.evaluation.scoring import ScoredInterval, ScoringOptions, StreamScorer
from bustle.inference.annotate import annotate
from bustle.inference.overlay import Overlay
from bustle.inference.predict import Prediction, Summary, noting
from bustle.people.detector import Detector
from bustle.runs.alarms import rule_of
from bustle.runs.folder import Run
from bustle.runs.models import finished, scorer_of, weights_in
from bustle.support.errors import BustleError, unknown
from bustle.support.files import cache_root
from bustle.support.formats import reading
from bustle.support.parallel import one_torch_thread
from bustle.support.progress import quiet_libraries
from bustle.sweep.config import Configs
from bustle.tasks.ensemble import Ensemble
from bustle.tasks.group.people import detector_of
from bustle.tasks.group.scorer import GroupScorer
from bustle.training.hardware import choose_device

_CHANGEABLE = ("alarm", "detector", "machine")
_LIKE_A_CLIP = 3  # Times the usual length of the run's clips.


class Model:
    """`overrides` may change `alarm.*`, `detector` and `machine.device`."""

    def __init__(
        self, run: str | os.PathLike[str], *overrides: str, config_dir: str | os.PathLike[str] | None = None
    ) -> None:
        self.run = finished(Run(Path(run).expanduser().absolute()))
        configs = Configs(Path(config_dir).expanduser().absolute() if config_dir else None)
        keys = [key.lstrip("+") for key in configs.parse(overrides)]
        for key in (key for key in keys if key.partition(".")[0] not in _CHANGEABLE):
            raise unknown("option of a finished run", key, ["detector", "machine.device", "alarm.threshold"])
        asked = configs.recipe(["task=group", *overrides])
        people: Detector | None = None
        if asked.detector and any(key.startswith("detector") for key in keys):
            people = detector_of(asked.detector)
        device, trusted = choose_device(asked.machine.device), configs.trusted_targets()

        @cache
        def load(fold: int | None) -> StreamScorer:
            with quiet_libraries():
                return scorer_of(self.run.folder, trusted, device, fold=fold, people=people)

        self._load, self.scorer = load, load(None)
        with reading(self.run.folder):
            self.rule = rule_of(self.run)
        if not self.scorer.normal:
            self.rule = replace(self.rule, threshold=0, cool_down_seconds=0)  # There is always some label.
        changed = [field.name for field in fields(self.rule) if f"alarm.{field.name}" in keys]
        self.rule = replace(self.rule, **{name: getattr(asked.alarm, name) for name in changed})

    @property
    def classes(self) -> Sequence[str]:
        return self.scorer.classes

    def check(self, path: Path) -> None:
        """Raises if the detector lacks a file for that video."""
        if isinstance(self.scorer, GroupScorer):
            self.scorer.detector.files(path)

    @cached_property
    def _tested(self) -> dict[str, int | None]:
        """The fold that tested each of the run's own videos."""
        rows = zip(self.run.rows("split"), self.run.rows("sources"), strict=True)
        several = len(weights_in(self.run.folder)) > 1
        return {cut["video"]: int(row["fold"]) if several else None for row, cut in rows if row["split"] == "test"}

    def _judging(self, seconds: float, path: Path | None) -> tuple[StreamScorer, bool]:
        """Who judges it, and whether as one clip. One of the run's test clips is judged as it was in the test."""
        scorer = self.scorer
        if not isinstance(scorer, Ensemble) or seconds > 1.05 * scorer.longest_clip + 0.05:
            return scorer, False
        if path and (content := content_key(path)) in self._tested:
            return self._load(self._tested[content]), True
        return scorer, seconds <= _LIKE_A_CLIP * scorer.classifiers[0].model_spec.pace.seconds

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
        seconds = video.survey(path).seconds if path else len(np.asarray(source)) / rate
        (scorer, as_clip), options = self._judging(seconds, path), ScoringOptions(path)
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
