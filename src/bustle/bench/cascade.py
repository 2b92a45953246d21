"""The cascade at 1920×1080 on a GPU, from decoded frames to scores."""

import tempfile
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from bustle import video
from bustle.bench.common import Row, Setting, seconds
from bustle.data.manifest import recording
from bustle.parallel import one_torch_thread
from bustle.tasks.anomaly.learn import learn
from bustle.tasks.machine import choose_device
from bustle.tasks.watch import Viewing


def run(setting: Setting) -> Iterator[Row]:
    """AlexNet's weights are random, which costs the same. Its thresholds are fitted, so G2 gets its true share."""
    overrides = [
        "model=cascade",
        "+model.pretrained=false",
        f"anomaly.pixels={1920 * 1080}",
        "anomaly.fps=60",
        "train.epochs=1",
    ]
    source = video.decode(setting.videos(1, 30)[0])
    pictures = [frame.rgb((1080, 1920)) for frame, _ in zip(source, range(64), strict=False)]
    with tempfile.TemporaryDirectory() as scratch:
        video.write(path := Path(scratch, "large.mp4"), pictures, fps=25)
        normal = [recording(path.name, path, end=len(pictures))]
        detector, _ = learn(setting.configs.recipe(overrides), normal, normal, choose_device("cuda"))
        decoded = list(video.decode(path))
    frames = [
        replace(frame, index=index, time=index / 25) for index, frame in enumerate(decoded * (3000 // len(decoded)))
    ]
    with one_torch_thread():
        taken = seconds(lambda: deque(detector.watch(frames, Viewing()), 0))
        expected = [moment.score for moment in detector.watch(decoded[:16], Viewing())]
        detector.to("cpu")
        gap = np.abs(np.subtract(expected, [moment.score for moment in detector.watch(decoded[:16], Viewing())])).max()
    rate = len(frames) / taken
    outcome = f"target 1,500; scores within {gap:.0e} of the CPU's"
    yield Row(
        "The cascade at 1920×1080, from decoded frames",
        f"{rate:,.0f} frames/s",
        "the paper: 370",
        outcome,
        rate >= 1500,
    )
