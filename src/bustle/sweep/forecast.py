"""Telling the time and disk that a sweep will need, before it starts."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from bustle.data.cache.disk_space import FLOW_BYTES_A_PIXEL, FRAME_BYTES_A_PIXEL, require_disk_space, typical_length
from bustle.data.cache.entries import key_of
from bustle.data.manifest import Manifest
from bustle.data.recordings import seconds_of
from bustle.support.files import cache_root
from bustle.support.parallel import cores, one_torch_thread
from bustle.support.progress import duration, say
from bustle.sweep.grid import Cell

if TYPE_CHECKING:
    from bustle.tasks.recipe import Recipe

# Typical of real footage; `bustle bench` measures them.
_DECODE_SECONDS_A_FRAME, _FLOW_SECONDS_A_PIXEL = 1e-3, 3.3e-7
_DETECTION_SECONDS, _GROUPS_A_FRAME = 0.04, 2.5
_LUCAS_KANADE_SECONDS_A_PIXEL = 6e-8
_SHORTER = "For a shorter run, pass scale=small, or fewer epochs with train.epochs=N."


def _seconds_a_clip(recipe: "Recipe", classes: Sequence[str], clips: int) -> float:
    """Over the whole run, timed on this machine."""
    import torch

    from bustle.training.classifier import model_spec_for
    from bustle.training.cost import encoder_input, seconds
    from bustle.training.hardware import choose_device
    from bustle.training.step import TrainingStep

    model_spec = model_spec_for(recipe, classes)
    if model_spec.encoder:
        encoder = model_spec.encoder.load(choose_device(recipe.machine.device))
        with torch.inference_mode(), one_torch_thread():  # As it will run: a clip for each core.
            return seconds(lambda: encoder(encoder_input(encoder, recipe.clip.size))) / cores()
    few = int(np.clip(2e6 // np.prod(recipe.clip.shape), 2, recipe.train.batch))
    count = recipe.train.batch if choose_device(recipe.machine.device) == "cuda" else few
    step = TrainingStep(model_spec, recipe.train, recipe.machine, count, clips)
    # A held-out clip costs about a third of a training clip.
    held_out = 1 / recipe.folds if recipe.folds > 1 else recipe.split.test
    return seconds(step) / count * recipe.train.epochs * recipe.folds * (1 - held_out * 2 / 3)


def _watching(recipe: "Recipe", manifest: Manifest, seconds_a_window: float, window: float) -> float:
    """One pass over every recording. Networks that learned from windows take a third of a step for each."""
    footage, frames = sum(map(seconds_of, manifest.watched)), sum((r.end or 0) - r.start for r in manifest.watched)
    plain = frames * _DECODE_SECONDS_A_FRAME
    sampled = footage * recipe.clip.fps if recipe.clip.fps else frames
    windows = footage / window
    if recipe.people:
        plain += sampled / recipe.people.detect_every * _DETECTION_SECONDS
        windows *= _GROUPS_A_FRAME
    if not recipe.encoder:
        windows *= (1 if recipe.people else 2) / 3 / recipe.train.epochs
        plain += (recipe.modality == "flow") * sampled * recipe.clip.size**2 * _FLOW_SECONDS_A_PIXEL
    return plain / cores() + windows * seconds_a_window


def _for_anomalies(recipe: "Recipe", manifest: Manifest) -> float:
    import torch

    from bustle.models.fcnn import TILE, DrawVectors
    from bustle.tasks.anomaly.detector import CHUNK, Detector
    from bustle.tasks.anomaly.sampling import Sampling
    from bustle.training.building import build
    from bustle.training.cost import seconds
    from bustle.training.hardware import choose_device

    assert recipe.anomaly
    sampling, device = Sampling.suiting(manifest.samples, recipe.anomaly), choose_device(recipe.machine.device)
    frames = sum((sample.end or 0) - sample.start for sample in manifest.samples)
    sampled, shape = frames / (sampling.step * sampling.native_fps), (sampling.height, sampling.width)
    decoding, flow = frames * _DECODE_SECONDS_A_FRAME, math.prod(shape) * _LUCAS_KANADE_SECONDS_A_PIXEL
    if recipe.anomaly.supervised:
        images = DrawVectors()(torch.randn(8, *[recipe.clip.size // TILE] * 2, 2)).to(device)
        network = build(recipe.model, classes=2, channels=1, clip_shape=images.shape[2:]).to(device)
        step = seconds(lambda: [network(images).sum().backward(), next(network.parameters()).sum().item()]) / len(
            images
        )
        rounds = recipe.train.epochs * (1 if manifest.watched else max(recipe.folds, 5)) * 0.85
        return (decoding + sampled * flow) / cores() + min(frames, recipe.anomaly.frames) * rounds * step
    model = Detector(recipe.model, sampling, 0, device, pretrained=False).model
    grey = torch.zeros(CHUNK + model.history, *shape, dtype=torch.uint8, device=device)
    with torch.no_grad(), one_torch_thread():
        own = 0.0 if model.flow else seconds(lambda: model.describe(grey).sum().item()) / CHUNK / cores()
    learned = min(sampled, recipe.anomaly.frames)
    watched = sum(map(seconds_of, (r for r in manifest.watched if r.split != "train"))) / sampling.step
    return decoding / cores() + (watched + learned + 2 * min(learned, 3000)) * (
        own + bool(model.flow) * 2 * flow / cores()
    )


def forecast(cells: Sequence[Cell], manifest: Manifest, *, frames_cached: bool) -> None:
    """`cells` are the trainings still to do on this dataset."""
    if manifest.recordings:
        total, footage = 0.0, duration(sum(map(seconds_of, manifest.samples)))
        for cell in cells:
            with suppress(Exception):  # A model that cannot run fails in its own cell, with its log.
                total += _for_anomalies(cell.recipe, manifest)
        say(f"{manifest.name}: {footage} of footage. Expect about {duration(total)}. No frames are cached.")
        if total > 1800 and any(cell.recipe.anomaly and cell.recipe.anomaly.supervised for cell in cells):
            say(_SHORTER)
        return
    clips, (frames, seconds) = len(manifest.samples), typical_length(manifest.samples)
    growth = 1.5 if manifest.watched else 1  # False alarms are added to the windows.
    disk, caching = 0.0, 0.0 if frames_cached else clips * frames * _DECODE_SECONDS_A_FRAME

    def sampled(recipe: "Recipe") -> float:
        return seconds * recipe.clip.fps if recipe.clip.fps else frames

    def inputs(recipe: "Recipe") -> float:
        """How many the network is given: clips, or groups."""
        if not recipe.group or not recipe.people or manifest.crops:
            return clips
        groups = clips * _GROUPS_A_FRAME * sampled(recipe) / recipe.people.span
        return groups if recipe.group.unit == "clip" else min(groups, recipe.group.crops)

    for recipe in {(c.recipe.clip.size, c.recipe.clip.fps, c.recipe.modality): c.recipe for c in cells}.values():
        pixels = (
            growth * inputs(recipe) * (recipe.clip.frames if recipe.group else sampled(recipe)) * recipe.clip.size**2
        )
        if recipe.modality == "flow":
            disk += pixels * FLOW_BYTES_A_PIXEL
            caching += pixels * _FLOW_SECONDS_A_PIXEL
        elif not frames_cached:
            disk += pixels * FRAME_BYTES_A_PIXEL
    if not manifest.crops:
        detected = [sampled(cell.recipe) / cell.recipe.people.detect_every for cell in cells if cell.recipe.people]
        caching += clips * max(detected, default=0) * _DETECTION_SECONDS

    costs: dict[str, float] = {}
    training = 0.0
    for recipe in (cell.recipe for cell in cells):
        key = key_of(recipe.encoder or [recipe.model, vars(recipe.train), recipe.folds], vars(recipe.clip))
        shared = key in costs and recipe.encoder  # Its features are computed once.
        if key not in costs:
            costs[key] = 0
            with suppress(Exception):  # A model that cannot run fails in its own cell, with its log.
                costs[key] = _seconds_a_clip(recipe, manifest.classes, round(inputs(recipe)))
        training += (not shared) * inputs(recipe) * costs[key] * growth
        training += _watching(recipe, manifest, costs[key], seconds) if manifest.watched else 0

    total = caching / cores() + training
    cut = f" cut from {duration(sum(map(seconds_of, manifest.watched)))} of recordings" if manifest.watched else ""
    say(
        f"{manifest.name}: {clips:,} samples{cut}, {len(cells)} training{'s' * (len(cells) > 1)}. "
        f"Expect about {duration(total)}, "
        f"and up to {max(disk / 1e9, 0.1):.1f} GB more in {cache_root()} (set BUSTLE_CACHE to move it)."
    )
    if total > 1800 and any(cell.recipe.scale == "paper" and not cell.recipe.encoder for cell in cells):
        say(_SHORTER)
    if not frames_cached:
        require_disk_space("cache", disk)
