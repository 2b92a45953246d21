"""A training batch as the network gets it, and as a video for a person to look at."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor
from torch.nn import functional as F
from torchvision.utils import flow_to_image

from bustle.data.cache.flow_codec import to_pixels
from bustle.data.samplers import Share
from bustle.support.errors import BustleError
from bustle.tasks.clip.fit import datasets_of
from bustle.tasks.job import TrainingJob
from bustle.training.build import datamodule
from bustle.training.hardware import Machine
from bustle.training.model_spec import ModelSpec

_LEAST_SIDE, _LINE, _GAP = 160, 15, 4  # Pixels.
_MOST_LABELS = 4
_FULL_COLOUR = 99  # The percentile of a batch's speeds. A few stray vectors would leave all others pale.


@dataclass(frozen=True)
class Preview:
    """Clips (N, T, H, W, C) on the cache's scale, and their labels (N, classes) as shares."""

    clips: Tensor
    labels: Tensor
    classes: Sequence[str]

    @classmethod
    def of(cls, job: TrainingJob[Any], model_spec: ModelSpec, step: int) -> "Preview":
        """The first fold's batch of that number, counted from 0 through all epochs. Only its own flow is computed."""
        parts, devices, shares = datasets_of(job, model_spec, 0), job.recipe.machine.devices, []
        machine, trained = Machine("cpu", "float32", 1, 0, job.recipe.train.batch), job.clips("train")
        for rank in range(devices):  # Each process mixes the clips of its own share.
            data = datamodule(model_spec, parts, job.recipe, machine, Share(rank, devices))
            epoch, index = divmod(step, steps := len(trained) // data.batch)
            if epoch >= (epochs := job.recipe.train.epochs):
                raise BustleError(f"This training ends with batch {epochs * steps:,}.")
            size = len(data.share.of(data.batch))
            draws = list(data.training_draws(epoch))[index * size : (index + 1) * size]
            model_spec.fill_cache([trained[clip] for clip, _ in draws], job.device)
            clips, labels = data.augmented(data.parts["train"].__getitems__(draws), epoch, index, rank)
            shares.append((clips, labels if labels.is_floating_point() else F.one_hot(labels, len(job.classes))))
        clips, labels = (torch.cat(column).float() for column in zip(*shares, strict=True))
        return cls(clips, labels, job.classes)

    def captions(self) -> list[list[str]]:
        """Each clip's class, or after mixing its largest shares."""
        found = []
        for shares in self.labels.tolist():
            own = sorted((pair for pair in zip(shares, self.classes, strict=True) if pair[0] >= 0.005), reverse=True)
            found.append([name if len(own) == 1 else f"{share:.0%} {name}" for share, name in own[:_MOST_LABELS]])
        return found

    def pictures(self) -> np.ndarray:
        """uint8 RGB (N, T, H, W, 3). Flow has its direction as hue and its speed as saturation, on one scale."""
        if self.clips.shape[-1] == 3:
            return self.clips.round().clamp(0, 255).byte().numpy()
        speed = np.linalg.norm(flow := to_pixels(self.clips.numpy()), axis=-1, keepdims=True)
        full = max(float(np.percentile(speed, _FULL_COLOUR)), 1.0)
        fields = torch.from_numpy(flow / np.maximum(speed / full, 1)).flatten(0, 1).permute(0, 3, 1, 2)
        return flow_to_image(fields).permute(0, 2, 3, 1).unflatten(0, flow.shape[:2]).numpy()


def frames_of(previews: Sequence[Preview], stamp: str = "") -> Iterator[np.ndarray]:
    """All clips side by side, each above its caption. A `stamp` goes below them."""
    clips = [clip for preview in previews for clip in preview.pictures()]
    captions = [caption for preview in previews for caption in preview.captions()]
    zoom, font = math.ceil(_LEAST_SIDE / clips[0].shape[1]), ImageFont.load_default(_LINE - 3)
    side, columns = zoom * clips[0].shape[1], math.ceil(math.sqrt(len(clips)))
    width, height = side + _GAP, side + _LINE * max(map(len, captions)) + _GAP
    corners = [(number // columns * height, number % columns * width) for number in range(len(clips))]
    sheet = Image.new("RGB", (columns * width, corners[-1][0] + height + _LINE * bool(stamp)))
    ImageDraw.Draw(sheet).text((2, corners[-1][0] + height), stamp, "white", font)
    for (top, left), caption in zip(corners, captions, strict=True):
        strip = Image.new("RGB", (side, height - side))  # Of its own, so that a long name ends with its clip.
        for line, text in enumerate(caption):
            ImageDraw.Draw(strip).text((2, line * _LINE), text, "white", font)
        sheet.paste(strip, (left, top + side))
    for moment in zip(*clips, strict=True):
        frame = np.array(sheet)
        for (top, left), picture in zip(corners, moment, strict=True):
            frame[top : top + side, left : left + side] = picture.repeat(zoom, 0).repeat(zoom, 1)
        yield frame
