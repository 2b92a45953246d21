"""The sizes between small and the paper's."""

import pytest

from bustle.support.errors import BustleError
from bustle.sweep.config import Configs
from bustle.training.building import build


@pytest.mark.parametrize("model", ["aim", "i3d", "x3d"])
def test_medium_has_all_of_the_papers_layers_and_fewer_weights(model):
    medium, paper = (
        list(build(Configs().recipe([f"model={model}", f"scale={scale}"]).model, classes=9).parameters())
        for scale in ("medium", "paper")
    )
    assert len(medium) == len(paper)
    assert sum(one.numel() for one in medium) < sum(one.numel() for one in paper) / 8


def test_a_model_without_a_medium_size_is_refused():
    with pytest.raises(BustleError, match="model=cnn3d has no scale=medium"):
        Configs().recipe(["model=cnn3d", "scale=medium"])
