import gc
from dataclasses import replace
from multiprocessing import active_children

import pytest
import torch
from footage import clips_of
from torch.utils.data import BatchSampler

from bustle.data import datamodule as batches
from bustle.data import gpu_feed as feeding
from bustle.data.datamodule import ClipDataModule
from bustle.data.datasets import CachedClips
from bustle.data.preprocessing import Preprocessing
from bustle.data.samplers import ShuffledDraws
from bustle.training.fit import fit
from bustle.training.model_spec import ModelSpec
from bustle.training.settings import MachineSettings, Training, TrainingSettings

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
FORM = Preprocessing(size=32, frames=4, crop=28)


@pytest.mark.parametrize(
    ("kind", "workers", "clips_a_job"),
    [(feeding.Streamed, 0, 4), (feeding.Streamed, 2, 1), (feeding.Streamed, 1, 2), (feeding.Resident, 0, 4)],
)
def test_fed_batches_equal_the_datasets_own_in_every_epoch(footage, monkeypatch, kind, workers, clips_a_job):
    form = replace(FORM, augment=kind is feeding.Streamed)
    dataset = CachedClips([clip.source for clip in clips_of(footage, [form])], range(40), form, "rgb")
    monkeypatch.setattr(feeding, "_BYTES_A_JOB", clips_a_job * dataset.empty(1).nbytes)
    batches = BatchSampler(draws := ShuffledDraws(40, seed=0), 3, drop_last=False)
    fed = kind(dataset, batches, workers, DEVICE)
    next(iter(fed))  # An abandoned epoch leaves jobs under way.
    for epoch in (1, 2):
        draws.set_epoch(epoch)
        torch.testing.assert_close(list(fed), [dataset.__getitems__(own) for own in batches], check_device=False)


def test_no_worker_outlives_a_training(footage, tmp_path, monkeypatch):
    """Left to the garbage collector, they would hold their memory, and then take five seconds each to stop."""
    monkeypatch.setattr(ClipDataModule, "_feeds", lambda *_: True)
    monkeypatch.setattr(batches, "feed", lambda *given, repeated: feeding.Streamed(*given, DEVICE))
    model = {"_target_": "bustle.models.resnet3d.ResNet3D", "width": 0.1, "blocks": 1}
    model_spec = ModelSpec(["a", "b"], "rgb", FORM, model, {"_target_": "bustle.losses.SoftmaxLoss"})
    dataset, before = model_spec.dataset(clips_of(footage, [FORM])[:4], [0, 1] * 2), set(active_children())
    parts, requested = {"train": dataset, "test": dataset}, MachineSettings(threads=1, workers=1)
    gc.disable()
    try:
        fit(model_spec, parts, TrainingSettings(train=Training(epochs=1, batch=2), machine=requested), work=tmp_path)
        assert set(active_children()) <= before
    finally:
        gc.enable()
