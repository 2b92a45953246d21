"""Class-activation maps: where a clip speaks for the predicted class against the true one.

A place's heat is the gradient of that lead times how far the features there lie from their mean over the map,
summed over the channels. Everything goes through hooks, so a user's own network needs no change.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_FINE_ENOUGH = 7  # Places across a feature map.
_CANVAS = 56


def _heat(features: Tensor, gradient: Tensor) -> Tensor:
    """(N, C, ...) -> (N, ...)."""
    features = features.detach()
    return (gradient * (features - features.mean(tuple(range(2, features.ndim)), keepdim=True))).sum(1).float().cpu()


def _gradients(logits: Tensor, predicted: int, label: int, of: Sequence[Tensor]) -> Sequence[Tensor]:
    return torch.autograd.grad(logits[0, predicted] - logits[0, label], of, materialize_grads=True)


@torch.enable_grad()
def network_heat(network: nn.Module, clip: Tensor, predicted: int, label: int) -> np.ndarray | None:
    """For a clip (1, C, T, H, W), a map (t, h, w). None if the network has no layer that keeps places apart."""
    last_at_depth: dict[int, Tensor] = {}
    channel_axis = getattr(network, "channel_axis", 1)

    def keep(depth: int, _: nn.Module, __: Any, output: Any) -> None:
        is_map = isinstance(output, Tensor) and output.ndim == 5 and len(output) == 1
        if is_map and min(output.movedim(channel_axis, 1).shape[3:]) >= min(_FINE_ENOUGH, clip.shape[-1] // 4):
            last_at_depth[depth] = output

    with ExitStack() as hooks:
        for name, module in network.named_modules():
            hooks.enter_context(module.register_forward_hook(partial(keep, name.count("."))))
        logits = network.eval()(clip.detach().requires_grad_())
    if not last_at_depth:
        return None
    features = last_at_depth[min(last_at_depth)]  # All passes through an outer layer; an inner one may be a branch.
    (gradient,) = _gradients(logits, predicted, label, [features])
    heat = _heat(features.movedim(channel_axis, 1), gradient.movedim(channel_axis, 1))[0]
    # Strided layers further on give neighbouring places very uneven gradients, which a blur evens out.
    return F.avg_pool2d(heat, 3, 1, 1).relu().numpy()


class _CloseUps(TorchFunctionMode):
    """Notes the boxes that `roi_align` cuts, as (x1, y1, x2, y2) in fractions of the frame."""

    def __init__(self) -> None:
        super().__init__()
        self.boxes: list[list[float]] = []

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") == "roi_align":
            pictures, boxes, scale = args[:3]
            self.boxes += (boxes[:, 1:] * scale / pictures.shape[-1]).tolist()
        return func(*args, **(kwargs or {}))


def _paste(canvas: Tensor, heat: Tensor, box: Sequence[float]) -> None:
    """The total stays the same, so that a close-up weighs what it adds to the score."""
    left, top, right, bottom = (round(min(max(edge, 0), 1) * _CANVAS) for edge in box)
    place = canvas[top:bottom, left:right]
    place += F.interpolate(heat[None, None], place.shape, mode="bilinear")[0, 0] * heat.numel() / place.numel()


@torch.enable_grad()
def encoder_heat(
    encoder: nn.Module, head: nn.Module, frames: np.ndarray, predicted: int, label: int
) -> np.ndarray | None:
    """A map for each of the moments along the first axis of `frames`. None if the encoder has no `Backbone`."""
    from bustle.models.backbone import Backbone

    close_ups = _CloseUps()
    calls: list[tuple[Tensor, Tensor, list[list[float]]]] = []

    def cut_graph(_: nn.Module, __: Any, output: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        """Gradients are needed only from here on, which spares a backward pass through the backbone."""
        pooled, maps = (part.detach().requires_grad_() for part in output)
        boxes, close_ups.boxes = close_ups.boxes, []
        calls.append((pooled, maps, boxes if len(boxes) == len(maps) else [[0.0, 0, 1, 1]] * len(maps)))
        return pooled, maps

    with ExitStack() as hooks, close_ups:
        for module in encoder.requires_grad_(False).modules():
            if isinstance(module, Backbone):
                hooks.enter_context(module.register_forward_hook(cut_graph))
        features = encoder(torch.from_numpy(frames))
    if not calls:
        return None
    logits = head.eval()(features[None].float().to(next(head.parameters()).device))
    gradients = _gradients(logits, predicted, label, [part for call in calls for part in call[:2]])

    canvas = torch.zeros(len(frames), _CANVAS, _CANVAS)
    for (_, maps, boxes), of_pooled, of_maps in zip(calls, gradients[::2], gradients[1::2], strict=True):
        if of_pooled.shape[1] == maps.shape[1]:
            # Exact for average pooling. A transformer's class token is taken for the mean of its patches.
            of_maps = of_maps + of_pooled[..., None, None] / maps[0, 0].numel()
        for index, (heat, box) in enumerate(zip(_heat(maps, of_maps), boxes, strict=True)):
            _paste(canvas[index % len(frames)], heat, box)
    return F.avg_pool2d(canvas, 4).relu().numpy()
