"""GLBRF's classifier: MobileNetV2 on one picture of a group, then six dense layers."""

import numpy as np
from torch import Tensor, nn

from bustle.models.backbone import Backbone, create
from bustle.models.layers import start_as_keras


class MiddleFrame(nn.Module):
    """A frozen image backbone's features of a clip's middle frame."""

    def __init__(self, *, backbone: str, pretrained: bool = True) -> None:
        super().__init__()
        self.backbone = Backbone(backbone, pretrained=pretrained)

    def frames_wanted(self, length: int) -> np.ndarray:
        return np.array([length // 2])

    def forward(self, frames: Tensor) -> Tensor:
        return self.backbone(frames.permute(0, 3, 1, 2) / 255)[0][0]


class DenseHead(nn.Sequential):
    """32 and 64 units in turn, with dropout after each pair. Layers start as Keras starts them."""

    def __init__(self, *, classes: int, channels: int, dropout: float = 0.5) -> None:
        layers: list[nn.Module] = []
        for inputs in (channels, 64, 64):
            layers += [nn.Linear(inputs, 32), nn.ReLU(), nn.Linear(32, 64), nn.ReLU(), nn.Dropout(dropout)]
        super().__init__(*layers, nn.Linear(64, classes))
        start_as_keras(self)


class GLBRF(nn.Module):
    """Both parts as one network, so that training changes the backbone too (section 5.2)."""

    def __init__(self, *, classes: int, backbone: str, dropout: float = 0.5, pretrained: bool = True) -> None:
        super().__init__()
        self.backbone = create(backbone, pretrained, num_classes=0)
        features = getattr(self.backbone, "head_hidden_size", self.backbone.num_features)
        self.head = DenseHead(classes=classes, channels=features, dropout=dropout)

    def forward(self, clips: Tensor) -> Tensor:
        """(N, 3, 1, H, W) -> (N, classes)."""
        return self.head(self.backbone(clips.squeeze(2)))
