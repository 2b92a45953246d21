"""TV-L1 beside OpenCV's: speed and agreement on video, and error on Middlebury's pairs with true flow."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

from bustle import video
from bustle.bench.common import Row, Setting, peer, seconds
from bustle.bench.middlebury import grey_of, middlebury_pairs
from bustle.flow import tvl1
from bustle.parallel import cores, thread_map

_CLIPS, _PAIRS = 48, 2
_on_cpu = partial(tvl1, gpu=False)


def opencv_tvl1(frames: np.ndarray) -> np.ndarray:
    """With its default settings, and a pair for each core as in ours: that is faster than its own threads."""
    cv2 = peer("cv2")
    cv2.setNumThreads(1)

    def solve(pair: int) -> np.ndarray:
        return cv2.optflow.DualTVL1OpticalFlow_create().calc(frames[pair], frames[pair + 1], None)

    return np.stack(list(thread_map(solve, range(len(frames) - 1))))


def _on_video(setting: Setting) -> Iterator[Row]:
    pairs = max(_PAIRS, cores())
    clips = []
    for path in setting.videos(_CLIPS, pairs + 1):
        frames = video.read(path, shape=(256, 256))
        clips.append(grey_of(frames[(len(frames) - pairs - 1) // 2 :][: pairs + 1]))
    ours = seconds(lambda: [_on_cpu(clip) for clip in clips])
    opencv_tvl1(clips[0][:2])
    start = time.perf_counter()
    reference = np.concatenate([opencv_tvl1(clip) for clip in clips])
    theirs, count = time.perf_counter() - start, len(reference)
    yield Row(
        f"TV-L1 at 256×256: {count} pairs from {len(clips)} clips, {cores()} threads",
        f"{count / ours:.1f} pairs/s",
        f"OpenCV {count / theirs:.2f} pairs/s",
        f"{theirs / ours:.1f}× (target 15×)",
        theirs / ours >= 15,
    )
    yield from agreement(np.concatenate([_on_cpu(clip) for clip in clips]), reference, "OpenCV's")


def agreement(flow: np.ndarray, reference: np.ndarray, whose: str) -> Iterator[Row]:
    gap = np.linalg.norm(flow - reference, axis=-1)
    moving = np.linalg.norm(reference, axis=-1) > 0.5
    for what, among, limit in (
        ("all pixels", gap, 0.05),
        (f"the {moving.mean():.0%} that move over 0.5 px", gap[moving], 0.15),
    ):
        if among.size:
            yield Row(
                f"Mean distance from {whose} flow, {what}",
                f"{among.mean():.3f} px",
                "",
                f"target {limit} px",
                bool(among.mean() < limit),
            )
    by_pair = gap.mean((1, 2))
    yield Row("The same by pair: the median, and the worst", f"{np.median(by_pair):.3f} and {by_pair.max():.3f} px")


def _on_middlebury(name: str, frames: np.ndarray, truth: np.ndarray) -> Row:
    ours, theirs = (np.nanmean(np.linalg.norm(f(frames)[0] - truth, axis=-1)) for f in (_on_cpu, opencv_tvl1))
    return Row(
        f"End-point error on Middlebury's {name}",
        f"{ours:.3f} px",
        f"OpenCV {theirs:.3f} px",
        f"{ours / theirs - 1:+.1%} (target +3%)",
        bool(ours <= 1.03 * theirs),
    )


def run(setting: Setting) -> Iterator[Row]:
    yield from _on_video(setting)
    yield from (_on_middlebury(*pair) for pair in middlebury_pairs(setting.paths))
