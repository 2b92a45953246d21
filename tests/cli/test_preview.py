"""`bustle preview` shows the batch that training takes."""

import numpy as np
import pytest
import torch
from footage import TINY

from bustle import video
from bustle.data.cache.flow_codec import to_codes
from bustle.tasks.clip import preview
from bustle.training.module import ClipClassifier

AIM = [*TINY, "model=aim", "model.width=0.1", "machine.device=cpu"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", ["augment=[randaugment,mixup] train.balance=sampling", "modality=flow augment=cutmix"]
)
def test_it_shows_the_very_batch_of_that_training_step(bustle, footage, tmp_path, monkeypatch, options):
    words, shown, trained = ["--data", footage, *AIM, *options.split(), "seed=3"], [], []
    draw, step = preview.frames_of, ClipClassifier.training_step
    monkeypatch.setattr(preview, "frames_of", lambda own, stamp: shown.extend(own) or draw(own, stamp))
    monkeypatch.setattr(ClipClassifier, "training_step", lambda s, batch, i: trained.append(batch) or step(s, batch, i))
    bustle("preview", *words, "--batch", 6, "--out", out := tmp_path / "batch.mp4")  # In the second epoch.
    bustle("train", *words)
    torch.testing.assert_close((shown[0].clips, shown[0].labels), tuple(trained[5]), atol=0, rtol=0)
    frames, first = video.read(out), shown[0].pictures()[0].repeat(6, 1).repeat(6, 2)
    assert len(frames) == 4 and np.abs(frames[:, :168, :168] - first.astype(float)).mean() < 4
    assert f"ends with batch {len(trained)}" in bustle("preview", *words, "--batch", len(trained) + 1, code=2)


def test_a_caption_has_the_class_or_the_shares():
    labels = torch.tensor([[0, 1, 0], [0.25, 0, 0.75]])
    assert preview.Preview(torch.empty(0), labels, "abc").captions() == [["b"], ["75% c", "25% a"]]


def test_flow_is_white_at_rest_and_red_to_the_right():
    flow = np.zeros((1, 1, 2, 2, 2), np.float32)
    flow[0, 0, 0, :, 0] = 3
    (moving, _), (still, _) = preview.Preview(
        torch.from_numpy(to_codes(flow)).float(), torch.ones(1, 1), "a"
    ).pictures()[0, 0]
    assert (moving.tolist(), still.tolist()) == ([255, 0, 0], [255, 255, 255])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out kept.mp4", "is there already"),
        ("--out batch.gif", "ends in .mp4"),
        ("--batch 0", "at least 1"),
        ("seed=0,1", "one training"),
        ("", "cached features"),
        ("task=anomaly", "does not train on clips"),
    ],
)
def test_it_says_why_it_cannot(bustle, tmp_path, options, message):
    (tmp_path / "kept.mp4").write_text("mine")
    assert message in bustle("preview", *options.split(), code=2)
    assert (tmp_path / "kept.mp4").read_text() == "mine"
