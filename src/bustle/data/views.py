"""The `test` settings: the views of a test clip, whose scores are averaged."""

from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from bustle.data.preprocessing import Preprocessing
from bustle.support.errors import BustleError

_MOST_CLIPS = 1000


class View(NamedTuple):
    """Some frames of a clip, and the corner of a crop in them."""

    frames: tuple[int, ...]
    top: int
    left: int


@dataclass(frozen=True)
class Views:
    """So many windows, spread evenly from the clip's start to its end, each in so many crops along the longer side."""

    clips: int = 1
    crops: int = 1

    def __post_init__(self) -> None:
        if type(self.clips) is not int or not 1 <= self.clips <= _MOST_CLIPS:
            raise BustleError(f"test.clips must be from 1 to {_MOST_CLIPS:,}, not {self.clips}.")
        if type(self.crops) is not int or self.crops not in {1, 3}:
            raise BustleError(f"test.crops must be 1 (the centre) or 3 (also both ends), not {self.crops}.")

    def __str__(self) -> str:
        return f"{self.clips}×{self.crops}"

    @property
    def several(self) -> bool:
        return self.clips * self.crops > 1

    def record(self) -> dict[str, dict[str, int]]:
        """What a `run.json` holds of them: nothing for the one view at the centre."""
        return {"views": asdict(self)} if self.several else {}

    def without(self, keys: Collection[str]) -> "Views":
        """With those of `test.clips` and `test.crops` back at 1."""
        return Views(**{name: count for name, count in vars(self).items() if f"test.{name}" not in keys})

    def unused(self, clips: str, crops: str) -> dict[str, str]:
        """The keys that ask for several views although there is a reason against it, each with its reason."""
        reasons = {"test.clips": clips * (self.clips > 1), "test.crops": crops * (self.crops > 1)}
        return {key: why for key, why in reasons.items() if why}

    def of(self, form: Preprocessing, length: int, shape: tuple[int, int]) -> Counter[View]:
        """The views of a clip of that length and (H, W), each with its count: in a short clip, several coincide."""
        slack, down, across = form.slack(length), shape[0] - form.crop, shape[1] - form.crop
        starts = np.linspace(0, slack, self.clips).round().astype(int).tolist() if self.clips > 1 else [slack // 2]
        corners = [(down // 2, across // 2)]
        if self.crops == 3:
            corners += (
                [(0, across // 2), (down, across // 2)] if down > across else [(down // 2, 0), (down // 2, across)]
            )
        windows = [tuple(form.frame_indices(length, start)) for start in starts]
        return Counter(View(frames, *corner) for frames in windows for corner in corners)
