"""The seconds that led to an alarm."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from bustle import video
from bustle.video import Frame

_SHORTEST, _LONGEST, _WIDTH, _FPS = 4.0, 20.0, 640, 10
_MOST_WAIT = 10  # Seconds for which an alarm waits for its clip.


def _write(path: Path, frames: list[Frame]) -> Path:
    height, width = frames[-1].shape
    shape = (max(height * _WIDTH // width, 2), _WIDTH) if width > _WIDTH else (height, width)
    video.write(path, (frame.rgb(shape) for frame in frames), fps=_FPS, crf=26)
    return path


class RecentFrames:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._frames = min(max(seconds, _SHORTEST), _LONGEST), deque[Frame]()

    def noting(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        clock = video.Resampler(_FPS)
        for frame in frames:
            self._frames += [frame] * clock.repeats(frame)
            while self._frames and frame.time - self._frames[0].time > self._seconds:
                self._frames.popleft()
            yield frame

    def save(self, name: Callable[[], Path]) -> Path | Exception:
        """The clip, or why there is none. It is written on another thread, since a disk may hang."""
        frames, outcome = list(self._frames), queue.SimpleQueue[Path | Exception]()

        def write() -> None:
            try:
                outcome.put(_write(name(), frames))
            except Exception as error:
                outcome.put(error)

        threading.Thread(target=write, daemon=True).start()
        try:
            return outcome.get(timeout=_MOST_WAIT)
        except queue.Empty:
            return TimeoutError(0, "the disk is too slow")
