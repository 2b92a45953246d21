"""A crowd that circles a centre, seen from above by one fixed camera, with true masks of those who break ranks."""

import numpy as np

from bustle.data.simulator.camera import Scene, draw

FPS = 12
# What an offender's speed is multiplied by, and what share of the crowd offends. 0 is one person or two.
KINDS = {"normal": (1, 0), "wrong_way": (-1, 0), "runner": (2.5, 0), "counterflow": (-1, 0.4)}
_PEOPLE = 110


def offence(seed: int, take: int, frames: int) -> tuple[int, int]:
    """The frames in which it happens."""
    rng = np.random.default_rng([seed, take, 1])
    start = round(frames * rng.uniform(0.1, 0.3))
    return start, start + round(frames * rng.uniform(0.55, 0.65))


def film_circle(*, seed: int, take: int, kind: str, frames: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """uint8 RGB (frames, size, size, 3), and bool masks (frames, size, size). The crowd goes anticlockwise.

    Offenders look like everyone else, and are there before and after, so no single frame gives them away.
    """
    place, rng = Scene.random(np.random.default_rng([seed, 0]), size), np.random.default_rng([seed, take, 2])
    ground, body = place.ground.copy(), 0.026 * size
    ground[round(0.42 * size) : round(0.58 * size), round(0.42 * size) : round(0.58 * size)] = 25

    factor, share = KINDS[kind]
    radius = np.sqrt(rng.uniform(0.17**2, 0.62**2, _PEOPLE))
    in_view = rng.permutation(np.flatnonzero(radius < 0.43))
    offenders = np.flatnonzero(rng.random(_PEOPLE) < share) if share else in_view[: rng.integers(1, 3)]
    speed = np.tile(rng.uniform(0.085, 0.115, _PEOPLE), (frames, 1))  # Frame widths a second.
    start, end = offence(seed, take, frames)
    speed[start:end, offenders] *= factor

    angle = rng.uniform(0, 2 * np.pi, _PEOPLE) - speed.cumsum(0) / FPS / radius
    drift = 0.008 * np.sin(np.arange(frames)[:, None] / FPS * rng.uniform(1, 3, _PEOPLE) + rng.uniform(0, 7, _PEOPLE))
    tracks = ((radius + drift)[..., None] * np.stack([np.cos(angle), np.sin(angle)], -1) + 0.5) * size
    heads = rng.uniform(20, 200, (_PEOPLE, 1)) * np.array([1, 0.8, 0.6])
    pictures = draw(ground, tracks, body, rng.choice(place.clothes, _PEOPLE), heads)

    masks = np.zeros((frames, size, size), bool)
    if factor != 1:
        white = np.full((len(offenders), 3), 255.0)
        masks[start:end] = draw(0 * ground, tracks[start:end, offenders].copy(), body, white, white)[..., 0] > 127
    return pictures, masks
