"""The 3DCNN of Vrskova et al. (2022), in the two forms that the paper gives.

Nothing is padded, so both need clips of at least a certain size. Layers start as Keras starts them.
"""

import torch
from torch import Tensor, nn

from bustle.models.layers import Triple, scaled, start_as_keras
from bustle.support.errors import BustleError, unknown


class DenseAtEachPosition(nn.Linear):
    """Keras's `Dense` on a volume: it mixes channels only."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, -1))


def _conv(inputs: int, outputs: int, kernel: int | Triple) -> list[nn.Module]:
    return [nn.Conv3d(inputs, outputs, kernel), nn.ReLU(inplace=True)]


def _pool(channels: int, size: int) -> list[nn.Module]:
    return [*([nn.MaxPool3d(size)] if size > 1 else []), nn.BatchNorm3d(channels, eps=1e-3)]


def _body(form: str, channels: int, width: float, time_kernel: int) -> list[nn.Module]:
    c64, c128, c256, c512 = (scaled(count, width) for count in (64, 128, 256, 512))
    first = [*_conv(channels, c64, 3), *_pool(c64, 2)]
    last = [*_pool(c128, 2), *_conv(c128, c256, (time_kernel, 1, 1)), *_conv(c256, c512, 1), *_pool(c512, 1)]
    if form == "prose":
        return [*first, *_conv(c64, c64, 3), *_pool(c64, 2), *_conv(c64, c128, 3), *_conv(c128, c128, 3), *last]
    if form == "algorithm1":
        return [*first, *_conv(c64, c128, 3), *last, DenseAtEachPosition(c512, c256), nn.ReLU()]
    raise unknown("model.form", form, ["prose", "algorithm1"])


class CNN3D(nn.Sequential):
    """`clip_shape` is (T, H, W): the last layer sees every position, so its size depends on the clip's."""

    def __init__(
        self,
        *,
        classes: int,
        channels: int = 3,
        clip_shape: Triple = (70, 32, 32),
        form: str = "prose",
        width: float = 1.0,
        time_kernel: int = 6,
    ) -> None:
        with torch.device("meta"):
            dry_run = nn.Sequential(*_body(form, channels, width, time_kernel)).eval()
            try:
                features = dry_run(torch.empty(1, channels, *clip_shape)).numel()
            except RuntimeError as error:
                raise BustleError(
                    f"Clips of {'×'.join(map(str, clip_shape))} are too small for the 3DCNN's unpadded layers. "
                    "Raise clip.frames or clip.crop, or lower model.time_kernel."
                ) from error
        super().__init__(*_body(form, channels, width, time_kernel), nn.Flatten(), nn.Linear(features, classes))
        start_as_keras(self)
