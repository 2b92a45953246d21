"""Checks and times a training step of each network at its paper's clip size. Needs neither PyAV nor W&B."""

import copy
import math
from collections.abc import Iterator

import torch

from bustle.bench.common import Row, Setting, seconds
from bustle.tasks.recipe import STREAMS, Recipe
from bustle.training.cost import cost_of
from bustle.training.hardware import choose_device
from bustle.training.model_spec import ModelSpec
from bustle.training.step import TrainingStep

MODELS = ("aim", "i3d", "x3d", "cnn3d")
CLASSES = [str(label) for label in range(11)]
_TOLERANCE = 0.1  # Of the logits' norm. Mixed precision keeps under three digits in each of a hundred layers.


def _gap_from_plain(step: TrainingStep) -> float:
    """How far the logits are from those of float32 on the CPU, in PyTorch's default memory layout."""
    fast = copy.deepcopy(step.classifier.network).train()
    for module in fast.modules():
        if isinstance(module, torch.nn.Dropout):
            module.eval()
    plain = copy.deepcopy(fast).cpu()
    for parameter in plain.parameters():
        parameter.data = parameter.data.contiguous()
    with torch.no_grad():
        expected = plain(step.example.contiguous())
        with step.machine.autocast():
            logits = fast(step.example.to(step.machine.device)).float().cpu()
    return float((logits - expected).norm() / expected.norm())


def papers_recipe(setting: Setting, model: str, modality: str, *overrides: str) -> Recipe:
    chosen = [f"model={model}", f"modality={modality}", "loss=separation", "scale=paper"]
    return setting.configs.recipe([*chosen, *setting.overrides, *overrides])


def _measure(setting: Setting, model: str, modality: str) -> Row:
    recipe = papers_recipe(setting, model, modality)
    on_cpu = choose_device() == "cpu"
    batch = 2 if on_cpu else recipe.train.batch
    torch.manual_seed(0)
    step = TrainingStep(ModelSpec.of(recipe, CLASSES), recipe.train, recipe.machine, batch)
    size = cost_of(step.classifier.network, step.example[:1].to(step.machine.device))
    gap, losses = _gap_from_plain(step), []
    taken = seconds(lambda: losses.append(step()), 1 if on_cpu else 10)
    return Row(
        f"{model}, {modality}, {batch}×{'×'.join(map(str, recipe.clip.shape))} in {step.machine.precision}: "
        f"{size['parameters']:,} parameters, {size['gflops']:.1f} GFLOPs a clip",
        f"{batch / taken:.2f} clips/s",
        "",
        f"logits {gap:.0e} from plain float32, loss {losses[0]:.2f}",
        gap < _TOLERANCE and all(map(math.isfinite, losses)),
    )


def run(setting: Setting) -> Iterator[Row]:
    for model in MODELS:
        for modality in STREAMS:
            yield _measure(setting, model, modality)
