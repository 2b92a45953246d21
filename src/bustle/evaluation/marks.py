"""The steps behind a scorer's answer, as boxes and words on frames. Figures of example frames draw them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from bustle.evaluation.scoring import ScoringOptions

if TYPE_CHECKING:
    from bustle.video import Frame


@dataclass(frozen=True)
class Mark:
    box_xyxy: np.ndarray
    text: str
    alert: bool | None = None  # None for a box that is no verdict.


@dataclass(frozen=True)
class MarkedFrame:
    frame: "Frame"
    marks: Sequence[Mark] = ()
    title: str = ""


@runtime_checkable
class ShowsSteps(Protocol):
    def marked(self, frames: Sequence["Frame"], options: ScoringOptions, step: str) -> list[MarkedFrame]:
        """One window's frames, marked with what that step of the scorer made of each."""
