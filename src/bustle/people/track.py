"""The GLBRF paper's centroid tracker (its section 3.2 and Algorithm 1)."""

import numpy as np
from scipy.spatial import KDTree


def centroids(boxes_xyxy: np.ndarray) -> np.ndarray:
    return (boxes_xyxy[:, :2] + boxes_xyxy[:, 2:4]) / 2  # (1)


class CentroidTracker:
    """The closest pairs of old and new centroids match first, so that one identity never goes to two people.

    `gate` is the farthest match, in mean box widths. A person who is not found stays where they were
    for `patience` more updates. The defaults are the paper's.
    """

    def __init__(self, gate: float = 1.0, patience: int = 0) -> None:
        self._gate, self._patience, self._next = gate, patience, 1
        self._ids, self._missed, self._boxes = np.empty(0, int), np.empty(0, int), np.empty((0, 4))

    def update(self, boxes_xyxy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Identities and boxes: those given, in order, then those still waited for."""
        ids, matched = np.zeros(len(boxes_xyxy), int), np.zeros(len(self._ids), bool)
        if len(ids) and len(matched):
            reach = self._gate * (boxes_xyxy[:, 2] - boxes_xyxy[:, 0]).mean()
            before, now = KDTree(centroids(self._boxes)), KDTree(centroids(boxes_xyxy))
            pairs = before.sparse_distance_matrix(now, reach, output_type="ndarray")  # (2)
            for old, new, _ in pairs[np.lexsort((pairs["j"], pairs["i"], pairs["v"]))].tolist():
                if not matched[old] and not ids[new]:
                    matched[old], ids[new] = True, self._ids[old]
        fresh = np.flatnonzero(ids == 0)
        ids[fresh], self._next = self._next + np.arange(len(fresh)), self._next + len(fresh)

        waiting = ~matched & (self._missed < self._patience)
        self._missed = np.concatenate([np.zeros(len(ids), int), self._missed[waiting] + 1])
        self._ids = np.concatenate([ids, self._ids[waiting]])
        self._boxes = np.concatenate([boxes_xyxy, self._boxes[waiting]])
        return self._ids, self._boxes
