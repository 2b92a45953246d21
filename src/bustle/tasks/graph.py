"""What a task hands to `export`: its model as one module from plain arrays to scores."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn


@dataclass(frozen=True)
class Example:
    """A graph's inputs by name, and what it must give for them."""

    inputs: dict[str, Tensor]
    expected: np.ndarray  # By the path that training and prediction take.


class Graph(nn.Module):
    """Its `forward` takes one window, with no batch axis."""

    output = "scores"

    def example(self, path: Path) -> Example:
        """From the start of a video."""
        raise NotImplementedError

    def about(self) -> dict[str, Any]:
        """How to make the inputs."""
        raise NotImplementedError
