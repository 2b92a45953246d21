"""Intervals and tests with the scene as the unit, since clips of one scene succeed and fail together.

A few scenes can all agree by luck, so their spread alone says too little. As in Clopper and Pearson's interval, each
bound is therefore taken after adding one imagined scene that speaks against it. `docs/evaluation.md` has the coverage.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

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
    heavy = max(float(weights @ weights), typical.max() / shape[1])
    return _SceneScores((means * shares).sum(1) / shares.sum(1), weights, heavy, float(mixed))


def accuracy_interval(
    correct: np.ndarray, scenes: np.ndarray, classes: np.ndarray | None = None
) -> tuple[float, float]:
    """The 95% interval of the accuracy; or, given each sample's true class, of the balanced accuracy."""
    return replace(_by_scene(correct, scenes, classes), most_trials=len(correct)).interval()


def placements(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """The share of the other class that each sample is rightly ranked against. Either class's mean is the AUC."""
    shares = np.empty(len(scores))
    for own, signed in ((positive, scores), (~positive, -scores)):
        others = np.sort(signed[~own])
        shares[own] = np.mean([others.searchsorted(signed[own], side) for side in ("left", "right")], 0) / len(others)
    return shares


def auc_interval(scores: np.ndarray, positive: np.ndarray, scenes: np.ndarray) -> tuple[float, float]:
    """The 95% interval of the AUC, from the samples' placements."""
    shares = placements(scores, positive)
    auc, (low, high) = float(shares[positive].mean()), _by_scene(shares, scenes, positive).interval()
    # A sample also moves the other class's placements, which doubles its effect: towards the far end, by compounding.
    if auc >= 0.5:
        return low**2 / auc, min(2 * high - auc, 1)
    return max(2 * low - auc, 0), 1 - (1 - high) ** 2 / (1 - auc)


@dataclass(frozen=True)
class PairedTest:
    """How far one method is ahead of another that was tested on the same samples.

    With several repeats of the trainings, the margin for the choice of scenes and Student's margin over the repeats
    are added in quadrature, as in Banerjee's solution of the Behrens-Fisher problem.
    """

    differences: np.ndarray  # In being right, or in placement: from -1 to 1.
    scenes: np.ndarray
    repeats: np.ndarray | None = None  # Each difference's seed, say. All repeats weigh the same.
    classes: np.ndarray | None = None  # Each sample's true class, to compare balanced accuracies or AUCs.
    leverage: int = 1  # 2 for placements, since a sample also moves those of the other class.

    @cached_property
    def _found(self) -> _SceneScores:
        sides = np.maximum(self.differences, 0), np.maximum(-self.differences, 0)
        wins, losses = (_by_scene(side, self.scenes, self.classes) for side in sides)
        # One method's scattered errors do not show that the other never fails a whole scene.
        mixed = min(wins.mixed, losses.mixed)
        if self.repeats is not None and self.classes is None:
            wins, losses = (_by_scene(side, self.scenes, self.repeats) for side in sides)
        return replace(wins, scores=(1 + wins.scores - losses.scores) / 2, mixed=mixed)

    @property
    def gain(self) -> float:
        return round(float((2 * self._found.scores - 1) @ self._found.weights), 12) + 0.0  # A tie is not -0.0.

    @cached_property
    def _gains(self) -> list[float]:
        """Each repeat's."""
        each = [] if self.repeats is None else [self.repeats == one for one in np.unique(self.repeats)]
        classes = np.zeros_like(self.differences) if self.classes is None else self.classes
        return [PairedTest(self.differences[own], self.scenes[own], classes=classes[own]).gain for own in each]

    def _training_margin(self, alpha: float) -> float:
        from scipy.special import stdtrit

        if (count := len(self._gains)) < 2:
            return 0.0
        return float(-stdtrit(count - 1, alpha / 2) * np.std(self._gains, ddof=1) / np.sqrt(count))

    def interval(self) -> tuple[float, float]:
        """The gain's 95% interval."""
        gain, margin = self.gain, self._training_margin(ALPHA)
        below, above = (math.hypot(self.leverage * (2 * end - 1 - gain), margin) for end in self._found.interval())
        return max(gain - below, -1), min(gain + above, 1)

    def p_value(self) -> float:
        """The two-sided p of no gain: the larger of a randomisation test's and one from the interval's bound.

        Swapping two methods within scenes is exact if they are interchangeable. It is not if one gains a little in most
        scenes and loses much in a few, or was lucky in training, which the interval allows for.
        """
        from scipy.optimize import brentq
        from scipy.special import betaincinv

        found, gain = self._found if self.gain > 0 else self._found.mirrored(), abs(self.gain)
        if not gain:
            return 1.0
        untied = abs(found.scores - 0.5) > _TINY  # As in McNemar's test, ties say nothing about the direction.
        share = found.weights[untied].sum()
        found = replace(
            found, scores=found.scores[untied], weights=found.weights[untied] / share, heavy=found.heavy / share
        )
        beta = found.pessimistic_beta()

        def lower_bound(alpha: float) -> float:
            by_scene = share * (2 * betaincinv(*beta, alpha / 2) - 1)
            return gain - math.hypot(self.leverage * max(gain - by_scene, 0), self._training_margin(alpha))

        least = _swapping_p((2 * found.scores - 1) * found.weights)
        if lower_bound(least) >= 0:
            return least
        return float(brentq(lower_bound, least, 1)) if lower_bound(1) > 0 else 1.0


def _swapping_p(gains: np.ndarray) -> float:
    """How often the scenes' gains add up to as much when their signs are drawn at random."""
    rng = np.random.default_rng(0)
    swapped = ((2 * rng.integers(2, size=(_BLOCK, len(gains))) - 1) @ gains for _ in range(_DRAWS // _BLOCK))
    return float(sum((abs(totals) >= abs(gains.sum()) - _TINY).sum() for totals in swapped) + 1) / (_DRAWS + 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment of p values for testing several claims at once."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[order.argsort()].tolist()
