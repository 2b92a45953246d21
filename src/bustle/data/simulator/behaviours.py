"""Where everybody is at each moment.

A behaviour maps a random generator and times (T,) in seconds to tracks (T, people, 2). Lengths are in frame
widths from the frame's centre, and the crowd heads along +x: the caller turns it.

The five flows scatter people alike and never compress them (their velocity has no divergence), so every
single frame of one has the same distribution as a frame of any other. Only motion tells them apart.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

Field = Callable[[np.ndarray, float], np.ndarray]
_REACH = 1.8  # Half the side of the peopled square: wide enough that its edge never comes into view.


def _scatter(rng: Generator, fewest: float, most: float) -> np.ndarray:
    """Positions, with between `fewest` and `most` people in view."""
    return rng.uniform(-_REACH, _REACH, (round(rng.uniform(fewest, most) * (2 * _REACH) ** 2), 2))


def _crowd(rng: Generator) -> np.ndarray:
    return _scatter(rng, 45, 75)


def _pace(rng: Generator) -> float:
    return rng.uniform(0.16, 0.22)


def _towards(angles: np.ndarray) -> np.ndarray:
    return np.stack([np.cos(angles), np.sin(angles)], -1)


def _straight(start: np.ndarray, velocity: np.ndarray, times: np.ndarray) -> np.ndarray:
    return start + velocity * (times - times.mean())[:, None, None]


def _carried(start: np.ndarray, field: Field, times: np.ndarray) -> np.ndarray:
    """Follow a velocity field by the midpoint rule, both ways from the middle of the clip."""

    def follow(moments: np.ndarray) -> list[np.ndarray]:
        track = [start]
        for time, step in zip(moments[:-1], np.diff(moments), strict=True):
            halfway = track[-1] + step / 2 * field(track[-1], time)
            track.append(track[-1] + step * field(halfway, time + step / 2))
        return track

    middle = len(times) // 2
    return np.stack(follow(times[middle::-1])[:0:-1] + follow(times[middle:]))


def _sway(rng: Generator, people: int, times: np.ndarray, reach: float, hertz: float) -> np.ndarray:
    rate, phase = rng.uniform(0.7, 1.3, (people, 2)) * hertz, rng.uniform(0, 2 * np.pi, (people, 2))
    return reach * np.sin(2 * np.pi * rate * times[:, None, None] + phase)


def _own_ways(rng: Generator, start: np.ndarray, pace: float, times: np.ndarray) -> np.ndarray:
    return _straight(start, pace * _towards(rng.uniform(0, 2 * np.pi, len(start))), times)


def gas_free(rng: Generator, times: np.ndarray) -> np.ndarray:
    return _own_ways(rng, _scatter(rng, 12, 20), _pace(rng), times)


def gas_jammed(rng: Generator, times: np.ndarray) -> np.ndarray:
    start = _scatter(rng, 130, 170)
    return _own_ways(rng, start, _pace(rng) / 3, times) + _sway(rng, len(start), times, 0.006, 0.6)


def laminar_flow(rng: Generator, times: np.ndarray) -> np.ndarray:
    return _straight(_crowd(rng), np.array([_pace(rng), 0]), times)


def turbulent_flow(rng: Generator, times: np.ndarray) -> np.ndarray:
    """A drift with eddies: shear waves, each moving people along its own crests."""
    pace, angles = _pace(rng), rng.uniform(0, np.pi) + np.arange(3) * np.pi / 3
    waves = _towards(angles) * rng.uniform(9, 13, (3, 1))
    phases, rates = rng.uniform(0, 2 * np.pi, 3), rng.uniform(-2, 2, 3)

    def field(at: np.ndarray, time: float) -> np.ndarray:
        eddies = np.sin(at @ waves.T + phases + rates * time) @ _towards(angles + np.pi / 2)
        return pace * (np.array([0.6, 0]) + 0.8 * eddies)

    return _carried(_crowd(rng), field, times)


def crossing_flows(rng: Generator, times: np.ndarray) -> np.ndarray:
    start = _crowd(rng)
    headings = rng.uniform(0.6, 1) * np.pi * rng.integers(0, 2, len(start))
    return _straight(start, _pace(rng) * _towards(headings), times)


def merging_flow(rng: Generator, times: np.ndarray) -> np.ndarray:
    """A funnel: people close in from both sides, and speed up as the way narrows."""
    pace = _pace(rng)
    squeeze = pace * rng.uniform(1.6, 2.0) * np.array([1, -1])
    return _carried(_crowd(rng), lambda at, _: np.array([pace, 0]) + squeeze * at, times)


def diverging_flow(rng: Generator, times: np.ndarray) -> np.ndarray:
    return merging_flow(rng, times)[::-1]


def static_calm(rng: Generator, times: np.ndarray) -> np.ndarray:
    start = _crowd(rng)
    return start + _sway(rng, len(start), times, 0.002, 0.3)


def static_agitated(rng: Generator, times: np.ndarray) -> np.ndarray:
    start = _crowd(rng)
    return start + _sway(rng, len(start), times, 0.014, 1.6)


def interacting_crowd(rng: Generator, times: np.ndarray) -> np.ndarray:
    """A knot of people who lunge at each other, among a few who stand and watch."""
    knot = rng.uniform(-0.1, 0.1, 2) + rng.normal(0, 0.1, (rng.integers(16, 26), 2))
    watchers = _scatter(rng, 6, 12)
    lunges, fidgets = _sway(rng, len(knot), times, 0.05, 0.9), _sway(rng, len(watchers), times, 0.002, 0.3)
    return np.concatenate([watchers + fidgets, knot + lunges], 1)


def no_crowd(rng: Generator, times: np.ndarray) -> np.ndarray:
    return _own_ways(rng, _scatter(rng, 0, 2), _pace(rng), times)


# In the order of Crowd-11's labels.
BEHAVIOURS = (
    gas_free,
    gas_jammed,
    laminar_flow,
    turbulent_flow,
    crossing_flows,
    merging_flow,
    diverging_flow,
    static_calm,
    static_agitated,
    interacting_crowd,
    no_crowd,
)
