"""When each frame of a video is shown."""

from dataclasses import dataclass

import numpy as np

DEFAULT_FPS = 25.0  # For folders of images, and files that state no rate.


@dataclass(frozen=True)
class Timeline:
    times: np.ndarray  # Of each frame, in seconds from the first.
    step: float  # The usual time between frames.
    shape: tuple[int, int]
    origin: float | None = None  # The first frame's stamp, if stamps can be trusted for seeking.

    def __len__(self) -> int:
        return len(self.times)

    @property
    def seconds(self) -> float:
        return float(self.times[-1]) + self.step

    def index_at(self, seconds: float) -> int:
        """The first frame at or after that time."""
        return int(np.searchsorted(self.times, seconds - 0.01 * self.step))

    def time_at(self, index: int) -> float:
        return float(self.times[index]) if index < len(self) else self.seconds
