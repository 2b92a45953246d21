"""Cutting recordings by time, where there are too few to hold any out whole."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bustle.data.manifest import Sample
from bustle.data.recordings import abnormal_frames, part_of, runs_in


def in_time(sample: Sample, shares: dict[str, float]) -> list[Sample]:
    """Consecutive pieces of a recording, one for each named share."""
    assert sample.end
    ends = np.cumsum([0, *shares.values()]) / sum(shares.values()) * (sample.end - sample.start) + sample.start
    cuts = zip(shares, ends.round().astype(int).tolist(), ends[1:].round().astype(int).tolist(), strict=False)
    return [replace(part_of(sample, a, b), split=part, scene=f"{sample.scene}/{part}") for part, a, b in cuts if b > a]


def _around_an_incident(sample: Sample, shares: dict[str, float]) -> list[Sample]:
    """Cut a recording by time, with the test stretch around the last place where an incident starts or ends."""
    abnormal = abnormal_frames(sample)
    length, changes = max(round(len(abnormal) * shares["test"]), 2), np.flatnonzero(np.diff(abnormal))
    if not len(changes):
        return in_time(sample, shares)
    start = max(changes[-1] + 1 - length // 2, 0)
    parts = np.full(len(abnormal), "train")
    parts[start : start + length] = "test"
    normal_so_far = np.cumsum(~abnormal & (parts == "train"))
    late = normal_so_far > normal_so_far[-1] * shares["train"] / (shares["train"] + shares["val"])
    parts[late & (parts == "train")] = "val"
    return [
        replace(part_of(sample, sample.start + a, sample.start + b), split=part, scene=f"{sample.scene}/{part}")
        for part in shares
        for a, b in runs_in(parts == part)
    ]


def cut_by_time(samples: Sequence[Sample], shares: dict[str, float], others: Sequence[Sample]) -> list[Sample]:
    """The recordings' ends are tested, unless the test footage would then lack normal or abnormal frames."""
    in_order = {part: shares[part] for part in ("train", "val", "test")}
    pieces = [piece for sample in samples for piece in in_time(sample, in_order)]
    tested = {kind for s in (*others, *pieces) if s.split == "test" for kind in np.unique(abnormal_frames(s))}
    return pieces if len(tested) == 2 else [p for sample in samples for p in _around_an_incident(sample, in_order)]
