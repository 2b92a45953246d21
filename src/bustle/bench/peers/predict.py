"""Prediction as a plain script does it: one window or frame after another, with the same model and the same scores.

Each library spreads its own work over the cores. The networks are as their libraries build them.
With `opencv`, the flow is OpenCV's, as in a script without Bustle. The scores then differ as the flow does.
"""

import itertools
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch

from bustle.bench.common import peer
from bustle.data.cache import frame_codec
from bustle.data.cache.features import encode_clip
from bustle.evaluation.scoring import LabelScore, ScoredInterval, ScoringOptions, StreamScorer
from bustle.inference.annotate import ANNOTATED_CRF
from bustle.models import cells
from bustle.models.views import halved_greys
from bustle.people.yolo import Yolo
from bustle.support.parallel import cores
from bustle.tasks.anomaly.detector import Detector
from bustle.tasks.clip.scorer import ClipScorer
from bustle.tasks.group.scorer import GroupScorer
from bustle.training.encoder import FrozenEncoder
from bustle.video import Frame, Resampler
from bustle.video._write import QUICK


def _opencv_flow_of(snippets: torch.Tensor) -> torch.Tensor:
    solver = peer("cv2").optflow.DualTVL1OpticalFlow_create()
    fields = [[solver.calc(*pair, None) for pair in itertools.pairwise(grey)] for grey in halved_greys(snippets)]
    return torch.from_numpy(np.array(fields))


def _plain_encoder(frozen: FrozenEncoder, opencv: bool) -> Any:
    encoder: Any = frozen.load("cpu", fold=False)
    if opencv:
        encoder.flow_of = _opencv_flow_of
    return encoder


def _by_window(scorer: ClipScorer, frames: Iterator[Frame], opencv: bool) -> Iterator[ScoredInterval]:
    model_spec, clock = scorer.classifiers[0].model_spec, Resampler(scorer.fps)
    assert model_spec.encoder and scorer.fps
    encoder, length = _plain_encoder(model_spec.encoder, opencv), round(scorer.window * scorer.fps)
    window, before = deque[bytes](maxlen=length), None
    for count, frame in enumerate((one for one in frames for _ in range(clock.repeats(one))), 1):
        window.append(frame_codec.encode(frame.rgb((model_spec.clip.size,) * 2)))
        if count >= length and (count - length) % round(scorer.hop * scorer.fps) == 0:
            scores = scorer.scores({"rgb": torch.from_numpy(encode_clip(window, model_spec.clip, encoder)[None])})[0]
            if before is not None:
                middle, mean = count / scorer.fps - scorer.window / 2, (before + scores) / 2
                yield ScoredInterval(middle - scorer.hop, middle, mean, [LabelScore.of(mean, scorer.normal)])
            before = scores


def _by_span(scorer: GroupScorer, frames: Iterator[Frame], opencv: bool) -> Iterator[ScoredInterval]:
    """On one thread of its own, the scorer is such a loop: it detects, and calls the model for each group."""
    assert isinstance(scorer.detector, Yolo) and scorer.model_spec.encoder
    plain = GroupScorer(scorer.classifiers, "cpu", Yolo(str(scorer.detector.path), threads=cores()))
    plain.encoder = _plain_encoder(scorer.model_spec.encoder, opencv)
    return plain.score_unbroken(frames, ScoringOptions(threads=1))


def _by_frame(detector: Detector, frames: Iterator[Frame], opencv: bool) -> Iterator[ScoredInterval]:
    model, sampling = detector.model, detector.sampling
    described, heats = deque[Any](maxlen=2 * model.reach + 1), deque[Any](maxlen=2 * detector.smoothing + 1)
    for (before, _), (frame, end) in itertools.pairwise(sampling.kept(frames)):
        with torch.inference_mode(), cells.plainly():
            grey, flow = sampling.inputs([before, frame], flow=None if opencv else model.flow)
            if opencv:
                flow = torch.from_numpy(peer("cv2").optflow.calcOpticalFlowSparseToDense(*grey.numpy())[None])
            values = cells.describe(grey, flow)
            described.append((frame.time, end, values))
            if len(described) == described.maxlen:
                heat = model(torch.cat([one[2] for one in described]))[0].numpy()
                heats.append((*described[model.reach][:2], heat, heat.max()))
        if len(heats) == heats.maxlen:
            start, end, heat, peak = heats[detector.smoothing]
            mean = float(np.mean([one[3] for one in heats]))
            score, heat = detector.calibration(mean), detector.calibration(heat + min(mean - peak, 0))
            yield ScoredInterval(start, end, np.array([1 - score, score]), [LabelScore(1, score)], heat)


def _drawn(frame: Frame, interval: ScoredInterval | None) -> av.VideoFrame:
    """The latest result, which spares holding frames back until their own is known."""
    cv2, rgb, red = peer("cv2"), frame.rgb(), (215, 30, 30)
    if interval and interval.heat is not None and interval.heat.max() > 0.3:
        opacity = cv2.resize(np.clip(3 * (interval.heat - 0.3), 0, 0.6).astype(np.float32), frame.shape[::-1])
        rgb = cv2.blendLinear(rgb, cv2.repeat(np.array([[red]], np.uint8), *frame.shape), 1 - opacity, opacity)
    for box in interval.boxes_xyxy[-1][1].values() if interval and interval.boxes_xyxy else ():
        cv2.rectangle(rgb, box[:2].astype(int).tolist(), box[2:].astype(int).tolist(), red, 4)
    cv2.putText(rgb, f"{interval.score if interval else 0:.0%}", (4, 28), cv2.FONT_HERSHEY_SIMPLEX, 1, red, 2)
    return av.VideoFrame.from_numpy_buffer(rgb, format="rgb24")


def plain_predict(
    scorer: StreamScorer, path: Path, annotated: Path | None, *, opencv: bool = False
) -> list[ScoredInterval]:
    """For a default recipe's scorer on the CPU, and a video at a steady rate. It is encoded with our settings."""
    intervals: list[ScoredInterval] = []

    def frames() -> Iterator[Frame]:
        with ExitStack() as files:
            source = files.enter_context(av.open(path))
            (stream := source.streams.video[0]).thread_type = "AUTO"
            fps, shape = float(stream.guessed_rate or 0), (stream.cctx.height, stream.cctx.width)
            if annotated:
                copy = files.enter_context(av.open(annotated, "w"))
                out = copy.add_stream("libx264", stream.guessed_rate, options=QUICK | {"crf": str(ANNOTATED_CRF)})
                out.cctx.height, out.cctx.width, out.thread_type = *shape, "FRAME"
                files.callback(lambda: copy.mux(out.encode()))
            for index, picture in enumerate(source.decode(stream)):
                yield (frame := Frame(index, index / fps, 1 / fps, shape, picture))
                if annotated:
                    copy.mux(out.encode(_drawn(frame, intervals[-1] if intervals else None)))

    loop: Any = {ClipScorer: _by_window, GroupScorer: _by_span, Detector: _by_frame}[type(scorer)]
    for interval in loop(scorer, frames(), opencv):
        intervals.append(interval)
    return intervals
