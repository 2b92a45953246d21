"""Uncertainty with the scene as the unit, since clips of one scene succeed and fail together."""

from collections.abc import Iterator, Sequence

import numpy as np

ALPHA = 0.05
_DRAWS, _BLOCK = 4000, 100


def _by_scene(values: np.ndarray, scenes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, members = np.unique(scenes, return_inverse=True)
    return np.bincount(members, values), np.bincount(members)


def _draws(below: int, count: int) -> Iterator[np.ndarray]:
    """`_DRAWS` rows of `count` whole numbers, in blocks that bound memory."""
    rng = np.random.default_rng(0)
    return (rng.integers(below, size=(_BLOCK, count)) for _ in range(_DRAWS // _BLOCK))


def mean_interval(values: np.ndarray, scenes: np.ndarray) -> tuple[float, float]:
    """The 95% percentile interval of a mean over clips, by resampling whole scenes."""
    sums, counts = _by_scene(values, scenes)
    means = [sums[drawn].sum(1) / counts[drawn].sum(1) for drawn in _draws(len(sums), len(sums))]
    low, high = np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)


def accuracy_interval(correct: np.ndarray, scenes: np.ndarray) -> tuple[float, float]:
    low, high = mean_interval(correct, scenes)
    if high - low > 1e-9:
        return low, high
    # Scenes that all score alike give the bootstrap nothing to vary. Clopper and Pearson's interval still holds.
    from scipy.stats import beta

    count = len(np.unique(scenes))
    hits = float(correct.mean()) * count
    return (
        float(beta.ppf(ALPHA / 2, hits, count - hits + 1)) if hits > 0 else 0.0,
        float(beta.ppf(1 - ALPHA / 2, hits + 1, count - hits)) if hits < count else 1.0,
    )


def auc_interval(scores: np.ndarray, positive: np.ndarray, scenes: np.ndarray) -> tuple[float, float]:
    """The same for the AUC, from how often each scene's positives outrank each scene's negatives."""
    _, members = np.unique(scenes, return_inverse=True)
    count, above = members.max() + 1, scores[positive]
    wins = np.empty((count, count))
    for scene in range(count):
        below = np.sort(scores[~positive & (members == scene)])
        outranked = (np.searchsorted(below, above, "left") + np.searchsorted(below, above, "right")) / 2
        wins[:, scene] = np.bincount(members[positive], outranked, count)
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _DRAWS).astype(float)
    pairs = np.prod([drawn @ np.bincount(members[side], minlength=count) for side in (positive, ~positive)], axis=0)
    low, high = np.quantile(((drawn @ wins) * drawn).sum(1)[pairs > 0] / pairs[pairs > 0], [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)


def paired_p_value(differences: np.ndarray, scenes: np.ndarray) -> float:
    """Two-sided, by randomisation: if two methods were equal, swapping them in any scene would be as likely."""
    sums, _ = _by_scene(differences, scenes)
    as_large = sum((abs((2 * kept - 1) @ sums) >= abs(sums.sum()) - 1e-9).sum() for kept in _draws(2, len(sums)))
    return float((as_large + 1) / (_DRAWS + 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust for testing several claims at once."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[order.argsort()].tolist()
