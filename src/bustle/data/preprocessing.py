"""The one preprocessing of training, prediction and export. It is stored with the weights.

frames -> `FrameEncoder` (rate and size) -> `datasets.windows_in` (window and crop) -> `transforms.ToNetworkInput`
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bustle.data.cache.entries import entry_path
from bustle.support.errors import BustleError

if TYPE_CHECKING:
    from bustle.video import Box, Frame

MAX_FRAMES = 100_000  # Of one clip, after resampling: over an hour at 25 frames a second.
MAX_WINDOW_PIXELS = 16 * 4096 * 4096  # 64 times the papers' largest window.


@dataclass(frozen=True)
class Preprocessing:
    """The `clip` settings: the rate, the size and the window at which a network sees footage."""

    size: int = 256  # Frames are squeezed to this square.
    fps: float | None = None  # Resample by timestamp; None takes the frames as they come.
    frames: int = 64  # The window's length. A shorter clip is looped to fill it.
    keep: int | None = None  # How many of the window's frames the network sees; None for all.
    crop: int = 224
    augment: bool = True  # In training: a random window, crop and flip. Else, and in testing, the centre.
    interpolated: bool = True  # Footage slower than `fps` gets frames between its own. Else those are repeated.

    def __post_init__(self) -> None:
        if self.size % 2 or not 2 <= self.size <= 4096:
            raise BustleError(f"clip.size must be even and at most 4096, not {self.size}.")
        if not 1 <= self.crop <= self.size:
            raise BustleError(f"clip.crop must lie between 1 and clip.size ({self.size}), not {self.crop}.")
        for name in ("frames", "keep", "fps"):
            if (value := getattr(self, name)) is not None and not 0 < value <= MAX_FRAMES:
                raise BustleError(f"clip.{name} must be above 0 and at most {MAX_FRAMES:,}, not {value}.")
        if self.frames * self.size**2 > MAX_WINDOW_PIXELS:
            raise BustleError(
                f"A window of {self.frames:,} frames at {self.size}×{self.size} is past the limit of "
                f"{MAX_WINDOW_PIXELS:,} pixels. Lower clip.frames or clip.size."
            )

    @property
    def shape(self) -> tuple[int, int, int]:
        """(T, H, W) as the network gets it."""
        return min(self.keep or self.frames, self.frames), self.crop, self.crop

    @classmethod
    def stored(cls, facts: dict[str, Any]) -> "Preprocessing":
        """From the header of a weights file. Earlier releases repeated frames, and did not say so."""
        return cls(**{"interpolated": False} | facts)

    @property
    def filled_fps(self) -> float | None:
        """The rate to which slower footage is brought. None for a model of single pictures."""
        return self.fps if self.interpolated and self.frames > 1 else None

    def filled(self, frames: Iterator["Frame"]) -> Iterator["Frame"]:
        from bustle.video.retiming import filled_in

        return filled_in(frames, self.filled_fps)

    def frames_entry(self, source: str) -> Path:
        return entry_path("frames", source, self.size, self.fps and float(self.fps), bool(self.filled_fps))

    def flow_entry(self, source: str) -> Path:
        from bustle.flow import TVL1Settings

        return entry_path("flow", self.frames_entry(source).name, asdict(TVL1Settings()))


class FrameEncoder:
    """Turns one clip's frames, as they come, into blocks at the model's rate and size: what the cache holds."""

    def __init__(self, form: Preprocessing, box_xywh: "Box | None" = None) -> None:
        from bustle.video import Resampler
        from bustle.video.retiming import Filler

        self._shape, self._box = (form.size, form.size), box_xywh
        self._filler, self._clock = Filler(form.filled_fps), Resampler(form.fps)

    def add(self, frame: "Frame") -> Iterator[tuple["Frame", bytes]]:
        """A block for each tick of the model's clock that this frame completes, with the frame that it shows."""
        from bustle.data.cache import frame_codec

        for shown in self._filler.add(frame):
            if repeats := self._clock.repeats(shown):
                yield from itertools.repeat((shown, frame_codec.encode(shown.rgb(self._shape, self._box))), repeats)

    def all_of(self, frames: Iterable["Frame"]) -> Iterator[tuple["Frame", bytes]]:
        return (pair for frame in frames for pair in self.add(frame))
