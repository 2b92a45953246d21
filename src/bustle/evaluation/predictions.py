"""A model's scores on test samples, beside their true labels."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Predictions:
    """One entry for each test clip. Labels are indices into the run's classes."""

    ids: list[str]
    folds: np.ndarray
    scenes: np.ndarray
    labels: np.ndarray
    scores: np.ndarray

    @property
    def predicted(self) -> np.ndarray:
        return self.scores.argmax(1)

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.labels
