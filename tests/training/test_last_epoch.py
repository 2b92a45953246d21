from types import SimpleNamespace

import torch

from bustle.training.callbacks.last_epoch import KeepLastEpoch


def test_the_last_epoch_is_kept_although_an_earlier_one_did_better():
    keep, network = KeepLastEpoch(), torch.nn.Linear(1, 1)
    trainer = SimpleNamespace(state=SimpleNamespace(fn="fit"), sanity_checking=False)
    for epoch, accuracy in enumerate([0.9, 0.5]):
        torch.nn.init.constant_(network.bias, epoch)
        trainer.current_epoch, trainer.callback_metrics = epoch, {"val/accuracy": accuracy}
        keep.on_validation_end(trainer, network)
    keep.on_fit_end(trainer, network)
    assert (network.bias.item(), keep.best["epoch"], keep.best["metrics"]) == (1, 2, {"val/accuracy": 0.5})
