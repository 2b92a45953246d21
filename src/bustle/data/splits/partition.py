"""Dividing samples into parts of given shares, with each class spread over the parts."""

from collections.abc import Sequence

import numpy as np


def by_clip(labels: Sequence[str], shares: Sequence[float], seed: int) -> np.ndarray:
    """Each sample's part, at random. The parts' sizes are exact to one sample."""
    rng = np.random.default_rng(seed)
    _, classes = np.unique(labels, return_inverse=True)
    position = np.empty(len(classes))
    for label in range(classes.max() + 1):
        count = np.count_nonzero(classes == label)
        position[classes == label] = (rng.permutation(count) + rng.uniform(0.25, 0.75)) / count
    rank = position.argsort(kind="stable").argsort()
    return np.searchsorted(np.rint(np.cumsum(shares) * len(rank)), rank, side="right")


def class_counts(labels: Sequence[str], groups: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's group as a number, and the count of samples (groups, classes)."""
    _, classes = np.unique(labels, return_inverse=True)
    _, members = np.unique(groups, return_inverse=True)
    counts = np.zeros((members.max() + 1, classes.max() + 1))
    np.add.at(counts, (members, classes), 1)
    return members, counts


def by_group(labels: Sequence[str], groups: Sequence[str], shares: Sequence[float], seed: int) -> np.ndarray:
    """Each sample's part, with every group whole in one part.

    Groups are dealt roughly largest first, each to where it leaves the class shares closest to those asked for.
    """
    rng = np.random.default_rng(seed)
    members, holds = class_counts(labels, groups)
    holds /= holds.sum(0)

    wanted = np.asarray(shares, float)
    filled = np.zeros((len(wanted), holds.shape[1]))
    part = np.empty(len(holds), int)
    for group in np.argsort(-holds.sum(1) * rng.uniform(0.5, 1.5, len(holds)), kind="stable"):
        part[group] = np.argmin((2 * filled + holds[group]) @ holds[group] / wanted)
        filled[part[group]] += holds[group]
    _lend_missing_classes(part, holds, len(wanted))
    return part[members]


def _lend_missing_classes(part: np.ndarray, holds: np.ndarray, parts: int) -> None:
    """Give a part that misses a class the smallest group that another part can spare."""
    present = holds > 0
    for needy in range(parts):
        for label in range(holds.shape[1]):
            if present[part == needy, label].any():
                continue
            for group in sorted(np.flatnonzero(present[:, label]), key=lambda group: holds[group].sum()):
                if (present[part == part[group]].sum(0)[present[group]] > 1).all():
                    part[group] = needy
                    break
