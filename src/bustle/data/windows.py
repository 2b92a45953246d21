"""Cutting clips from long recordings: every incident, and as much normal time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bustle.data.manifest import NORMAL, Sample
from bustle.data.recordings import frame_range, normal_stretches, part_of, timeline_of

TOLERANCE = 1.0  # Seconds around an incident that are not sure to be normal. Sheets are typed to the second.
_MOST_AN_INCIDENT, _LEAST_NORMAL = 12, 10


def window_at(recording: Sample, middle: float, length: int, label: str) -> Sample:
    """The window around a frame, moved if need be to lie inside the recording."""
    assert recording.end
    start = max(min(round(middle - length / 2), recording.end - length), recording.start)
    return replace(part_of(recording, start, min(start + length, recording.end), label), incidents=(), masks=None)


def _incident_windows(recording: Sample, length: int, most: int, rng: np.random.Generator) -> Iterator[Sample]:
    """Windows on each incident. In training they overhang its ends by up to a quarter, as sliding windows will."""
    assert recording.end
    for incident in recording.incidents:
        start, end = frame_range(incident, timeline_of(recording.path))
        if (end := min(end, recording.end)) <= (start := max(start, recording.start)):
            continue
        count, room = max((end - start) // length, 1), float(max(end - start - length, 0))
        if training := recording.split == "train":
            count, room = count + 3, room + length / 2
        count = min(count, most)
        for place in (np.arange(count) + (rng.random(count) if training else 0.5)) / count:
            yield window_at(recording, (start + end) / 2 + (place - 0.5) * room, length, incident.label)


def _normal_windows(
    recordings: Sequence[Sample], length_in: Callable[[Sample], int], count: int, rng: np.random.Generator
) -> list[Sample]:
    """Up to `count` windows, spread over all the normal time."""
    stretches = [stretch for recording in recordings for stretch in normal_stretches(recording, TOLERANCE)]
    slots = np.cumsum([0, *(((s.end or 0) - s.start) // length_in(s) for s in stretches)])
    windows = []
    for slot in np.sort(rng.choice(slots[-1], min(count, slots[-1]), replace=False)):
        stretch = stretches[at := int(np.searchsorted(slots, slot, "right")) - 1]
        pitch, length = ((stretch.end or 0) - stretch.start) / (slots[at + 1] - slots[at]), length_in(stretch)
        # Not on a grid, with which the footage's own rhythm might agree.
        middle = stretch.start + (slot - slots[at] + rng.random()) * pitch
        windows.append(window_at(stretch, middle, length, NORMAL))
    return windows


def cut_windows(recordings: Sequence[Sample], length_in: Callable[[Sample], int], most: int, seed: int) -> list[Sample]:
    """Windows from the training and the test recordings. `most` bounds each part, but every incident gets one."""
    rng, windows = np.random.default_rng(seed), []
    for part in ("train", "test"):
        own = [recording for recording in recordings if recording.split == part]
        each = min(max(most // 2 // max(sum(len(r.incidents) for r in own), 1), 1), _MOST_AN_INCIDENT)
        found = [
            window for recording in own for window in _incident_windows(recording, length_in(recording), each, rng)
        ]
        windows += [*found, *_normal_windows(own, length_in, max(len(found), _LEAST_NORMAL), rng)]
    return list({window.id: window for window in windows}.values())
