"""Overlays are checked on clips in which one patch, at a known place, decides the class."""

import json

import numpy as np
import pytest
import torch
from footage import TINY, TINY_ENCODED, rows_of
from torch import nn
from torch.nn import functional as F
from torchvision.ops import roi_align

from bustle.models.backbone import Backbone
from bustle.models.resnet3d import ResNet3D
from bustle.runs.folder import Run
from bustle.tasks.clip.gallery import pictures
from bustle.tasks.clip.gallery.activation import encoder_heat, network_heat

CORNERS = [(4, 4), (4, 20), (20, 4), (20, 20)]


def peak(heat):
    """Which quarter of the frame is hottest, in the order of CORNERS."""
    return int(F.adaptive_avg_pool2d(torch.from_numpy(heat).mean(0)[None], 2).argmax())


def planted(corner, label):
    """Noise, a red or a green patch that gives the class, and a blue one that says nothing."""
    clip = torch.rand(3, 2, 32, 32) * 0.2
    for channel, (top, left) in ((label, CORNERS[corner]), (2, CORNERS[(corner + 1) % 4])):
        clip[channel, :, top : top + 8, left : left + 8] = 1
    return clip


def test_a_trained_networks_heat_lies_on_the_patch_that_decides():
    torch.manual_seed(0)
    network = ResNet3D(classes=2, width=0.125, blocks=1)
    optimizer, labels = torch.optim.Adam(network.parameters(), 0.01), torch.arange(8) % 2
    for _ in range(25):
        optimizer.zero_grad()
        F.cross_entropy(network(torch.stack([planted(i // 2, i % 2) for i in range(8)])), labels).backward()
        optimizer.step()
    assert [peak(network_heat(network, planted(c, 0)[None], 0, 1)) for c in range(4)] == [0, 1, 2, 3]


class CloseUp(nn.Module):
    """Looks only at the frame's lower right quarter, through a backbone that passes colours on."""

    def __init__(self):
        super().__init__()
        self.backbone = Backbone("test_resnet", pretrained=False)
        self.backbone.forward = lambda images: (images.mean((2, 3)), F.avg_pool2d(images, 4))

    def forward(self, frames):
        box = torch.tensor([[0.0, 8, 8, 16, 16]])
        return self.backbone(roi_align(frames.permute(0, 3, 1, 2) / 255, box, 32, 2, aligned=True))[0][0]


def test_heat_in_a_close_up_goes_back_to_its_place_in_the_frame():
    frames, head = np.zeros((1, 32, 32, 3), np.uint8), nn.Linear(3, 2)
    frames[0, 24:, 16:24, 0] = frames[0, :8, :8, 0] = frames[0, 16:24, 24:, 1] = 255
    head.weight.data = torch.eye(2, 3)
    for predicted, expected in ((0, (3, 2)), (1, (2, 3))):
        heat = encoder_heat(CloseUp(), head, frames, predicted, 1 - predicted)
        assert divmod(int(F.adaptive_avg_pool2d(torch.from_numpy(heat), 4).argmax()), 4) == expected


@pytest.mark.parametrize(
    "recipe", [["model=x3d", "modality=flow"], ["encoder.backbone=test_resnet", "+encoder.pretrained=false"]]
)
def test_a_run_pictures_every_test_clip_and_explains_its_mistakes(bustle, footage, tmp_path, recipe):
    words = [*(TINY if "model=x3d" in recipe else TINY_ENCODED), *recipe, "train.epochs=1", "train.lr=0", "folds=2"]
    bustle("train", "--data", footage, "--out", tmp_path / "run", *words)
    thumbnails, overlays = (
        json.loads((tmp_path / f"run/gallery/{n}.json").read_text()) for n in ("thumbnails", "overlays")
    )
    assert set(thumbnails) == {row["source"] for row in rows_of(tmp_path / "run/sources.csv")}
    wrong = {row["id"] for row in rows_of(tmp_path / "run/predictions.csv") if row["label"] != row["predicted"]}
    assert [one in wrong and "heat" in overlay for one, overlay in overlays.items()] == [True] * 6


def test_trouble_with_the_gallery_does_not_fail_a_training(bustle, footage, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "thumbnails", lambda split, folds: 1 / 0)
    printed = bustle("train", "--data", footage, "--out", tmp_path, *TINY, "model=aim")
    assert "no thumbnails. ZeroDivisionError" in printed
    assert Run(tmp_path).finished
