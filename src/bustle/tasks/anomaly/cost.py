"""What training an anomaly model will cost."""

import math

import torch

from bustle.data.manifest import Manifest
from bustle.data.recordings import seconds_of
from bustle.models.fcnn import IMAGES
from bustle.support.parallel import cores, one_torch_thread
from bustle.tasks.anomaly.detector import CHUNK, Detector
from bustle.tasks.anomaly.sampling import Sampling
from bustle.tasks.anomaly.settings import AnomalyRecipe
from bustle.tasks.cost import DECODE_SECONDS_A_FRAME
from bustle.training.building import build
from bustle.training.cost import seconds
from bustle.training.hardware import choose_device

_LUCAS_KANADE_SECONDS_A_PIXEL = 6e-8  # On one core; `bustle bench` measures it.


def seconds_for(recipe: AnomalyRecipe, manifest: Manifest) -> float:
    sampling, device = Sampling.suiting(manifest.samples, recipe.anomaly), choose_device(recipe.machine.device)
    frames = sum((sample.end or 0) - sample.start for sample in manifest.samples)
    sampled, shape = frames / (sampling.step * sampling.native_fps), (sampling.height, sampling.width)
    decoding, flow = frames * DECODE_SECONDS_A_FRAME, math.prod(shape) * _LUCAS_KANADE_SECONDS_A_PIXEL
    if recipe.anomaly.supervised:
        draw = IMAGES[recipe.anomaly.image]()
        images = draw(torch.randn(8, *[recipe.clip.size // draw.tile] * 2, 2)).to(device)
        network = build(recipe.model, classes=2, channels=1, clip_shape=images.shape[2:]).to(device)
        step = seconds(lambda: [network(images).sum().backward(), next(network.parameters()).sum().item()]) / len(
            images
        )
        rounds = recipe.train.epochs * (1 if manifest.watched else max(recipe.folds, 5)) * 0.85
        return (decoding + sampled * flow) / cores() + min(frames, recipe.anomaly.frames) * rounds * step
    detector = Detector(recipe.model, sampling, 0, device, pretrained=False)
    model = detector.model
    grey = torch.zeros(CHUNK + model.history, *shape, dtype=torch.uint8, device=detector.device)
    still = torch.zeros(len(grey) - 1, *shape, 2) if model.flow else None
    with torch.no_grad(), one_torch_thread():
        own = seconds(lambda: model.describe(grey, still).sum().item()) / CHUNK / cores() if model.suits_gpu else 0.0
    learned = min(sampled, recipe.anomaly.frames)
    watched = sum(map(seconds_of, (r for r in manifest.watched if r.split != "train"))) / sampling.step
    return decoding / cores() + (watched + learned + 2 * min(learned, 3000)) * (
        own + bool(model.flow) * 2 * flow / cores()
    )
