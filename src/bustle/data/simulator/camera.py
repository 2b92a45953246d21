"""Turning tracks into frames."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from bustle.data.simulator.behaviours import BEHAVIOURS
from bustle.support.compiled import kernel

FPS = 24


@dataclass(frozen=True)
class Scene:
    """How a place looks. It is drawn before, and apart from, what happens in it."""

    ground: np.ndarray  # float32 (size, size, 3)
    clothes: np.ndarray  # (colours, 3)
    radius: float  # Of a person, in pixels.

    @classmethod
    def random(cls, rng: Generator, size: int) -> "Scene":
        stains = ndimage.gaussian_filter(rng.normal(size=(size, size, 3)), (size / 12, size / 12, 1))
        spacing = rng.integers(size // 8, size // 3)
        joints = (np.indices((size, size)) % spacing == 0).any(0)[..., None]
        ground = rng.uniform(90, 170) + rng.uniform(-15, 15, 3) + 6 * stains / stains.std()
        clothes = rng.uniform(0, 70, (12, 3)) + 185 * (rng.random((12, 3)) < rng.random((12, 1)))
        return cls((ground - rng.uniform(0, 10) * joints).astype(np.float32), clothes, size * rng.uniform(0.04, 0.05))


@kernel
def _disc(canvas: np.ndarray, x: float, y: float, radius: float, colour: np.ndarray) -> None:
    """Soft-edged, so that motion smaller than a pixel shows."""
    for row in range(max(int(y - radius), 0), min(int(y + radius + 2), canvas.shape[0])):
        for column in range(max(int(x - radius), 0), min(int(x + radius + 2), canvas.shape[1])):
            cover = min(max(radius + 0.5 - np.sqrt((column - x) ** 2 + (row - y) ** 2), 0.0), 1.0)
            for channel in range(3):
                canvas[row, column, channel] += cover * (colour[channel] - canvas[row, column, channel])


@kernel
def draw(ground: np.ndarray, tracks: np.ndarray, radius: float, bodies: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """People are round: a figure that faced its way would give the motion away in one frame."""
    frames = np.empty((len(tracks), *ground.shape), np.uint8)
    for index in range(len(tracks)):
        canvas = ground.copy()
        for person in range(tracks.shape[1]):
            x, y = tracks[index, person, 0], tracks[index, person, 1]
            _disc(canvas, x, y, radius, bodies[person])
            _disc(canvas, x, y, radius * 0.45, heads[person])
        frames[index] = canvas.astype(np.uint8)
    return frames


def film(*, seed: int, scene: int, behaviour: int, frames: int, size: int) -> np.ndarray:
    """One clip, as uint8 RGB (frames, size, size, 3)."""
    place = Scene.random(np.random.default_rng([seed, scene]), size)
    rng = np.random.default_rng([seed, scene, behaviour + 1])
    heading = rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]])
    tracks = (BEHAVIOURS[behaviour](rng, np.arange(frames) / FPS) @ turn + 0.5) * size
    bodies = rng.choice(place.clothes, tracks.shape[1])
    heads = rng.uniform(20, 200, (tracks.shape[1], 1)) * np.array([1, 0.8, 0.6])
    return draw(place.ground, tracks, place.radius, bodies, heads)
