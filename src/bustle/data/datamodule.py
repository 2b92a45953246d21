"""The LightningDataModule: which clips go into which batch, and how a training batch is augmented."""

from collections.abc import Mapping
from typing import Any, TypeGuard

from pytorch_lightning import LightningDataModule
from torch.utils.data import BatchSampler

from bustle.data.augment import Pipeline
from bustle.data.datasets import Batch, CachedClips, Labelled, drawn, loader
from bustle.data.gpu_feed import Streamed, feed
from bustle.data.samplers import ALONE, BalancedDraws, Share, ShuffledDraws
from bustle.support.errors import BustleError


class ClipDataModule(LightningDataModule):
    """`parts` holds "train", "test" and perhaps "val". `share` is this process's, when Bustle starts the DDP.

    With `balanced`, training draws every class equally often.
    """

    def __init__(
        self,
        parts: Mapping[str, Labelled],
        *,
        batch: int,
        step_batch: int,
        seed: int,
        workers: int,
        augment: Pipeline | None = None,
        share: Share = ALONE,
        balanced: bool = False,
    ) -> None:
        super().__init__()
        self.parts, self.augment, self.share = parts, augment, share
        self.batch, self._step_batch = min(batch, len(parts["train"])), step_batch
        self._seed, self._workers, self._first_epoch = seed, workers, 0
        self._balanced = balanced
        self._streams: list[Streamed] = []

    def train_dataloader(self) -> Any:
        # On resuming, workers draw their first epoch before Lightning tells the sampler which one it is.
        epoch = max(self._first_epoch, self.trainer.current_epoch if self.trainer else 0)
        return self.training_batches(epoch, each_epoch=True)

    def val_dataloader(self) -> Any:
        if "val" not in self.parts and self.trainer and self.trainer.validating and self.trainer.state.fn != "fit":
            raise BustleError("There is no validation set. Set one aside, as in split.val=0.2.")
        return self.held_out_batches("val") if "val" in self.parts else []

    def test_dataloader(self) -> Any:
        # Perhaps in float32, which takes twice the memory of a mixed-precision step.
        draws = [(index, None) for index in self.share.of(len(self.parts["test"]))]
        return self._batches("test", draws, max(self._step_batch // 2, 1), self._workers, each_epoch=False)

    def predict_dataloader(self) -> Any:
        return self.test_dataloader()

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        if not ((trainer := self.trainer) and trainer.training):
            return batch
        batch_idx = trainer.fit_loop.batch_idx + 1  # Lightning counts this batch after the transfer.
        return self.augmented(batch, trainer.current_epoch, batch_idx, trainer.global_rank)

    def augmented(self, batch: Batch, epoch: int, batch_idx: int, rank: int = 0) -> Batch:
        """A training batch after the transforms that follow the crop and the flip."""
        return self.augment(batch, [self._seed, epoch, batch_idx, rank]) if self.augment else batch

    def training_draws(self, epoch: int) -> Any:
        """Whole batches only, since a last batch of one would break batch norm. Other clips are left over each time."""
        count, own = len(self.parts["train"]), self.share.of(self.batch)
        places = [start + place for start in range(0, count - self.batch + 1, self.batch) for place in own]
        draws: Any = (
            BalancedDraws(self.parts["train"].labels.tolist(), self._seed, epoch, places)
            if self._balanced
            else ShuffledDraws(count, self._seed, epoch, places)
        )
        if getattr(self.trainer, "overfit_batches", 0):
            # The same batches in every epoch. Lightning would take the first clips, which are all of one class.
            draws.set_epoch(0)
            draws = list(draws)
        return draws

    def training_batches(self, epoch: int, *, each_epoch: bool = False) -> Any:
        size = len(self.share.of(self.batch))
        return self._batches("train", self.training_draws(epoch), size, self._workers, each_epoch=each_epoch)

    def held_out_batches(self, part: str) -> Any:
        """For scoring after each epoch."""
        draws = [(index, None) for index in self.share.of(len(self.parts[part]))]
        return self._batches(part, draws, self._step_batch, self._workers // 2, each_epoch=True)

    def _feeds(self, dataset: Labelled) -> TypeGuard[CachedClips]:
        """Whether a GPU's own feed replaces the `DataLoader`. Lightning's DDP can share out only the latter."""
        trainer = self.trainer
        if not trainer or trainer.strategy.root_device.type != "cuda":
            return False
        return type(dataset) is CachedClips and trainer.world_size == self.share.processes

    def _batches(self, part: str, draws: Any, batch: int, workers: int, *, each_epoch: bool) -> Any:
        dataset, training = self.parts[part], part == "train"
        if self._feeds(dataset):
            repeated = each_epoch and not (training and (dataset.crop or dataset.flip))
            fed = feed(dataset, BatchSampler(draws, batch, training), self._workers, repeated=repeated)
            if isinstance(fed, Streamed):
                self._streams.append(fed)
            return fed
        if isinstance(draws, ShuffledDraws):
            return loader(dataset, batch, workers, sampler=draws, drop_last=True)
        return loader(drawn(dataset, draws), batch, workers)

    def teardown(self, stage: str) -> None:
        """Stop the feeds' workers. Lightning stops only those of a `DataLoader`."""
        while self._streams:
            self._streams.pop().close()

    def on_exception(self, exception: BaseException) -> None:
        self.teardown("")

    def state_dict(self) -> dict[str, Any]:
        return {"next_epoch": self.trainer.current_epoch + 1} if self.trainer else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._first_epoch = state_dict["next_epoch"]
