"""When each frame of a video is shown."""

from dataclasses import dataclass

import numpy as np

DEFAULT_FPS = 25.0  # For folders of images, and files that state no rate.
SHORTEST_GAP = 0.3  # Seconds. Motion is measured across a shorter wait for the next frame.
LONGEST_STILL = 10.0  # Seconds. A longer wait is a pause: no footage, rather than a picture that stands still.


@dataclass(frozen=True)
class Timeline:
    times: np.ndarray  # Of each frame, in seconds, as a player shows them.
    step: float  # The usual time between frames.
    shape: tuple[int, int]
    origin: float | None = None  # The stamp of time 0, if stamps can be trusted for seeking.
    stamps: np.ndarray | None = None  # Of each frame, less `origin`, where they came in bursts and differ from `times`.

    def __len__(self) -> int:
        return len(self.times)

    @property
    def seconds(self) -> float:
        """When it ends."""
        return float(self.times[-1]) + self.step

    def footage(self, start: int = 0, end: int | None = None) -> float:
        """The seconds that a range of frames fills, without pauses or a late start."""
        end = end or len(self)
        steps = np.diff(self.times[start : end + 1])
        paused = float((steps[steps > max(LONGEST_STILL, 2.5 * self.step)] - self.step).sum())
        return round(self.time_at(end) - self.time_at(start) - paused, 9)  # Or 12 s could be shown as 0:00:11.

    def index_at(self, seconds: float) -> int:
        """The first frame at or after that time."""
        return int(np.searchsorted(self.times, seconds - 0.01 * self.step))

    def time_at(self, index: int) -> float:
        return float(self.times[index]) if index < len(self) else self.seconds
