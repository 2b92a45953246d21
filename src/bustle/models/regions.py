"""A frozen network's early layers, as features of overlapping regions of a picture."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bustle.models.backbone import create
from bustle.support.errors import BustleError, require_at_least

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
STRIDE = 8  # That of AlexNet's second convolution.
_ALEXNET_ENDS, _ALEXNET_CHANNELS = (2, 5, 8, 10, 12), (64, 192, 384, 256, 256)


def _index_of(layer: int, count: int, backbone: str) -> int:
    require_at_least("model.layer", layer, 1)
    if layer > count:
        raise BustleError(f"model.layer is {layer}, but {backbone} has {count}.")
    return layer - 1


def _alexnet(pretrained: bool, end: int) -> nn.Module:
    from torchvision.models import AlexNet_Weights, alexnet

    try:
        return alexnet(weights=AlexNet_Weights.IMAGENET1K_V1 if pretrained else None).features[:end]
    except OSError as error:
        raise BustleError(
            f"Cannot get AlexNet from download.pytorch.org ({error}). "
            "Any timm model will do instead, as in model.backbone=resnet18.a1_in1k."
        ) from error


class Regions(nn.Module):
    """AlexNet up to its `layer`-th convolution, or a timm model up to that stage, pooled to a stride of at least 8.

    With no `layer`, it is AlexNet's second, or the stage whose stride is nearest to that one's.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, backbone: str, layer: int | None = None, *, pretrained: bool) -> None:
        super().__init__()
        self._only_size = None
        if backbone == "alexnet":
            stage = 1 if layer is None else _index_of(layer, len(_ALEXNET_ENDS), backbone)
            self.layers, self.channels = _alexnet(pretrained, _ALEXNET_ENDS[stage]), _ALEXNET_CHANNELS[stage]
            stride, config = STRIDE if stage else 4, dict[str, Any](_IMAGENET)
        else:
            stages: Any = create(backbone, False, features_only=True).feature_info
            if layer is None:
                stage = min(stages.out_indices, key=lambda index: abs(stages.reduction(index) - STRIDE))
            else:
                stage = _index_of(layer, len(stages), backbone)
            self.layers = network = create(backbone, pretrained, features_only=True, out_indices=[stage])
            self.channels, stride, config = stages.channels(stage), stages.reduction(stage), network.pretrained_cfg
            if config.get("fixed_input_size") and not any(getattr(m, "dynamic_img_size", 0) for m in network.modules()):
                self._only_size = config["input_size"][1:]
        self._pool = 1 if layer is None else max(STRIDE // stride, 1)
        for name in ("mean", "std"):
            self.register_buffer(name, 255 * torch.tensor(config[name])[:, None, None])
        self.requires_grad_(False).eval()

    def forward(self, pictures: Tensor) -> Tensor:
        """(N, 3, H, W) between 0 and 255 -> (N, channels, h, w)."""
        if self._only_size:
            pictures = F.interpolate(pictures, self._only_size, mode="bilinear")
        normalised = (pictures - self.mean.to(pictures.dtype)) / self.std.to(pictures.dtype)
        found = self.layers(normalised.contiguous(memory_format=torch.channels_last))
        found = found if isinstance(found, Tensor) else found[0]
        found = found.permute(0, 3, 1, 2) if getattr(self.layers, "output_fmt", "NCHW") == "NHWC" else found
        return F.avg_pool2d(found, self._pool) if self._pool > 1 else found

    def field(self) -> int:
        """The width of a region, in cells: that which holds nine tenths of the gradient of the middle one."""
        with torch.inference_mode(False), torch.enable_grad():
            noise = 255 * torch.rand(2, 3, 224, 224, generator=torch.Generator().manual_seed(0))
            features = self(probe := noise.to(self.mean.device).requires_grad_())
            features[:, :, features.shape[2] // 2, features.shape[3] // 2].square().sum().backward()
        assert probe.grad is not None
        share = probe.grad.abs().sum((0, 1, 2)).cumsum(0)
        pixels = int(((share > 0.05 * share[-1]) & (share < 0.95 * share[-1])).sum())
        return round(pixels * features.shape[3] / 224) // 2 * 2 + 1
