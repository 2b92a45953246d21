"""Any timm image backbone behind one interface."""

from typing import Any

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from torch import Tensor, nn
from torch.nn import functional as F

from bustle.models.folding import folded
from bustle.support.errors import BustleError, unknown


def create(name: str, pretrained: bool, **options: Any) -> Any:
    if not timm.is_model(name):
        raise unknown("timm backbone", name, timm.list_models())
    try:
        if pretrained and (repository := getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)):
            # Given no file, timm asks the hub for news on every load.
            file = try_to_load_from_cache(repository, "model.safetensors")
            options |= {"pretrained_cfg_overlay": {"file": file, "custom_load": False}} if isinstance(file, str) else {}
        try:
            return timm.create_model(name, pretrained, **options, dynamic_img_size=True, dynamic_img_pad=True)
        except TypeError:  # Only transformers take those options.
            return timm.create_model(name, pretrained, **options)
    except Exception as error:  # The hub's client has many kinds of its own.
        raise BustleError(
            f"Cannot get the backbone {name} from huggingface.co/timm: {str(error).strip().splitlines()[0]}"
        ) from error


class Backbone(nn.Module):
    def __init__(self, name: str, *, pretrained: bool) -> None:
        super().__init__()
        self.network = create(name, pretrained, num_classes=0)
        config: Any = self.network.pretrained_cfg
        fixed = config.get("fixed_input_size") and not getattr(self.network, "dynamic_img_size", False)
        self._only_size = config["input_size"][1:] if fixed else None
        self._mean, self._std = (torch.tensor(config[key])[:, None, None] for key in ("mean", "std"))

    def fold(self) -> None:
        """For a backbone that is on the CPU, in evaluation mode, and will not be trained or saved."""
        example = torch.randn(1, 3, *self._only_size or (128, 128), generator=torch.Generator().manual_seed(0))
        self.network = folded(self.network, example).to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """RGB (N, 3, S, S) between 0 and 1 -> the pooled features (N, D), and their map (N, C, h, w)."""
        if self._only_size:
            images = F.interpolate(images, self._only_size, mode="bilinear", antialias=True)
        device = next(self.parameters()).device
        normalised = ((images - self._mean) / self._std).to(device, memory_format=torch.channels_last)
        features = self.network.forward_features(normalised)
        pooled = self.network.forward_head(features, pre_logits=True)
        if features.ndim == 3:
            side = int(features.shape[1] ** 0.5)  # Class and register tokens come first, and are few.
            features = features[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
        elif getattr(self.network, "output_fmt", "NCHW") == "NHWC":
            features = features.permute(0, 3, 1, 2)
        return pooled.cpu(), features.cpu()
