import numpy as np
import pytest
import torch
from footage import TINY, rows_of, scores_of
from frozen import SMALLEST
from safetensors.numpy import load_file

import bustle as package
from bustle.support.errors import BustleError


def last_layers(model, fold, features):
    scores = []
    for modality, half in zip(("rgb", "flow"), np.hsplit(features, 2), strict=True):
        network = next(one.network for one in model._load(fold).classifiers if one.model_spec.modality == modality)
        *_, last = (layer for layer in network.modules() if isinstance(layer, torch.nn.Linear | torch.nn.Conv3d))
        scores.append((torch.from_numpy(half) @ last.weight.flatten(1).T + last.bias).softmax(1).detach().numpy())
    return np.mean(scores, 0)


@pytest.mark.slow
def test_a_test_clips_features_are_the_stored_ones_and_give_its_scores(bustle, footage, tmp_path):
    bustle("train", "--data", footage, *TINY, *SMALLEST, "folds=2", "modality=two_stream", "--out", "run")
    stored, rows, model = (
        load_file("run/features.safetensors"),
        rows_of(tmp_path / "run/predictions.csv"),
        package.load("run"),
    )
    assert stored["fold"].tolist() == [int(row["fold"]) for row in rows]
    assert np.ptp(stored["features"], axis=0).max() > 0.01
    for index in (0, 5, -1):
        assert model.embed(rows[index]["path"]) == pytest.approx(stored["features"][index], abs=1e-5)
    assert model.embed(rows[-1]["path"], fold=0) != pytest.approx(stored["features"][-1], abs=1e-3)
    with pytest.raises(BustleError, match="no fold 2"):
        model.embed(rows[0]["path"], fold=2)

    # The last layers alone turn features into the scores of the test, and of `predict`.
    first, frames = stored["fold"] == 0, package.video.read(rows[0]["path"])
    expected = scores_of(tmp_path / "run")[first]
    assert last_layers(model, 0, stored["features"][first]) == pytest.approx(expected, abs=1e-5)
    by_fold = [last_layers(model, fold, model.embed(frames, fold=fold)[None])[0] for fold in (0, 1)]
    assert np.mean(by_fold, 0) == pytest.approx(list(model.predict(frames).scores.values()), abs=1e-4)

    still = frames[:1].repeat(len(frames), 0)
    assert model.embed(still.repeat(10, 0)) == pytest.approx(model.embed(still), abs=1e-4)
