"""A video's timeline: the numbers and times that decoding would give its frames, mostly without decoding them."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from bustle.support.timeline import DEFAULT_FPS, Timeline
from bustle.video._bursts import evened
from bustle.video._clock import mended
from bustle.video._container import REORDERED, open_file, packets_of, pictures_in, rate_of, stamp_of, start_of
from bustle.video._read import decode, images_of


def _hides_a_stray(ordered: np.ndarray) -> bool:
    """Among B-frames, a stamp that is a little off looks like one more. Only the steps of a steady video show it."""
    steps = np.diff(ordered) / np.median(np.diff(ordered))
    ends = np.concatenate([steps[:REORDERED], steps[-REORDERED:]])
    return bool((np.abs(steps - 1) < 0.2).mean() > 0.8 and (steps.min() < 0.6 or ends.max() > 2.5))


def _by_packets(path: Path) -> tuple[np.ndarray, np.ndarray, float, bool] | None:
    """Times; stamps less the origin; that origin; and whether decoding must confirm them. None if stamps are faulty."""
    with open_file(path) as (container, stream):
        first = stamp_of(next(pictures_in(packets_of(container, stream), stream, path)), stream)
        depth, step, start = stream.codec_context.reorder_depth, 1 / rate_of(stream), start_of(stream)
    if first is None:
        return None
    with open_file(path) as (container, stream):
        found = (stamp_of(p, stream) for p in packets_of(container, stream) if p.size and not p.is_discard)
        stamps = np.fromiter((np.nan if stamp is None else stamp for stamp in found), float)
        late = container.format.name == "avi"  # Its pictures bear the stamps of the packets that release them.
    ordered, moved = np.sort(stamps), np.abs(stamps.argsort() - np.arange(len(stamps))).max(initial=0)
    if not (np.diff(ordered) > 0).all() or moved > (REORDERED if depth else 0) or first not in ordered:
        return None
    shown, early = ordered[ordered >= first], int((ordered < first).sum())
    unstamped = [None] * early * bool(late and (first - ordered[0] < 0.5 or early <= depth))
    sound = np.fromiter(
        (time for time, _ in mended(((s, 0) for s in [*shown.tolist(), *unstamped]), step, start)), float
    )
    origin = first - sound[0]
    if not np.array_equal(sound[1 : len(shown)], shown[1:] - origin):
        return None
    times = np.fromiter((time for time, _, _ in evened(((time, 0) for time in sound.tolist()), step)), float)
    return times, sound, float(origin), bool(moved) and _hides_a_stray(ordered)


def _by_decoding(path: Path) -> np.ndarray:
    indices, seconds = np.array([(frame.index, frame.time) for frame in decode(path)]).T
    return np.interp(np.arange(indices[-1] + 1), indices, seconds)


@lru_cache(maxsize=2)
def _timeline(path: Path, state: object) -> Timeline:
    first, origin, stamps = next(decode(path)), None, None
    if (images := images_of(path)) is not None:
        times = np.arange(len(images)) / DEFAULT_FPS
    elif found := _by_packets(path):
        times, stamps, origin, doubtful = found
        if doubtful and not np.array_equal(times, times := _by_decoding(path)):
            origin = None
        stamps = None if origin is None or np.array_equal(stamps, times) else stamps
    else:
        times = _by_decoding(path)
    steps = np.diff(times)
    # A mean, since stamps are rounded; but of the ordinary steps only, since a recording may pause.
    step = float(steps[steps < 2.5 * np.median(steps)].mean()) if len(steps) else first.duration
    return Timeline(times, step, first.shape, origin, stamps)


def survey(path: Path) -> Timeline:
    """The timeline of a video or a folder of images. The latest are remembered, since a faulty one needs decoding."""
    state = path.stat() if path.exists() else None
    return _timeline(path, state and (state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns))


def estimate_length(path: Path) -> tuple[float, float]:
    """(frames, frames a second), by the stamps. Headers get both wrong where those have bursts, strays or jumps."""
    line = survey(path)
    return len(line), 1 / line.step
