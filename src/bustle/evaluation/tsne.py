"""t-SNE (van der Maaten and Hinton, 2008), with scikit-learn's schedule. Every cell of a sweep pays for one."""

import numpy as np

_PERPLEXITY, _STEPS, _EXAGGERATION = 30, 250, 12
_MOST_EXACT = 1200  # Up to here, all pairs at once are faster than scikit-learn's tree.


def _affinities(centred: np.ndarray, perplexity: float) -> np.ndarray:
    """Equation 1, made symmetric. Each point's width is found by bisection."""
    lengths = (centred**2).sum(1)
    distances = (lengths[:, None] + lengths - 2 * centred @ centred.T) / lengths.mean()
    others = ~np.eye(len(centred), dtype=bool)
    distances = distances[others].reshape(len(centred), -1)
    distances = (distances - distances.min(1, keepdims=True)).astype(np.float32)
    log_precision = np.zeros((len(centred), 1), np.float32)
    for step in 16 / 2 ** np.arange(20, dtype=np.float32):
        energy = np.minimum(distances * np.exp(log_precision), 50)
        total = (weights := np.exp(-energy)).sum(1, keepdims=True)
        entropy = np.log(total) + (weights * energy).sum(1, keepdims=True) / total
        log_precision += np.where(entropy > np.log(perplexity), step, -step)
    conditional = np.zeros(others.shape, np.float32)
    conditional[others] = (weights / total).ravel()
    return (conditional + conditional.T) / (2 * len(centred))


def _gradient(points: np.ndarray, affinities: np.ndarray) -> np.ndarray:
    """Equation 5."""
    lengths, ones = (points**2).sum(1, keepdims=True), np.ones((len(points), 1), np.float32)
    closeness = np.hstack([-2 * points, lengths + 1, ones]) @ np.hstack([points, ones, lengths]).T
    np.reciprocal(closeness.clip(1, None, closeness), out=closeness)  # Rounding may give less than 1.
    pull = closeness * (-1 / (closeness.sum() - len(points)))
    pull += affinities
    pull *= closeness
    summed = pull @ np.hstack([points, ones])
    return 4 * (summed[:, 2:] * points - summed[:, :2])


def tsne(features: np.ndarray, seed: int) -> np.ndarray:
    """(N, D) -> (N, 2)."""
    perplexity = min(_PERPLEXITY, (len(features) - 1) / 3)
    if len(features) > _MOST_EXACT:
        from sklearn.manifold import TSNE

        return TSNE(perplexity=perplexity, max_iter=2 * _STEPS, random_state=seed % 2**32).fit_transform(features)
    centred = features - features.mean(0, dtype=float)
    affinities, rate = _affinities(centred, perplexity), max(len(features) / _EXAGGERATION / 4, 50)
    directions, spreads, _ = np.linalg.svd(centred, full_matrices=False)
    points = directions[:, :2] * spreads[:2]
    points = (1e-4 * points / points[:, 0].std()).astype(np.float32)
    for momentum, target in ((0.5, _EXAGGERATION * affinities), (0.8, affinities)):
        update, gains = np.zeros_like(points), np.ones_like(points)
        for _ in range(_STEPS):
            gradient = _gradient(points, target)
            gains = np.maximum(np.where(update * gradient < 0, gains + 0.2, gains * 0.8), 0.01)
            update = momentum * update - rate * gains * gradient
            points += update
    return points
