"""The cascade at 1920×1080 on a GPU, from decoded frames to scores."""

import itertools
import math
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from bustle import video
from bustle.bench.common import Row, Setting
from bustle.bench.race import timed
from bustle.data.manifest import recording
from bustle.evaluation.scoring import ScoringOptions
from bustle.support.parallel import one_torch_thread
from bustle.tasks.anomaly.learn import learn
from bustle.tasks.anomaly.settings import AnomalyRecipe
from bustle.training.hardware import choose_device

_SHAPE, _DISTINCT, _MOST_FRAMES, _MOST_SECONDS = (1080, 1920), 48, 9000, 6


def run(setting: Setting) -> Iterator[Row]:
    """AlexNet's weights are random, which costs the same. Its thresholds are fitted, so G2 gets its true share."""
    overrides = [
        "model=cascade",
        "model.input=frames",  # Flow would be the CPU's work.
        "+model.pretrained=false",
        f"anomaly.pixels={math.prod(_SHAPE)}",
        "anomaly.fps=60",
        "train.epochs=1",
    ]
    source = video.decode(setting.videos(1, 30)[0])
    pictures = [frame.rgb(_SHAPE) for frame in itertools.islice(source, _DISTINCT)]
    with tempfile.TemporaryDirectory() as scratch:
        video.write(path := Path(scratch, "large.mp4"), pictures, fps=25, quick=True)
        normal = [recording(path.name, path, end=len(pictures))]
        detector, _ = learn(
            cast(AnomalyRecipe, setting.configs.recipe(overrides)), normal, normal, choose_device("cuda")
        )
        decoded = list(video.decode(path))

    def frames(seconds: float) -> Iterator[video.Frame]:
        """Until the time is up, so that the benchmark is short on any machine."""
        end = time.perf_counter() + seconds
        for index, frame in enumerate(itertools.islice(itertools.cycle(decoded), _MOST_FRAMES)):
            if index >= len(decoded) and time.perf_counter() > end:
                return
            yield replace(frame, index=index, time=index / 25)

    def scores(some: Iterable[video.Frame]) -> list[float]:
        with one_torch_thread():
            return [interval.score for interval in detector.score_unbroken(some, ScoringOptions())]

    scores(frames(_MOST_SECONDS / 3))  # Fills the pools of pinned memory, and lets cuDNN choose its kernels.
    scored, taken = timed(lambda: scores(frames(_MOST_SECONDS)))
    rate, what = len(scored) / taken, "The cascade at 1920×1080, from decoded frames"
    yield Row(what, f"{rate:,.0f} frames/s", "the paper: 370", "target 1,500", rate >= 1500)

    expected = scores(decoded[:8])
    detector.to("cpu")
    gap = np.abs(np.subtract(expected, scores(decoded[:8]))).max()
    yield Row("The largest distance of its scores from the CPU's", f"{gap:.0e}")
