"""The cache's detection stage. Frames are detected as they are asked for, so runs that sample differently share it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bustle.data.cache import content_key, create_entry, entry_path, is_cached, key_of, open_entry
from bustle.data.ingest import Clip
from bustle.errors import BustleError
from bustle.parallel import thread_map
from bustle.people.detector import Detector
from bustle.people.rules import Rules
from bustle.people.spans import Span, spans
from bustle.progress import track

if TYPE_CHECKING:
    from bustle.video import Frame


@dataclass(frozen=True)
class CachedDetector:
    detector: Detector
    settings: object  # What identifies it, besides its files.

    def key(self, clip: Clip) -> str:
        return key_of(clip.source, self.settings, [content_key(file) for file in self.detector.files(clip.sample.path)])

    def spans(self, clip: Clip, frames: Iterator["Frame"], rules: Rules, fps: float | None) -> Iterator[Span]:
        path, known = entry_path("detections", self.key(clip)), {}
        if is_cached(path):
            with open_entry(path) as entry:
                blocks = enumerate(entry.facts["frames"])
                known = {index: np.frombuffer(entry[block], np.float32).reshape(-1, 5) for block, index in blocks}
        count = len(known)

        def detect(frame: "Frame") -> np.ndarray:
            if frame.index not in known:
                known[frame.index] = self.detector(frame, clip.sample.path).astype(np.float32)
            return known[frame.index]

        yield from spans(frames, detect, rules, fps)
        if len(known) > count:
            with create_entry(path) as entry:
                entry.facts["frames"] = list(known)
                for boxes in known.values():
                    entry.append(boxes.tobytes())


def for_each_clip(description: str, clips: Sequence[Clip], work: Callable[[Clip, Iterator["Frame"]], None]) -> None:
    """Give `work` each clip's frames. Clips that follow each other in one video share one pass over it."""
    by_video: dict[Path, list[Clip]] = defaultdict(list)
    for clip in sorted({clip.source: clip for clip in clips}.values(), key=lambda clip: clip.sample.start):
        if clip.sample.box_xywh:
            raise BustleError(
                f"{clip.sample.id} is a part of a frame. task=group needs whole frames: cut the clips first."
            )
        by_video[clip.sample.path].append(clip)

    def one_video(path: Path) -> None:
        from bustle.video import decode

        frames, position = decode(path), 0
        for clip in by_video[path]:
            if clip.sample.start < position:
                frames, position = decode(path), 0
            skip = clip.sample.start - position
            work(clip, islice(frames, skip, skip + clip.length.frames))
            position = clip.sample.start + clip.length.frames

    with track(description, len(by_video)) as advance:
        for _ in thread_map(one_video, by_video):
            advance()
