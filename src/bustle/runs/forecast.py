"""Telling the time and disk that a sweep will need, before it starts."""

import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from bustle.data.cache import cache_root, key_of
from bustle.data.manifest import Manifest
from bustle.errors import BustleError
from bustle.parallel import cores
from bustle.progress import duration, say
from bustle.runs.plan import Cell

if TYPE_CHECKING:
    from bustle.tasks.recipe import Recipe

# Typical of real footage; `bustle bench` measures them.
_FRAME_BYTES_A_PIXEL, _FLOW_BYTES_A_PIXEL = 1.15, 0.3
_DECODE_SECONDS_A_FRAME, _FLOW_SECONDS_A_PIXEL = 1e-3, 4.5e-7


def _typical_length(manifest: Manifest) -> tuple[float, float]:
    """Mean frames and seconds of a clip, from a few headers."""
    lengths = []
    for sample in manifest.samples[:: max(len(manifest.samples) // 20, 1)]:
        with suppress(BustleError, ImportError):
            from bustle.video import estimate_length

            frames, fps = estimate_length(sample.path)
            frames = sample.end - sample.start if sample.end else frames
            lengths.append((frames, frames / fps))
    frames, seconds = np.mean(lengths or [(100, 4)], axis=0)
    return frames, seconds


def _seconds(work: Callable[[], object]) -> float:
    """Timed again if it is quick, because a first call pays for setting up."""
    for _ in range(2):
        start = time.perf_counter()
        work()
        if (taken := time.perf_counter() - start) > 2:
            break
    return taken


def _seconds_a_clip(recipe: "Recipe", classes: Sequence[str]) -> float:
    """Over the whole run, timed on this machine."""
    import torch

    from bustle.tasks.clip.classifier import Blueprint
    from bustle.tasks.clip.step import TrainingStep
    from bustle.tasks.machine import choose_device

    blueprint = Blueprint.of(recipe, classes)
    if blueprint.encoder:
        encoder = blueprint.encoder.load(choose_device(recipe.machine.device))
        shape = (*encoder.frames_wanted(64).shape, recipe.clip.size, recipe.clip.size, 3)  # type: ignore[operator]
        with torch.inference_mode():
            return _seconds(lambda: encoder(torch.zeros(shape, dtype=torch.uint8)))
    count = int(np.clip(2e6 // np.prod(recipe.clip.shape), 2, recipe.train.batch))
    step = TrainingStep(blueprint, recipe.train, recipe.machine, count)
    # A held-out clip costs about a third of a training clip.
    held_out = 1 / recipe.folds if recipe.folds > 1 else recipe.split.test
    return _seconds(step) / count * recipe.train.epochs * recipe.folds * (1 - held_out * 2 / 3)


def forecast(cells: Sequence[Cell], manifest: Manifest, *, frames_cached: bool) -> None:
    """`cells` are the trainings still to do on this dataset."""
    clips, (frames, seconds) = len(manifest.samples), _typical_length(manifest)
    disk, caching = 0.0, 0.0 if frames_cached else clips * frames * _DECODE_SECONDS_A_FRAME
    for size, fps in {(cell.recipe.clip.size, cell.recipe.clip.fps) for cell in cells}:
        pixels = clips * (seconds * fps if fps else frames) * size**2
        disk += 0 if frames_cached else pixels * _FRAME_BYTES_A_PIXEL
        if any((c.recipe.modality, c.recipe.clip.size, c.recipe.clip.fps) == ("flow", size, fps) for c in cells):
            disk += pixels * _FLOW_BYTES_A_PIXEL
            caching += pixels * _FLOW_SECONDS_A_PIXEL

    costs: dict[str, float] = {}
    training = 0.0
    for recipe in (cell.recipe for cell in cells):
        key = key_of(recipe.encoder or [recipe.model, vars(recipe.train), recipe.folds], vars(recipe.clip))
        if key in costs and recipe.encoder:
            continue  # Its features are computed once.
        if key not in costs:
            costs[key] = 0
            with suppress(Exception):  # A model that cannot run fails in its own cell, with its log.
                costs[key] = _seconds_a_clip(recipe, manifest.classes)
        training += clips * costs[key]

    total = caching / cores() + training
    say(
        f"{manifest.name}: {clips:,} clips, {len(cells)} to train. Expect about {duration(total)}, "
        f"and up to {disk / 1e9:.1f} GB more in {cache_root()} (set BUSTLE_CACHE to move it)."
    )
    if total > 1800 and any(cell.recipe.scale == "paper" and not cell.recipe.encoder for cell in cells):
        say("For a shorter run, pass scale=small, or fewer epochs with train.epochs=N.")
    if not frames_cached and disk > (free := shutil.disk_usage(cache_root()).free):
        raise BustleError(f"{cache_root()} has only {free / 1e9:.1f} GB free. Set BUSTLE_CACHE, or pass scale=small.")
