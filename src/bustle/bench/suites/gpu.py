"""Checks and times all that runs on a CUDA GPU: TV-L1, each 3D network's training step, and real training."""

import gc
import time
from collections.abc import Generator, Iterator, Sequence

import numpy as np
import torch

from bustle.bench.common import Row, Setting, seconds
from bustle.bench.peers.step import Limits, PlainStep, training_step
from bustle.bench.suites.flow import agreement
from bustle.bench.suites.gpu_step import card_limits, errors, gpu_seconds
from bustle.bench.suites.gpu_training import TEST_CLIPS, TRAINING_CLIPS, pace
from bustle.bench.suites.models import MODELS, papers_recipe
from bustle.data.cache import frame_codec
from bustle.data.cache.entries import open_entry
from bustle.data.cache.flow import fill_flow, flow_blocks
from bustle.data.cache.ingest import Clip, Ingest
from bustle.data.manifest import Manifest, Sample
from bustle.data.preprocessing import Preprocessing
from bustle.flow import TVL1Settings, _gpu, tvl1
from bustle.support.errors import BustleError
from bustle.support.parallel import thread_map
from bustle.support.progress import say
from bustle.tasks.recipe import STREAMS, Recipe
from bustle.training.hardware import choose_device

_CLIPS, _PAIRS_A_CLIP, _PAIRS_CHECKED = 96, 64, 2
_FORM = Preprocessing(size=256)
_TABLE2_MODELS, _TABLE2_LOSSES = ("aim", "i3d", "x3d"), 3


def _flow_rows(clips: Sequence[Clip]) -> Iterator[Row]:
    """From and to the host's memory, with a thread for each clip, as the cache's flow stage calls it."""
    if not _gpu.available():
        yield Row("TV-L1 on the GPU", "", "", "needs a working numba-cuda", False)
        return
    encoded = []
    for clip in clips:
        with open_entry(_FORM.frames_entry(clip.source)) as entry:
            encoded.append([entry[index] for index in range(min(len(entry), _PAIRS_A_CLIP + 1))])
    videos = [np.stack([frame_codec.grey(block, _FORM.size) for block in blocks]) for blocks in encoded]
    pairs = sum(len(frames) - 1 for frames in videos)
    rate = pairs / seconds(lambda: list(thread_map(lambda frames: len(tvl1(frames, gpu=True)), videos)))
    few = [frames[len(frames) // 2 :][: _PAIRS_CHECKED + 1] for frames in videos]
    start = time.perf_counter()
    reference = np.concatenate(list(thread_map(lambda frames: tvl1(frames, threads=1), few)))
    on_cpu = f"the CPU's cores {len(reference) / (time.perf_counter() - start):.0f} pairs/s"
    what = f"TV-L1 at 256×256: {pairs:,} pairs from {len(clips)} clips"
    yield Row(what, f"{rate:,.0f} pairs/s", on_cpu, "target 3,000", rate >= 3000)
    yield from agreement(np.concatenate(list(thread_map(lambda f: tvl1(f, gpu=True), few))), reference, "the CPU's")
    # Where the method is unstable it magnifies any rounding, so that no two implementations agree more closely.
    nudged = np.concatenate(list(thread_map(lambda f: tvl1(f, TVL1Settings(theta=0.3000001), threads=1), few)))
    distances = [row.ours for row in agreement(nudged, reference, "")]
    yield Row("Those distances for the CPU itself, with theta changed by 1e-7", "; ".join(distances))
    stage = seconds(
        lambda: list(thread_map(lambda blocks: list(flow_blocks(blocks, _FORM.size, gpu=True)), encoded)), 1
    )
    yield Row("The same from cached frames to compressed flow", f"{pairs / stage:,.0f} pairs/s")


def _release() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def _network_rows(name: str, recipe: Recipe, clips: Sequence[Clip], limits: Limits) -> Generator[Row, None, float]:
    """Returns the seconds that a whole training on Crowd-11 would take."""
    say(f"Timing {name}")
    ours, plain = errors(recipe)
    yield Row(
        f"{name}: logits and gradients, from float32's",
        f"{ours.logits:.3f} and {ours.gradients:.3f}",
        f"plain {plain.logits:.3f} and {plain.gradients:.3f}",
        met=ours.no_worse_than(plain),
    )
    _release()
    step = training_step(recipe, batch := recipe.train.batch)
    alone, floor = gpu_seconds(step.start), limits.floor(step)
    baseline = gpu_seconds(PlainStep(step, recipe))
    yield Row(
        f"{name}: step of {batch}×{'×'.join(map(str, recipe.clip.shape))}",
        f"{1000 * alone:.2f} ms",
        f"plain {1000 * baseline:.2f} ms",
        f"{baseline / alone:.2f}× (target 2×); floor {1000 * floor:.2f} ms",
        baseline / alone >= 2,
    )
    del step.forward  # Its graph holds a step's memory.
    _release()
    if recipe.modality == "flow":
        fill_flow([clip.source for clip in clips], recipe.clip)
    real = pace(step, alone, recipe, clips)
    share = alone / batch / real.training_clip
    yield Row(
        f"{name}: real training",
        f"{1 / real.training_clip:,.0f} clips/s",
        f"step alone {batch / alone:,.0f}",
        f"{share:.0%} (target 90%); {real.on_crowd11(recipe) / 60:.1f} min on Crowd-11",
        share >= 0.9,
    )
    return real.on_crowd11(recipe)


def run(setting: Setting) -> Iterator[Row]:
    if choose_device() != "cuda":
        raise BustleError("This benchmark needs a CUDA GPU, and PyTorch finds none here.")
    recipes = {(model, stream): papers_recipe(setting, model, stream) for model in MODELS for stream in STREAMS}
    samples = [Sample(str(path), path, "") for path in setting.videos(_CLIPS, 16)]
    _, clips = Ingest(Manifest("bench", samples, [""]), [_FORM, *(recipe.clip for recipe in recipes.values())]).run()
    limits = card_limits()
    yield Row("The card's limits", f"{limits.bytes_a_second / 1e12:.2f} TB/s, {limits.flops / 1e12:.0f} TFLOP/s")
    yield from _flow_rows(clips)
    table2 = 0.0
    for (model, stream), recipe in recipes.items():
        _release()
        taken = yield from _network_rows(f"{model}, {stream}", recipe, clips, limits)
        table2 += _TABLE2_LOSSES * taken * (model in _TABLE2_MODELS)
    what = f"Table 2's trainings on {TRAINING_CLIPS + TEST_CLIPS:,} cached clips"
    yield Row(what, f"{table2 / 3600:.1f} hours", "", "extrapolated")
