"""The one preprocessing that training and evaluation share. It is stored with the weights."""

from dataclasses import asdict, dataclass
from pathlib import Path

from bustle.data.cache.entries import entry_path
from bustle.support.errors import BustleError

MAX_FRAMES = 100_000  # Of one clip, after resampling: over an hour at 25 frames a second.
MAX_WINDOW_PIXELS = 16 * 4096 * 4096  # 64 times the papers' largest window.


@dataclass(frozen=True)
class ClipFormat:
    size: int = 256  # Frames are squeezed to this square.
    fps: float | None = None  # Resample by timestamp; None takes the frames as they come.
    frames: int = 64  # The window's length. A shorter clip is looped to fill it.
    keep: int | None = None  # How many of the window's frames the network sees; None for all.
    crop: int = 224
    augment: bool = True  # In training: a random window, crop and flip. Else, and in testing, the centre.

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

    def frames_entry(self, source: str) -> Path:
        return entry_path("frames", source, self.size, self.fps and float(self.fps))

    def flow_entry(self, source: str) -> Path:
        from bustle.flow import TVL1Settings

        return entry_path("flow", self.frames_entry(source).name, asdict(TVL1Settings()))
