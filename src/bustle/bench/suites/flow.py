"""TV-L1 beside OpenCV's: speed and agreement on video, and error on Middlebury's pairs with true flow."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from bustle import video
from bustle.bench.common import Row, Setting, peer, seconds
from bustle.bench.middlebury import grey_of, middlebury_pairs
from bustle.bench.race import faster, timed
from bustle.bench.suites.flow_limit import limit_row
from bustle.flow import tvl1
from bustle.support.parallel import cores, thread_map

_PAIRS = {(256, 256): 96, (360, 640): 32}  # By shape. Each is from a clip of its own.
_FIRST_FRAME = 20
_on_cpu = partial(tvl1, threads=1)


def opencv_tvl1(frames: np.ndarray) -> np.ndarray:
    """With its default settings, on one core. A pair for each core, as in ours, is faster than its own threads."""
    cv2 = peer("cv2")
    cv2.setNumThreads(1)
    solver = cv2.optflow.DualTVL1OpticalFlow_create()
    return np.stack([solver.calc(first, second, None) for first, second in itertools.pairwise(frames)])


def _on_video(setting: Setting, shape: tuple[int, int], count: int) -> Iterator[Row]:
    pairs = []
    for path in setting.videos(count, _FIRST_FRAME + 2):
        frames = list(itertools.islice(video.decode(path), _FIRST_FRAME + 2))[-2:]
        pairs.append(grey_of(np.stack([frame.rgb(shape) for frame in frames])))
    ours = seconds(lambda: list(thread_map(_on_cpu, pairs)))
    opencv_tvl1(pairs[0][:, :32, :32])
    reference, theirs = timed(lambda: list(thread_map(opencv_tvl1, pairs)))
    what = f"TV-L1 at {shape[1]}×{shape[0]}: a pair from each of {len(pairs)} clips, {cores()} threads"
    yield faster(what, len(pairs), "pairs", ours, "OpenCV", theirs, target=30)
    yield from agreement(np.concatenate(list(thread_map(_on_cpu, pairs))), np.concatenate(reference), "OpenCV's")
    yield limit_row(pairs)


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
    for shape, count in _PAIRS.items():
        yield from _on_video(setting, shape, count)
    yield from (_on_middlebury(*pair) for pair in middlebury_pairs(setting.paths))
