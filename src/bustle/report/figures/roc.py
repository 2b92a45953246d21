"""ROC curves from a run's saved scores."""

from dataclasses import dataclass

import numpy as np

from bustle.data.normal import sounds_normal
from bustle.runs.folder import Run

_POINTS = 200


@dataclass(frozen=True)
class Curve:
    name: str  # Of the class that counts as positive.
    false: np.ndarray
    true: np.ndarray

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.true, self.false))

    def thinned(self, most: int = _POINTS) -> tuple[list[float], list[float]]:
        """Points at even steps along the curve, with both ends of every longer stretch."""
        step = np.floor((self.false + self.true) * most / 4)
        keep = (np.diff(step, prepend=-1) > 0) | (np.diff(step, append=np.inf) > 0)
        return self.false[keep].round(4).tolist(), self.true[keep].round(4).tolist()


def _curve(name: str, scores: np.ndarray, positive: np.ndarray) -> Curve:
    order = np.argsort(-scores)
    last_of_ties = np.diff(scores[order], append=-np.inf) != 0
    false, true = (np.append(0, np.cumsum(side[order])[last_of_ties]) / side.sum() for side in (~positive, positive))
    return Curve(name, false, true)


def roc_curves(run: Run) -> list[Curve]:
    """A run's curves: one for two classes, or else one for each tested class against the rest."""
    scores, labels = run.predictions.scores, run.predictions.labels
    if len(tested := np.unique(labels)) < 2:
        return []
    if len(run.classes) == 2:
        positive = 0 if sounds_normal(run.classes[1]) else 1
        return [_curve(run.classes[positive], scores[:, positive] - scores[:, 1 - positive], labels == positive)]
    return [_curve(run.classes[index], scores[:, index], labels == index) for index in tested]


def mean_curve(curves: list[Curve]) -> tuple[Curve, float]:
    """The mean of the curves, and the mean of their exact AUCs."""
    if len(curves) == 1:
        return curves[0], curves[0].auc
    false = np.linspace(0, 1, 5 * _POINTS + 1)
    true = np.mean([np.interp(false, curve.false, curve.true) for curve in curves], axis=0)
    return Curve("", np.append(0, false), np.append(0, true)), float(np.mean([curve.auc for curve in curves]))
