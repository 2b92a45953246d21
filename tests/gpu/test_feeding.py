import pytest
import torch
from footage import clips_of
from torch.utils.data import BatchSampler

from bustle.data import feeding
from bustle.data.clip_format import ClipFormat
from bustle.data.loading import CachedClips, ShuffledDraws

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.mark.parametrize(
    ("kind", "workers", "clips_a_job"),
    [(feeding.Streamed, 0, 4), (feeding.Streamed, 2, 1), (feeding.Streamed, 1, 2), (feeding.Resident, 0, 4)],
)
def test_fed_batches_equal_the_datasets_own_in_every_epoch(footage, monkeypatch, kind, workers, clips_a_job):
    form = ClipFormat(size=32, frames=4, crop=28, augment=kind is feeding.Streamed)
    dataset = CachedClips([clip.source for clip in clips_of(footage, [form])], range(40), form, "rgb")
    monkeypatch.setattr(feeding, "_BYTES_A_JOB", clips_a_job * dataset.empty(1).nbytes)
    batches = BatchSampler(draws := ShuffledDraws(40, seed=0), 3, drop_last=False)
    fed = kind(dataset, batches, workers, DEVICE)
    next(iter(fed))  # An abandoned epoch leaves jobs under way.
    for epoch in (1, 2):
        draws.set_epoch(epoch)
        torch.testing.assert_close(list(fed), [dataset.__getitems__(own) for own in batches], check_device=False)
