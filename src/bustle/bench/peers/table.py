"""Table 2's cells as a plain Lightning script would train them, with pytorchvideo's dataset and OpenCV's flow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule, Trainer
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import CenterCrop, Compose, RandomCrop, RandomHorizontalFlip, Resize

from bustle.bench.common import peer
from bustle.bench.peers.step import stock
from bustle.data.transforms import CHANNELS
from bustle.support.parallel import cores, start_method, thread_map
from bustle.support.pytorchvideo import pytorchvideo
from bustle.tasks.recipe import Recipe
from bustle.training import optimization
from bustle.training.classifier import Classifier
from bustle.training.model_spec import ModelSpec

Videos = Sequence[tuple[Path, int]]  # Each with its label.


def write_flow(videos: Videos, recipe: Recipe, folder: Path) -> None:
    """At the size and rate that the network takes, with a video for each core."""
    cv2, form = peer("cv2"), recipe.clip
    cv2.setNumThreads(1)

    def compute(index: int) -> None:
        capture, count = cv2.VideoCapture(str(videos[index][0])), 0
        frames: list[np.ndarray] = []
        step = capture.get(cv2.CAP_PROP_FPS) / form.fps if form.fps else 1
        while capture.grab():
            if (count := count + 1) > len(frames) * step:
                small = cv2.resize(capture.retrieve()[1], (form.size, form.size), interpolation=cv2.INTER_AREA)
                frames.append(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY))
        solver = cv2.optflow.DualTVL1OpticalFlow_create()
        flow = [solver.calc(a, b, None) for a, b in zip(frames, frames[1:] or frames, strict=False)]
        np.save(folder / f"{videos[index][0].name}-{videos[index][1]}.npy", flow)

    list(thread_map(compute, range(len(videos))))


class _Flow(Dataset[dict[str, Any]]):
    def __init__(self, videos: Videos, recipe: Recipe, folder: Path, training: bool) -> None:
        self._videos, self._form, self._folder, self._training = videos, recipe.clip, folder, training
        self._crop = (RandomCrop if training else CenterCrop)(recipe.clip.crop)

    def __len__(self) -> int:
        return len(self._videos)

    def __getitem__(self, index: int) -> dict[str, Any]:
        (path, label), form = self._videos[index], self._form
        flow = torch.from_numpy(np.load(self._folder / f"{path.name}-{label}.npy")).movedim(-1, 0)
        slack = max(flow.shape[1] - form.frames, 0)
        start = int(torch.randint(slack + 1, ())) if self._training else slack // 2
        flow = self._crop(flow[:, (start + torch.linspace(0, form.frames - 1, form.shape[0]).long()) % flow.shape[1]])
        if self._training and torch.rand(()) < 0.5:
            flow = flow.flip(-1) * torch.tensor([-1, 1]).view(2, 1, 1, 1)
        return {"video": flow, "label": label}


def _rgb(videos: Videos, recipe: Recipe, training: bool) -> Dataset[Any]:
    """The pipeline of pytorchvideo's tutorial, but resizing first, which is faster."""
    form, transforms = recipe.clip, pytorchvideo("transforms")
    steps = [transforms.UniformTemporalSubsample(form.shape[0]), Resize((form.size, form.size))]
    steps += [transforms.Div255(), transforms.Normalize([0.45] * 3, [0.225] * 3)]
    steps += [RandomCrop(form.crop), RandomHorizontalFlip()] if training else [CenterCrop(form.crop)]
    span = form.frames / (form.fps or 25)
    return pytorchvideo("data").LabeledVideoDataset(
        [(str(path), {"label": label}) for path, label in videos],
        pytorchvideo("data").make_clip_sampler("random", span)
        if training
        else pytorchvideo("data").make_clip_sampler("constant_clips_per_video", span, 1),
        transform=transforms.ApplyTransformToKey("video", Compose(steps)),
        decode_audio=False,
    )


class _Module(LightningModule):
    def __init__(self, recipe: Recipe, classes: Sequence[str]) -> None:
        super().__init__()
        classifier = Classifier(ModelSpec.of(recipe, classes), (CHANNELS[recipe.modality], *recipe.clip.shape))
        self.network, self.loss, self._settings = stock(classifier.network), classifier.loss, recipe.train

    def configure_optimizers(self) -> Any:
        optimizer, own = optimization.make_optimizer(self, self._settings), self._settings
        schedule = optimization.cosine if own.schedule == "cosine" else optimization.constant
        return [optimizer], [schedule(optimizer, own.epochs, own.warmup)]

    def training_step(self, batch: dict[str, Tensor]) -> Tensor:
        return self.loss(self.network(batch["video"]), batch["label"])

    def predict_step(self, batch: dict[str, Tensor]) -> Tensor:
        return self.network(batch["video"]).argmax(1) == batch["label"]


def train_and_test(recipe: Recipe, classes: Sequence[str], train: Videos, test: Videos, flow: Path) -> float:
    """Gives the accuracy. It tests once, and writes no checkpoint, figure or report."""

    def loader(videos: Videos, training: bool) -> DataLoader:
        if recipe.modality == "flow":
            return DataLoader(_Flow(videos, recipe, flow, training), recipe.train.batch, training, drop_last=training)
        dataset = _rgb(videos, recipe, training)
        return DataLoader(
            dataset,
            recipe.train.batch,
            num_workers=cores(),
            persistent_workers=True,
            drop_last=training,
            multiprocessing_context=start_method(cores()),
        )

    torch.manual_seed(recipe.seed)
    quiet: dict[str, Any] = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    trainer, module = Trainer(accelerator="cpu", max_epochs=recipe.train.epochs, **quiet), _Module(recipe, classes)
    trainer.fit(module, loader(train, True))
    correct: Any = trainer.predict(module, loader(test, False))
    return float(torch.cat(correct).float().mean())
