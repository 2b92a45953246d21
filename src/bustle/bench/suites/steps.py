"""A training step of each 3D network on the CPU, beside stock PyTorch and the processor's limits."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn

from bustle.acceleration.cpu.launch import threaded
from bustle.acceleration.cpu.matrices import multiply
from bustle.acceleration.cpu.winograd import reaches_of, tiling
from bustle.bench.common import Row, Setting, seconds
from bustle.bench.peers.step import Limits, PlainStep, direct_products, training_step
from bustle.bench.suites.models import MODELS, papers_recipe
from bustle.support.parallel import cores
from bustle.tasks.recipe import Recipe
from bustle.training.step import TrainingStep

_PIXELS = 4 * 64 * 224 * 224  # In a batch: more would not fit in memory on stock PyTorch's side.
_TARGET = 3
_ROWS, _SIDE, _ROUNDS = 12, 64, 200_000


@threaded
def _multiply_in_cache(parts: int, arguments: tuple[int, int]) -> None:
    """The peak rate. BLAS would understate it, by half on AMD's processors with AVX-512."""
    matrices, size = arguments
    for part in prange(parts):
        c = matrices + np.int64(part) * 3 * size
        for _ in range(_ROUNDS):
            multiply((c, _SIDE), (c + size, _SIDE, 1), (c + 2 * size, _SIDE), _ROWS, _SIDE, _SIDE, False)


def _limits() -> Limits:
    block, matrices = torch.zeros(2, 50_000_000), torch.ones(cores(), 3, _SIDE**2)
    copying = seconds(lambda: block[0].copy_(block[1]))
    multiplying = seconds(lambda: _multiply_in_cache(cores(), matrices, _SIDE**2))
    return Limits(block.nbytes / copying, cores() * _ROUNDS * 2 * _ROWS * _SIDE**2 / multiplying, 4)


def _winograd_products(conv: nn.Conv3d, x: Tensor, y: Tensor) -> int:
    if conv.groups > 1:
        return direct_products(conv, x, y)
    tiled = tiling(reaches_of(conv, x), len(x), conv.in_channels, conv.out_channels)
    tiles = len(x) * math.prod(axis.tiles for axis in tiled.source)
    return tiles * int(tiled.filter_matrix.any(2).sum()) * conv.in_channels * conv.out_channels


def _timed(work: Callable[[], object], recipe: Recipe) -> float:
    return seconds(work, 1 if recipe.scale == "paper" else 15)


def _step(setting: Setting, model: str, *overrides: str) -> tuple[TrainingStep, Recipe]:
    recipe = papers_recipe(setting, model, "rgb", "machine.device=cpu", *overrides)
    return training_step(recipe, min(max(_PIXELS // math.prod(recipe.clip.shape), 2), recipe.train.batch)), recipe


def _plain_seconds(setting: Setting, model: str, **how: Any) -> float:
    step, recipe = _step(setting, model, "machine.compile=false")
    return _timed(PlainStep(step, recipe, **how), recipe)


def run(setting: Setting) -> Iterator[Row]:
    torch.set_num_threads(cores())
    # First, since the fused step changes how the whole process keeps its memory. The tuned peers gain from that too.
    eager = {model: _plain_seconds(setting, model, mixed=False) for model in MODELS}
    limits = _limits()
    yield Row(
        f"Limits of {cores()} threads", f"{limits.flops / 1e9:.0f} GFLOP/s, {limits.bytes_a_second / 1e9:.0f} GB/s"
    )
    for model in MODELS:
        step, recipe = _step(setting, model)
        ours, batch = _timed(step, recipe), len(step.batch[1])
        yield Row(
            f"Training step of {model}, {batch}×{'×'.join(map(str, recipe.clip.shape))} in {step.machine.precision}",
            f"{1000 * ours:,.0f} ms",
            f"eager float32 {1000 * eager[model]:,.0f} ms",
            f"{eager[model] / ours:.1f}× (target {_TARGET}×)",
            eager[model] / ours >= _TARGET,
        )
        # Without bfloat16 instructions, a step under autocast at the paper's size takes many minutes.
        for mixed in (False, True) if torch.cpu._is_avx512_bf16_supported() or recipe.scale != "paper" else (False,):
            tuned = _plain_seconds(setting, model, mixed=mixed, layout=torch.channels_last_3d)
            what = "  beside channels-last" + " with bfloat16 autocast" * mixed
            yield Row(what, "", f"{1000 * tuned:,.0f} ms", f"{tuned / ours:.1f}×")
        direct, least = limits.floor(step), limits.floor(step, _winograd_products)
        floors = f"{1000 * least:,.0f} ms; {1000 * direct:,.0f} without Winograd"
        yield Row("  beside the float32 floor", "", floors, f"{ours / least:.1f} times the floor")
