"""What a player does between decoding and showing: it chooses how to convert the colours, and it deinterlaces."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import av
from av.filter import Graph
from av.video.reformatter import ColorRange

from bustle.support.errors import UnreadableVideo
from bustle.video._frame import Frame

if TYPE_CHECKING:
    from bustle.video._colours import Colours

# By their numbers in H.273.
HDR = {16, 18}
_SCALABLE = {0, 1, 2, 4, 5, 6, 7, 9}
_BT709, _UNSPECIFIED, _YCGCO, _BT2020 = 1, 2, 8, 9
_UNREADABLE = {11: "YDzDx", 14: "ICtCp", 15: "IPT-C2", 16: "YCgCo-Re", 17: "YCgCo-Ro"}


def _nearest_matrix(picture: av.VideoFrame, name: Path | str) -> int:
    """In place of one that the scaler refuses. Constant luminance is close to its ordinary counterpart."""
    if space := _UNREADABLE.get(picture.colorspace):
        raise UnreadableVideo(name, f"its colour space, {space}, cannot be read. Convert it to BT.709")
    if picture.colorspace in {12, 13}:  # The matrix follows from the primaries.
        return picture.color_primaries if picture.color_primaries in {_BT709, _BT2020} else _UNSPECIFIED
    return _BT2020 if picture.colorspace == 10 else _UNSPECIFIED


def with_colours(frames: Iterable[Frame], name: Path | str, known: "Colours | None" = None) -> Iterator[Frame]:
    """Each frame with its own conversion, if it needs one. After a seek, `known` is that of the video's first frame."""
    for frame in frames:
        picture = frame._picture
        colours: Colours | None = None
        space, transfer = picture.colorspace, picture.color_trc
        if space not in _SCALABLE or transfer in HDR:
            from bustle.video._colours import ToneMap, YCgCo

            if space not in _SCALABLE:
                picture.colorspace = _nearest_matrix(picture, name)
            if space == _YCGCO and not picture.format.is_rgb:
                colours = YCgCo(picture.color_range == ColorRange.JPEG)
            elif transfer in HDR:
                same = isinstance(known, ToneMap) and known.transfer == transfer
                colours = known = known if same else ToneMap.suiting(picture)
        yield replace(frame, _colours=colours) if colours else frame


class _Deinterlacer:
    """Gives one frame for each, and needs the next one for it."""

    def __init__(self, picture: av.VideoFrame) -> None:
        self.kind, self._waiting = _kind(picture), deque[Frame]()
        self._graph = graph = Graph()
        graph.threads = 1  # Threads hang forked workers.
        size = f"video_size={picture.width}x{picture.height}:pix_fmt={picture.format.name}:time_base=1/25"
        source = graph.add("buffer", f"{size}:colorspace={picture.colorspace}:range={picture.color_range}")
        graph.link_nodes(source, graph.add("bwdif", "mode=send_frame:deint=interlaced"), graph.add("buffersink"))
        graph.configure()

    def add(self, frame: Frame | None) -> Iterator[Frame]:
        """None ends it."""
        self._waiting += [frame] if frame else []
        self._graph.vpush(frame._picture if frame else None)
        while len(self._waiting) > bool(frame):
            yield replace(self._waiting.popleft(), _picture=self._graph.vpull())


def _kind(picture: av.VideoFrame) -> tuple[object, ...]:
    return picture.width, picture.height, picture.format.name, picture.colorspace, picture.color_range


def deinterlaced(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Frames that are flagged as interlaced become progressive. The others pass as they are, and at once."""
    active = None
    for frame in frames:
        picture = frame._picture
        if active and not (picture.interlaced_frame and active.kind == _kind(picture)):
            yield from active.add(None)
            active = None
        if picture.interlaced_frame and min(picture.height, picture.width) >= 8:
            active = active or _Deinterlacer(picture)
            yield from active.add(frame)
        else:
            yield frame
    if active:
        yield from active.add(None)
