"""Lucas-Kanade beside OpenCV's and scikit-image's, and video to scores beside a plain loop."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

import numpy as np
import torch

from bustle import video
from bustle.bench.common import Row, Setting, one_core, peer, seconds
from bustle.bench.middlebury import middlebury_pairs
from bustle.data.manifest import recording
from bustle.evaluation.scoring import ScoringOptions
from bustle.flow import lucas_kanade
from bustle.models import cells
from bustle.support.parallel import cores, one_torch_thread
from bustle.tasks.anomaly.detector import Detector
from bustle.tasks.anomaly.learn import learn
from bustle.tasks.anomaly.settings import AnomalyRecipe

Flow = Callable[[np.ndarray, np.ndarray], np.ndarray]
_CLIPS = 6


def _ours(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return lucas_kanade(np.stack([first, second]), threads=1)[0]


def _peers() -> dict[str, Flow]:
    """Each with its default settings."""
    cv2, registration = peer("cv2"), peer("skimage.registration")

    def every_pixel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        points = np.indices(first.shape, np.float32)[::-1].reshape(2, -1).T.copy()
        return (cv2.calcOpticalFlowPyrLK(first, second, points, None)[0] - points).reshape(*first.shape, 2)

    return {
        "OpenCV's SparseToDense": cv2.optflow.calcOpticalFlowSparseToDense,
        "OpenCV's DenseRLOF": lambda *pair: cv2.optflow.calcOpticalFlowDenseRLOF(
            *(np.dstack([x] * 3) for x in pair), None
        ),
        "OpenCV's PyrLK at every pixel": every_pixel,
        "scikit-image's ILK": lambda *pair: np.dstack(registration.optical_flow_ilk(*pair)[::-1]),
    }


def _on_middlebury(pairs: list[tuple[str, np.ndarray, np.ndarray]]) -> Iterator[Row]:
    def measure(flow: Flow, repeats: int) -> tuple[float, np.ndarray]:
        errors: list[np.ndarray] = []

        def all_pairs() -> None:
            errors[:] = [flow(*frames) - truth for _, frames, truth in pairs]

        taken = seconds(all_pairs, repeats) / len(pairs)
        return taken, np.array([np.nanmean(np.linalg.norm(error, axis=-1)) for error in errors])

    def told(taken: float, errors: np.ndarray) -> str:
        return f"{1000 * taken:.0f} ms, errors {' / '.join(f'{error:.3f}' for error in errors)} px"

    peer("cv2").setNumThreads(1)
    with one_core():
        ours, theirs = measure(_ours, 5), {name: measure(flow, 1) for name, flow in _peers().items()}
    fastest = min(theirs, key=lambda name: theirs[name][0])
    for name, (taken, errors) in theirs.items():
        yield Row(
            f"Lucas-Kanade on {', '.join(pair[0] for pair in pairs)}, one core",
            told(*ours),
            f"{name}: {told(taken, errors)}",
            f"{taken / ours[0]:.1f}×" + " (target 3×, at no higher error)" * (name == fastest),
            bool(taken >= 3 * ours[0] and (ours[1] <= errors).all()) if name == fastest else None,
        )


def plain_loop(detector: Detector, path: Path, flow: Flow) -> np.ndarray:
    """OpenCV reads, and each frame costs one call of `flow` and one of the model. Gives the raw peaks."""
    cv2, model, sampling = peer("cv2"), detector.model, detector.sampling
    capture, greys, peaks = cv2.VideoCapture(str(path)), deque[np.ndarray](maxlen=2), []
    described = deque[torch.Tensor](maxlen=2 * model.reach + 1)
    stride, index = max(round(capture.get(cv2.CAP_PROP_FPS) * sampling.step), 1), -1
    while (bgr := capture.read()[1]) is not None:
        if (index := index + 1) % stride:
            continue
        grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
        greys.append(cv2.resize(grey, (sampling.width, sampling.height), interpolation=cv2.INTER_AREA))
        with torch.no_grad():
            if len(greys) == 2:
                described.append(
                    model.describe(torch.from_numpy(np.stack(greys)), torch.from_numpy(flow(*greys))[None])
                )
            if len(described) == described.maxlen:
                with cells.plainly():
                    peaks.append(float(model(torch.cat(list(described))).max()))
    return np.array(peaks)


def _video_to_scores(setting: Setting) -> Iterator[Row]:
    paths, cv2 = setting.videos(_CLIPS + 2, 30), peer("cv2")
    samples = [recording(path.name, path, end=len(video.survey(path))) for path in paths[:2]]
    detector, _ = learn(cast(AnomalyRecipe, setting.configs.recipe(["task=anomaly"])), samples[:1], samples[-1:], "cpu")
    paths = paths[2:] or paths
    frames = sum(len(video.survey(path)) for path in paths)

    def by_bustle() -> None:
        with one_torch_thread():
            for path in paths:
                deque(detector.score_stream(video.decode(path), ScoringOptions(path)), 0)

    ours, what = seconds(by_bustle), f"Video to scores: {frames:,} frames, {cores()} threads"
    cv2.setNumThreads(cores())
    for name, flow in (("OpenCV's SparseToDense", cv2.optflow.calcOpticalFlowSparseToDense), ("Bustle's flow", _ours)):
        theirs = seconds(lambda flow=flow: [plain_loop(detector, path, flow) for path in paths], 1)  # type: ignore[misc]
        is_peer = flow is not _ours
        yield Row(
            what,
            f"{frames / ours:.0f} frames/s",
            f"plain loop with {name}: {frames / theirs:.0f} frames/s",
            f"{theirs / ours:.1f}×" + " (target 3×)" * is_peer,
            theirs >= 3 * ours if is_peer else None,
        )


def run(setting: Setting) -> Iterator[Row]:
    if pairs := list(middlebury_pairs(setting.paths)):
        yield from _on_middlebury(pairs)
    yield from _video_to_scores(setting)
