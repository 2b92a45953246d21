"""A confusion matrix in Matplotlib. Ticks and text are slow to make, so its numbers are drawn as outlines."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D, IdentityTransform

from bustle.report.figures.plot import MATRIX_COLOURS, MOST_LABELLED, Matrix

_COLOURS = LinearSegmentedColormap.from_list("shares", MATRIX_COLOURS)
_DIGIT_HEIGHT = 0.73  # Of the font's size.


@lru_cache(maxsize=4096)
def _outline(number: int, above: float) -> Path:
    """Centred from side to side, with that share of its height above the origin."""
    path = TextPath((0, 0), f"{number:,}", size=1)
    x = path.vertices[path.codes != Path.CLOSEPOLY, 0]
    return path.transformed(Affine2D().translate(-(x.min() + x.max()) / 2, (above - 1) * _DIGIT_HEIGHT))


def _draw_numbers(axes: Axes, numbers: Sequence[int], places: Any, size: float, colours: Any, above: float) -> None:
    outlines = [_outline(number, above) for number in numbers]
    look = {"facecolors": colours, "edgecolors": "none", "transform": IdentityTransform(), "clip_on": False}
    drawn = PathCollection(outlines, [size**2], offsets=places, offset_transform=axes.transData, snap=False, **look)
    axes.add_collection(drawn, autolim=False)


def draw_matrix(axes: Axes, matrix: Matrix) -> None:
    count, shares = len(matrix.classes), matrix.shares
    axes.imshow(shares, cmap=_COLOURS, vmin=0, vmax=1, interpolation="none")
    size = 7 if count <= MOST_LABELLED else min(7, 450 / count)
    for index, name in enumerate(matrix.classes):
        axes.text(-0.5, index, f"{name[:24]} {index + 1} ", ha="right", va="center", size=size)
    below = [(index, count - 0.35) for index in range(count)]
    _draw_numbers(axes, range(1, count + 1), below, size * (1 if count < 40 else 0.7), "black", 0)
    if count <= MOST_LABELLED and (filled := matrix.counts > 0).any():
        colours = np.where(shares[filled] > 0.55, "white", "black").tolist()
        _draw_numbers(axes, matrix.counts[filled].tolist(), np.argwhere(filled)[:, ::-1], size, colours, 0.5)
