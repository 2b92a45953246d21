"""Reading parts of a long video without decoding the rest."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from bustle.support.timeline import DEFAULT_FPS, Timeline
from bustle.video._container import LONGEST_PAUSE, open_file, packets_of, pictures_in, stamp_of
from bustle.video._frame import Frame
from bustle.video._read import decode, decode_images, images_of

_WORTH_A_SEEK = 100  # Frames.


def _stamps(path: Path) -> tuple[np.ndarray, float] | None:
    """All frames' stamps from the first that decodes, and that one. None if some are missing or out of order."""
    with open_file(path) as (container, stream):
        origin = stamp_of(next(pictures_in(packets_of(container, stream), stream)), stream)
    with open_file(path) as (container, stream):
        found = (stamp_of(packet, stream) for packet in packets_of(container, stream) if packet.size)
        stamps = np.fromiter((np.nan if stamp is None else stamp for stamp in found), float)
        late = container.format.name == "avi"  # Its pictures bear the stamps of the packets that release them.
    ordered = np.sort(stamps)
    # B-frames lie a few places from their turn. Any further, and the clock was set back.
    if (
        origin is None
        or not ((np.diff(ordered) > 0) & (np.diff(ordered) <= LONGEST_PAUSE)).all()
        or np.abs(stamps.argsort() - np.arange(len(stamps))).max() > 16
    ):
        return None
    return (ordered - ordered[0] + origin if late and origin - ordered[0] < 0.5 else ordered[ordered >= origin]), origin


def survey(path: Path) -> Timeline:
    """Most files need no decoding for this."""
    first, origin = next(decode(path)), None
    if (images := images_of(path)) is not None:
        times = np.arange(len(images)) / DEFAULT_FPS
    elif stamped := _stamps(path):
        times, origin = stamped[0] - stamped[1], stamped[1]
    else:
        indices, seconds = np.array([(frame.index, frame.time) for frame in decode(path)]).T
        times = np.interp(np.arange(indices[-1] + 1), indices, seconds)
    steps = np.diff(times)
    # A mean, since stamps are rounded; but of the ordinary steps only, since a recording may pause.
    step = float(steps[steps < 2.5 * np.median(steps)].mean()) if len(steps) else first.duration
    return Timeline(times, step, first.shape, origin)


def _from(path: Path, line: Timeline, start: int) -> Iterator[Frame]:
    """Frames from `start` or earlier."""
    if (images := images_of(path)) is not None:
        yield from decode_images(images, start)
        return
    # Some formats land past the place asked for, or between key frames. Then aim earlier.
    for lead in (0, 2, 15, 120) if line.origin is not None and start > _WORTH_A_SEEK else ():
        with open_file(path) as (container, stream):
            assert line.origin is not None and stream.time_base
            container.seek(int((line.origin + max(line.times[start] - lead, 0)) / stream.time_base), stream=stream)
            packets = itertools.dropwhile(lambda packet: not packet.is_keyframe, packets_of(container, stream))
            index = None
            for picture in pictures_in(packets, stream):
                stamp = stamp_of(picture, stream)
                found = (
                    line.index_at(stamp - line.origin) if stamp is not None else None if index is None else index + 1
                )
                if found is None or (index is None and found > start):
                    break
                index = found
                yield Frame(index, line.time_at(index), line.step, line.shape, picture)
            if index is not None:
                return
    yield from decode(path)


def decode_parts(path: Path, line: Timeline, parts: Iterable[tuple[int, int]]) -> Iterator[Frame]:
    """Each frame that lies in any of the (start, end) ranges, once and in order."""
    can_jump = line.origin is not None or path.is_dir()
    frames, ahead = None, None
    for start, end in sorted(parts):
        if start >= len(line):
            return
        if frames is None or (can_jump and ahead and start - ahead.index > _WORTH_A_SEEK):
            ahead = next(frames := _from(path, line, start), None)
        while ahead and ahead.index < end:
            if ahead.index >= start:
                yield ahead
            ahead = next(frames, None)
