"""Intervals and tests with the scene as the unit, since clips of one scene succeed and fail together.

A few scenes can all agree by luck, so their spread alone says too little. As in Clopper and Pearson's interval, each
bound is therefore taken after adding one imagined scene that speaks against it. `docs/evaluation.md` has the coverage.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

ALPHA = 0.05
_DRAWS, _BLOCK = 20_000, 500
_ENOUGH_MIXED = 6  # Scenes with both hits and misses. Beyond so many, they show that scenes seldom fail whole.
_TINY = 1e-9


@dataclass(frozen=True)
class _SceneScores:
    """Scores between 0 and 1, whose weighted mean is to be bounded."""

    scores: np.ndarray
    weights: np.ndarray  # They sum to 1.
    heavy: float  # The weight of a typical sample's scene.
    mixed: float  # How many scenes have both hits and misses.
    most_trials: float = np.inf  # The evidence is worth no more independent trials than this.

    def mirrored(self) -> "_SceneScores":
        return replace(self, scores=1 - self.scores)

    def pessimistic_beta(self) -> tuple[float, float]:
        """The parameters of the beta distribution whose quantiles are lower bounds on the mean."""
        mean = self.weights @ self.scores
        # The imagined scene is a heavy one that fails, or repeats the worst one, whichever does more harm.
        failing = mean * (1 - (_ENOUGH_MIXED / max(self.mixed, _ENOUGH_MIXED)) ** 2)
        scores, weights = np.append(self.scores, failing), np.append(self.weights, self.heavy)
        worst = np.argmax(weights * (mean - scores))
        scores[-1], weights[-1] = scores[worst], weights[worst]
        # The moments of the Bayesian bootstrap, which are exact for scenes of one size.
        weights /= weights.sum()
        mean = np.clip(weights @ scores, _TINY, 1 - _TINY)
        variance = weights**2 @ (scores - mean) ** 2 / (1 + weights @ weights)
        trials = min(mean * (1 - mean) / max(variance, _TINY**2) - 1, self.most_trials * (1 + self.heavy))
        return mean * trials, (1 - mean) * trials

    def interval(self) -> tuple[float, float]:
        from scipy.special import betaincinv

        low, below_one = (
            float(betaincinv(*side.pessimistic_beta(), ALPHA / 2)) if side.scores.max() > _TINY else 0.0
            for side in (self, self.mirrored())
        )
        return low, 1 - below_one


def _by_scene(values: np.ndarray, scenes: np.ndarray, classes: np.ndarray | None = None) -> _SceneScores:
    """Each scene's mean value. With `classes`, all classes weigh the same."""
    members = np.unique(scenes, return_inverse=True)[1]
    strata = np.zeros_like(members) if classes is None else np.unique(classes, return_inverse=True)[1]
    shape = (members.max() + 1, strata.max() + 1)
    cells = np.ravel_multi_index((members, strata), shape)
    sums, counts = (np.bincount(cells, each, shape[0] * shape[1]).reshape(shape) for each in (values, None))
    means, shares = sums / np.maximum(counts, 1), counts / counts.sum(0)
    weights, typical = shares.mean(1), (shares**2).sum(0)
    # Neither a light scene nor another class's says much about how a scene may fail.
    mixed = ((abs(means - means.round()) > _TINY) * np.minimum(shares / typical, 1)).sum(0).min()
    heavy = max(weights @ weights, typical.max() / shape[1])
    return _SceneScores((means * shares).sum(1) / shares.sum(1), weights, heavy, mixed)


def accuracy_interval(
    correct: np.ndarray, scenes: np.ndarray, classes: np.ndarray | None = None
) -> tuple[float, float]:
    """The 95% interval of the accuracy; or, given each sample's true class, of the balanced accuracy."""
    return replace(_by_scene(correct, scenes, classes), most_trials=len(correct)).interval()


def auc_interval(scores: np.ndarray, positive: np.ndarray, scenes: np.ndarray) -> tuple[float, float]:
    """The 95% interval of the AUC, from the share of the other class that each sample is rightly ranked against."""
    placements = np.empty(len(scores))
    for own, signed in ((positive, scores), (~positive, -scores)):
        others = np.sort(signed[~own])
        placements[own] = np.mean([others.searchsorted(signed[own], side) for side in ("left", "right")], 0)
        placements[own] /= len(others)
    auc, (low, high) = float(placements[positive].mean()), _by_scene(placements, scenes, positive).interval()
    # A sample also moves the other class's placements, which doubles its effect: towards the far end, by compounding.
    if auc >= 0.5:
        return low**2 / auc, min(2 * high - auc, 1)
    return max(2 * low - auc, 0), 1 - (1 - high) ** 2 / (1 - auc)


def _differences_by_scene(differences: np.ndarray, scenes: np.ndarray) -> _SceneScores:
    wins, losses = (_by_scene(side, scenes) for side in (differences > 0, differences < 0))
    # One method's scattered errors do not show that the other never fails a whole scene.
    return replace(wins, scores=(1 + wins.scores - losses.scores) / 2, mixed=min(wins.mixed, losses.mixed))


def difference_interval(differences: np.ndarray, scenes: np.ndarray) -> tuple[float, float]:
    """The 95% interval of the mean of paired differences in being right, which are -1, 0 or 1."""
    low, high = _differences_by_scene(differences, scenes).interval()
    return 2 * low - 1, 2 * high - 1


def paired_p_value(differences: np.ndarray, scenes: np.ndarray) -> float:
    """The two-sided p of no mean difference: the larger of a randomisation test's and one from the interval's bound.

    Swapping two methods within scenes is exact if they are interchangeable. It is not if one gains a little in most
    scenes and loses much in a few, which the interval allows for.
    """
    from scipy.special import betainc

    found, rng = _differences_by_scene(differences, scenes), np.random.default_rng(0)
    untied = abs(found.scores - 0.5) > _TINY  # As in McNemar's test, ties say nothing about the direction.
    if not (share := found.weights[untied].sum()):
        return 1.0
    found = replace(
        found, scores=found.scores[untied], weights=found.weights[untied] / share, heavy=found.heavy / share
    )
    gains = (2 * found.scores - 1) * found.weights
    swapped = ((2 * rng.integers(2, size=(_BLOCK, len(gains))) - 1) @ gains for _ in range(_DRAWS // _BLOCK))
    as_large = sum((abs(totals) >= abs(gains.sum()) - _TINY).sum() for totals in swapped)
    by_interval = 2 * betainc(*(found if gains.sum() > 0 else found.mirrored()).pessimistic_beta(), 0.5)
    return float(min(max((as_large + 1) / (_DRAWS + 1), by_interval), 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment of p values for testing several claims at once."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[order.argsort()].tolist()
