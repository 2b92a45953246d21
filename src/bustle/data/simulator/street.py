"""People seen from the side, with their true boxes: a pair who fight or chat, and bystanders who walk or wait."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from bustle.data.simulator.camera import FPS, Scene

_FINE = 2  # Drawn at twice the size, then reduced, so that edges are smooth.
# From the feet, in heights: head, neck, hip, two hands, two feet.
_STANDING = np.array([(0, -0.91), (0, -0.8), (0, -0.46), (-0.13, -0.45), (0.13, -0.45), (-0.08, 0), (0.08, 0)])
_BONES = ((1, 2, 0.17), (1, 3, 0.06), (1, 4, 0.06), (2, 5, 0.08), (2, 6, 0.08))


def _wave(rng: Generator, times: np.ndarray, hertz: float) -> np.ndarray:
    return np.sin(2 * np.pi * hertz * rng.uniform(0.8, 1.2) * times + rng.uniform(0, 2 * np.pi))


def _waiting(rng: Generator, times: np.ndarray) -> np.ndarray:
    joints = np.tile(_STANDING, (len(times), 1, 1))
    joints[:, 3, 1] -= 0.06 * (1 + _wave(rng, times, 0.5))
    return joints


def _walking(rng: Generator, times: np.ndarray) -> np.ndarray:
    joints = np.tile(_STANDING, (len(times), 1, 1))
    joints[:, 3:, 0] = 0.13 * _wave(rng, times, 0.9)[:, None] * (1, -1, -1, 1)
    joints[..., 0] += rng.choice([-0.3, 0.3]) * (times - times.mean())[:, None]
    return joints


def _fighting(rng: Generator, times: np.ndarray, facing: int) -> np.ndarray:
    joints = np.tile(_STANDING, (len(times), 1, 1))
    for hand in (3, 4):
        joints[:, hand] = np.stack(
            [facing * (0.22 + 0.16 * _wave(rng, times, 2.5)), -0.8 + 0.1 * _wave(rng, times, 2)], 1
        )
    joints[:, 6] += np.maximum(_wave(rng, times, 1.2), 0)[:, None] * (0.25 * facing, -0.3)
    joints[:, :5, 0] += 0.09 * _wave(rng, times, 1.8)[:, None]
    return joints


def film_street(
    *, seed: int, scene: int, take: int, fight: bool, frames: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """uint8 RGB (frames, width / 2, width, 3), and boxes xyxy (frames, people, 4). People 0 and 1 are the pair."""
    place = Scene.random(np.random.default_rng([seed, scene]), width * _FINE)
    rng, times = np.random.default_rng([seed, scene, take, int(fight)]), np.arange(frames) / FPS
    tall = 3 * place.radius
    pair_at, *others_at = rng.permutation([0.17, 0.5, 0.83]) * width * _FINE
    floor = rng.uniform(0.28, 0.46) * width * _FINE
    people = [
        (_fighting(rng, times, -side) if fight else _waiting(rng, times)) * tall + (pair_at + 0.22 * side * tall, floor)
        for side in (-1, 1)
    ]
    for x in others_at[: rng.integers(1, 3)]:
        people.append((_walking if rng.random() < 0.6 else _waiting)(rng, times) * tall + (x, floor))
    tracks, clothes = np.stack(people, 1), rng.choice(place.clothes, len(people)).astype(int).tolist()

    ground, pictures = Image.fromarray(place.ground[: width * _FINE // 2].astype(np.uint8)), []
    for poses in tracks:
        pen = ImageDraw.Draw(picture := ground.copy())
        for joints, colour in zip(poses.tolist(), clothes, strict=True):
            for start, end, thickness in _BONES:
                pen.line([*joints[start], *joints[end]], tuple(colour), round(thickness * tall))
            pen.circle(joints[0], 0.09 * tall, (205, 160, 120))
        pictures.append(np.asarray(picture.reduce(_FINE)))
    pad = 0.09 * tall
    return np.stack(pictures), np.concatenate([tracks.min(2) - pad, tracks.max(2) + pad], -1) / _FINE
