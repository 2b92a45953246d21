import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import TSNE, _t_sne

from bustle.evaluation import tsne


def test_it_minimises_scikit_learns_objective_as_well_as_scikit_learn():
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(5, 20))[np.arange(100) % 5] + rng.normal(size=(100, 20))).astype(np.float32)
    affinities = _t_sne._joint_probabilities(squareform(pdist(features, "sqeuclidean")), 30, 0)
    assert tsne._affinities(features - features.mean(0), 30) == pytest.approx(squareform(affinities), abs=1e-6)

    def objective(points):
        return _t_sne._kl_divergence(points.ravel().astype(float), affinities, 1, 100, 2)

    start = rng.normal(size=(100, 2)).astype(np.float32)
    assert tsne._gradient(start, squareform(affinities)).ravel() == pytest.approx(objective(start)[1], abs=1e-6)
    assert objective(tsne.tsne(features, 0))[0] < 1.1 * objective(TSNE(max_iter=500).fit_transform(features))[0]


@pytest.mark.parametrize("count", [4, 5, 9])
def test_a_few_points_of_which_some_are_copies(count):
    features = np.random.default_rng(count).normal(size=(count, 2))
    features[count // 2 :] = features[0]
    assert np.isfinite(tsne.tsne(features, 0)).all()
