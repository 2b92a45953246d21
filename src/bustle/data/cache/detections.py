"""The cache's detection stage. Frames are detected as they are asked for, so runs that sample differently share it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bustle.data.cache.entries import content_key, create_entry, entry_path, is_cached, key_of, open_entry
from bustle.data.cache.ingest import Clip
from bustle.data.cache.sharing import share_out
from bustle.data.recordings import frames_by_sample, frames_of, timeline_of
from bustle.people.detector import Detector
from bustle.people.rules import Rules
from bustle.people.spans import Span, spans
from bustle.support.errors import BustleError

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


def for_each_clip(
    description: str,
    clips: Sequence[Clip],
    work: Callable[[Clip, Iterator["Frame"]], None],
    entry_of: Callable[[Clip], Path] | None = None,
) -> None:
    """Give `work` each clip's frames. Cuts from a video in which one cannot seek share one pass over it.

    If `work` writes a cache entry, `entry_of` names it, and a clip that another process has done is left out.
    """
    passes: dict[str, list[Clip]] = defaultdict(list)
    for clip in sorted({clip.source: clip for clip in clips}.values(), key=lambda clip: clip.sample.start):
        if (sample := clip.sample).box_xywh:
            raise BustleError(f"{sample.id} is a part of a frame. task=group needs whole frames: cut the clips first.")
        together = sample.end and timeline_of(sample.path).origin is None
        passes[key_of(str(sample.path)) if together else clip.source].append(clip)

    def one_pass(own: list[Clip]) -> None:
        if not (own := [clip for clip in own if not (entry_of and is_cached(entry_of(clip)))]):
            return
        samples = [clip.sample for clip in own]
        for clip, frames in zip(own, frames_by_sample(samples) if own[1:] else [frames_of(samples)], strict=True):
            work(clip, iter(frames))

    share_out(description, passes, one_pass)
