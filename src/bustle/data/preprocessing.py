"""The one preprocessing of training, prediction and export. It is stored with the weights.

frames -> `FrameEncoder` (rate and size) -> `datasets.windows_in` (window and crop) -> `transforms.ToNetworkInput`
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bustle.data.cache.entries import entry_path
from bustle.support.errors import BustleError

if TYPE_CHECKING:
    from bustle.video import Box, Frame

MAX_FRAMES = 100_000  # Of one clip, after resampling: over an hour at 25 frames a second.
MAX_WINDOW_PIXELS = 16 * 4096 * 4096  # 64 times the papers' largest window.
MAX_ASPECT = 4  # A frame that is more elongated is squeezed to this.


def _by_channel(name: str, given: Any, least: float) -> tuple[float, ...] | None:
    if given is None:
        return None
    values = given if isinstance(given, list | tuple) else [given] * 3
    if len(values) != 3 or not all(isinstance(one, int | float) and least <= one <= 1 for one in values):
        raise BustleError(f"{name} must be one number from {least:g} to 1, or one each for [r,g,b], not {given}.")
    return tuple(map(float, values))


@dataclass(frozen=True)
class Preprocessing:
    """The `clip` settings: the rate, the size and the window at which a network sees footage."""

    size: int = 256  # The frames' shorter side.
    fps: float | None = None  # Resample by timestamp; None takes the frames as they come.
    frames: int = 64  # The window's length. A shorter clip is looped to fill it.
    keep: int | None = None  # How many of the window's frames the network sees; None for all.
    crop: int = 224
    augment: bool = True  # In training: a random window, crop and flip. Else, and in testing, the centre.
    interpolated: bool = True  # Footage slower than `fps` gets frames between its own. Else those are repeated.
    aspect: float | None = 1.0  # Frames are squeezed to this width over height. None keeps their own.
    segments: bool = False  # One frame from each of as many equal parts of the whole clip, in place of a window.
    mean: Any = None  # Of red, green and blue between 0 and 1: one number or three. None takes the usual 0.45,
    std: Any = None  # and 0.225.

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
        if self.aspect is not None and not 1 / MAX_ASPECT <= self.aspect <= MAX_ASPECT:
            raise BustleError(f"clip.aspect must be null, or from 1/{MAX_ASPECT} to {MAX_ASPECT}, not {self.aspect}.")
        for name, least in (("mean", 0.0), ("std", 0.001)):
            object.__setattr__(self, name, _by_channel(f"clip.{name}", getattr(self, name), least))

    @property
    def shape(self) -> tuple[int, int, int]:
        """(T, H, W) as the network gets it."""
        return min(self.keep or self.frames, self.frames), self.crop, self.crop

    @property
    def mean_and_std(self) -> list[list[float]] | None:
        """Of each colour, from 0 to 255. None if neither is set."""
        both = self.mean or (0.45,) * 3, self.std or (0.225,) * 3
        return [[255 * value for value in own] for own in both] if self.mean or self.std else None

    @property
    def usual_pixels(self) -> int:
        """Of a cached frame, for forecasts. Footage that keeps its own aspect is taken to be 16:9."""
        return math.prod(self.frame_shape((9, 16)))

    def frame_shape(self, shape: tuple[int, int], box_xywh: "Box | None" = None) -> tuple[int, int]:
        """The (H, W) to which a frame of that shape, or a box in it, is resized."""
        *_, width, height = box_xywh or (1, 1)
        aspect = self.aspect or max(width * shape[1], 1) / max(height * shape[0], 1)
        longer = 2 * round(self.size * min(max(aspect, 1 / aspect), MAX_ASPECT) / 2)
        return (self.size, longer) if aspect > 1 else (longer, self.size)

    def slack(self, length: int) -> int:
        """The last `start` that a clip of that length has room for. Half of it is the centre."""
        return length // self.shape[0] // 2 * 2 if self.segments else max(length - self.frames, 0)

    def frame_indices(self, length: int, start: int | None = None, rng: np.random.Generator | None = None) -> list[int]:
        """The frames that the network sees of a clip, by default at its centre.

        Segments are each entered as far as `start` says, or with `rng` each at a random place.
        """
        from bustle.data.transforms import kept_frames

        count, slack = self.shape[0], self.slack(length)
        start = slack // 2 if start is None else start
        if not self.segments:
            return [(start + offset) % length for offset in kept_frames(self.frames, count)]
        places = np.arange(count) + (rng.random(count) if rng else (start + 0.5) / (slack + 1))
        return (places * length / count).astype(int).tolist()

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
        shape = self.size if self.aspect == 1 else (self.size, self.aspect)
        return entry_path("frames", source, shape, self.fps and float(self.fps), bool(self.filled_fps))

    def flow_entry(self, source: str) -> Path:
        from bustle.flow import TVL1Settings

        return entry_path("flow", self.frames_entry(source).name, asdict(TVL1Settings()))


class FrameEncoder:
    """Turns one clip's frames, as they come, into blocks at the model's rate and size: what the cache holds."""

    def __init__(self, form: Preprocessing, box_xywh: "Box | None" = None) -> None:
        from bustle.video import Resampler
        from bustle.video.retiming import Filler

        self._form, self._box = form, box_xywh
        self._filler, self._clock = Filler(form.filled_fps), Resampler(form.fps)

    def add(self, frame: "Frame") -> Iterator[tuple["Frame", bytes]]:
        """A block for each tick of the model's clock that this frame completes, with the frame that it shows."""
        from bustle.data.cache import frame_codec

        for shown in self._filler.add(frame):
            if repeats := self._clock.repeats(shown):
                picture = shown.rgb(self._form.frame_shape(shown.shape, self._box), self._box)
                yield from itertools.repeat((shown, frame_codec.encode(picture)), repeats)

    def all_of(self, frames: Iterable["Frame"]) -> Iterator[tuple["Frame", bytes]]:
        return (pair for frame in frames for pair in self.add(frame))
