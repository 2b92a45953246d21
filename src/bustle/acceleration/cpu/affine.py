"""The four passes over memory behind any layer of the form activation(x × scale + shift), as in `cuda.affine`."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange
from torch import Tensor

from bustle.acceleration.cpu.launch import boxed, serial, threaded
from bustle.acceleration.cpu.vectors import clear, if_above, load, splat, store
from bustle.acceleration.volumes import OCTET, as_rows, empty_volume

_NONE, _RELU, _SILU = range(3)
_NAMES = {"none": _NONE, "relu": _RELU, "silu": _SILU}
_SUMS, _APPLY, _GRADIENT_SUMS, _INPUT_GRADIENT = range(4)
_ROWS = 512  # In one part. Few enough to be added in float32.


class _Layout(NamedTuple):
    groups: int
    parts: int  # Of each group,
    rows: int  # and its rows.
    channels: int
    activation: int


@serial
def _sigmoid(z: Any) -> Any:
    """Within 1e-6, by e^z = (e^(z / 32))^32."""
    limit, one = splat(0.6), splat(1)
    small = z * splat(-1 / 32)
    small = if_above(small, limit, limit, if_above(splat(-0.6), small, splat(-0.6), small))
    power = one + small * (one + small * (splat(1 / 2) + small * (splat(1 / 6) + small * splat(1 / 24))))
    for _ in range(5):
        power = power * power
    return one / (one + power)


@serial
def _activated(z: Any, activation: int) -> Any:
    if activation == _RELU:
        return if_above(splat(0), z, splat(0), z)  # Keeps a NaN, so that a run that diverges is noticed.
    return z * _sigmoid(z) if activation == _SILU else z


@serial
def _before_activation(dy: Any, z: Any, activation: int) -> Any:
    if activation == _RELU:
        return if_above(z, splat(0), dy, splat(0))
    if activation == _SILU:
        gate = _sigmoid(z)
        return dy * gate * (splat(1) + z * (splat(1) - gate))
    return dy


@serial
def _pass_part(
    part: int,
    kind: int,
    out: int,
    x: int,
    dy: int,
    dy_step: int,
    scale: int,
    shift: int,
    slope: int,
    offset: int,
    layout: _Layout,
) -> None:
    group, own = divmod(part, layout.parts)
    channels, activation, start = layout.channels, layout.activation, group * layout.rows + own * _ROWS
    sums = out + part * 2 * channels
    if kind in (_SUMS, _GRADIENT_SUMS):
        clear(sums, 2 * channels)
    for row in range(start, min(start + _ROWS, (group + 1) * layout.rows)):
        for channel in range(0, channels, OCTET):
            at, term = row * channels + channel, group * channels + channel
            weight = value = load(x + at)
            if kind != _SUMS:
                z = value * load(scale + term) + load(shift + term)
                if kind == _APPLY:
                    store(out + at, _activated(z, activation))
                    continue
                weight = _before_activation(load(dy + row * dy_step + channel), z, activation)
            if kind == _INPUT_GRADIENT:
                store(out + at, weight * load(scale + term) + value * load(slope + term) + load(offset + term))
            else:
                store(sums + channel, load(sums + channel) + weight)
                store(sums + channels + channel, load(sums + channels + channel) + weight * value)


@threaded
def _pass(parts: int, arguments: Any) -> None:
    box = boxed(arguments)
    for part in prange(parts):
        _pass_part(np.int64(part), *box[0])


class Passes:
    """Over a dense channels-last `x`. Coefficients are dense (groups, C), and sums come as (groups, parts, 2, C)."""

    def __init__(self, x: Tensor, groups: int, activation: str) -> None:
        self._x, self.rows = x, x.numel() // x.shape[1] // groups
        self._layout = _Layout(groups, math.ceil(self.rows / _ROWS), self.rows, x.shape[1], _NAMES[activation])

    def _run(self, kind: int, dy: Tensor | None, *terms: Tensor) -> Tensor:
        x, layout = self._x, self._layout
        sums = kind in (_SUMS, _GRADIENT_SUMS)
        out = x.new_empty((*layout[:2], 2, layout.channels)) if sums else empty_volume(x, x.shape[2:])
        gradient = dy, layout.channels
        if dy is not None and not dy.is_contiguous(memory_format=torch.channels_last_3d):
            gradient = (rows := as_rows(dy)), rows.stride(0)
        _pass(layout.groups * layout.parts, kind, out, x, *gradient, *terms, *[0] * (4 - len(terms)), layout)
        return out

    def sums(self) -> Tensor:
        return self._run(_SUMS, None)

    def means(self) -> Tensor:
        return self.sums()[:, :, 0].sum(1) / self.rows

    def apply(self, scale: Tensor, shift: Tensor) -> Tensor:
        return self._run(_APPLY, None, scale, shift)

    def gradient_sums(self, dy: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        return self._run(_GRADIENT_SUMS, dy, scale, shift)

    def input_gradient(self, dy: Tensor, scale: Tensor, shift: Tensor, slope: Tensor, offset: Tensor) -> Tensor:
        return self._run(_INPUT_GRADIENT, dy, scale, shift, slope, offset)
