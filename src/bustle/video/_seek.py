"""Reading parts of a long video without decoding the rest."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from bustle.support.timeline import Timeline
from bustle.video._container import open_file, packets_of, pictures_in, stamp_of
from bustle.video._frame import Frame
from bustle.video._read import decode, decode_images, images_of
from bustle.video._shown import HDR, deinterlaced, with_colours

_WORTH_A_SEEK = 100  # Frames.


def _sought(path: Path, line: Timeline, start: int, lead: float) -> Iterator[Frame]:
    """Frames from a key frame `lead` seconds or more before `start`. None if the seek lands after it."""
    stamps = line if line.stamps is None else replace(line, times=line.stamps, step=0.001)
    with open_file(path) as (container, stream):
        assert line.origin is not None and stream.time_base
        container.seek(int((line.origin + max(stamps.times[start] - lead, 0)) / stream.time_base), stream=stream)
        packets = itertools.dropwhile(lambda packet: not packet.is_keyframe, packets_of(container, stream))
        index = None
        for picture in pictures_in(packets, stream, path):
            stamp = stamp_of(picture, stream)
            found = stamps.index_at(stamp - line.origin) if stamp is not None else None if index is None else index + 1
            if found is None or (index is None and found > start):
                return
            index = found
            yield Frame(index, line.time_at(index), line.step, line.shape, picture)


def _from(path: Path, line: Timeline, start: int) -> Iterator[Frame]:
    """Frames from `start` or earlier."""
    if (images := images_of(path)) is not None:
        yield from decode_images(images, start)
        return
    # Some formats land past the place asked for, or between key frames. Then aim earlier.
    for lead in (0, 2, 15, 120) if line.origin is not None and start > _WORTH_A_SEEK else ():
        first = next(frames := _sought(path, line, start, lead), None)
        if first and first.index == start and first._picture.interlaced_frame:  # It needs the frame before it.
            first = next(frames := _sought(path, line, start - 1, lead), None)
        if first:
            known = next(decode(path))._colours if first._picture.color_trc in HDR else None
            yield from deinterlaced(with_colours(itertools.chain([first], frames), path, known))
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
