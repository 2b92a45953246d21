"""Faults of the libraries that no other test would meet."""

from dataclasses import replace

import pytest
import torch
from footage import clips_of
from torch import nn

from bustle.data.datasets import in_order
from bustle.data.preprocessing import Preprocessing
from bustle.support.pytorchvideo import pytorchvideo
from bustle.training.fit import fit
from bustle.training.model_spec import ModelSpec
from bustle.training.settings import MachineSettings, Training, TrainingSettings


class Normalised(nn.Sequential):
    def __init__(self, *, classes):
        super().__init__(nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.BatchNorm1d(3), nn.Linear(3, classes))


def test_pytorchvideos_transforms_import():

    frames = torch.arange(8.0).view(1, 8, 1, 1)
    assert pytorchvideo("transforms").UniformTemporalSubsample(2)(frames).flatten().tolist() == [0, 7]


def test_batch_norm_survives_a_last_clip_alone_and_is_not_stale_after_a_short_run(footage, tmp_path, monkeypatch):
    monkeypatch.setattr(nn, "Normalised", Normalised, raising=False)
    form, loss = Preprocessing(32, None, 4, None, 32, augment=False), {"_target_": "bustle.losses.SoftmaxLoss"}
    model_spec = ModelSpec(["across", "down"], "rgb", form, {"_target_": "torch.nn.Normalised"}, loss)
    clips = clips_of(footage, [form])[:17]
    data = model_spec.dataset(clips, [index % 2 for index in range(17)])
    training, requested = replace(Training(), epochs=1, batch=16), MachineSettings(threads=1)
    fitted = fit(
        model_spec, {"train": data, "test": data}, TrainingSettings(train=training, machine=requested), work=tmp_path
    )
    pooled = torch.cat([model_spec.to_input()(batch).mean((2, 3, 4)) for batch, _ in in_order(data, 4)])
    # One step of momentum would leave nine tenths of the initial 1.
    assert fitted.classifier.network[2].running_var.tolist() == pytest.approx(pooled.var(0).tolist(), rel=0.25)
