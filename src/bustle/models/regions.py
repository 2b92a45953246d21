"""A frozen network's early layers, as features of overlapping regions of a picture."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bustle.models.backbone import create
from bustle.support.errors import BustleError

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
STRIDE = 8  # That of AlexNet's second convolution.


def _alexnet(pretrained: bool) -> nn.Module:
    from torchvision.models import AlexNet_Weights, alexnet

    try:
        return alexnet(weights=AlexNet_Weights.IMAGENET1K_V1 if pretrained else None).features[:5]
    except OSError as error:
        raise BustleError(
            f"Cannot get AlexNet from download.pytorch.org ({error}). "
            "Any timm model will do instead, as in model.backbone=resnet18.a1_in1k."
        ) from error


class Regions(nn.Module):
    """AlexNet up to its second convolution, or the layer of a timm model whose stride is nearest to that one's."""

    mean: Tensor
    std: Tensor

    def __init__(self, backbone: str, *, pretrained: bool) -> None:
        super().__init__()
        self._only_size = None
        if backbone == "alexnet":
            self.layers, self.channels, config = _alexnet(pretrained), 192, dict[str, Any](_IMAGENET)
        else:
            stages: Any = create(backbone, False, features_only=True).feature_info
            stage = min(stages.out_indices, key=lambda index: abs(stages.reduction(index) - STRIDE))
            self.layers = network = create(backbone, pretrained, features_only=True, out_indices=[stage])
            self.channels, config = stages.channels(stage), network.pretrained_cfg
            if config.get("fixed_input_size") and not any(getattr(m, "dynamic_img_size", 0) for m in network.modules()):
                self._only_size = config["input_size"][1:]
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
        return found.permute(0, 3, 1, 2) if getattr(self.layers, "output_fmt", "NCHW") == "NHWC" else found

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
