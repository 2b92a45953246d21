"""3D ResNet-18 (Hara et al., 2018), laid out as torchvision's `r3d_18` but at any width."""

from torch import Tensor, nn

from bustle.models.layers import ConvUnit, Head, MaxPool, scaled


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, step: int) -> None:
        super().__init__()
        stride = (step, step, step)
        self.path = nn.Sequential(
            ConvUnit(inputs, outputs, (3, 3, 3), stride), ConvUnit(outputs, outputs, (3, 3, 3), relu=False)
        )
        self.shortcut = ConvUnit(inputs, outputs, stride=stride, relu=False) if step > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.path(x) + self.shortcut(x)).relu()


class ResNet3D(nn.Sequential):
    """With `pooled_stem` it starts as Hara's own does: a 7×7×7 convolution, then max pooling."""

    def __init__(
        self, *, classes: int, channels: int = 3, width: float = 1.0, blocks: int = 2, pooled_stem: bool = False
    ) -> None:
        inputs = scaled(64, width)
        layers: list[nn.Module] = [ConvUnit(channels, inputs, (7 if pooled_stem else 3, 7, 7), (1, 2, 2))]
        layers += [MaxPool((3, 3, 3), (2, 2, 2))] * pooled_stem
        for stage in range(4):
            for block in range(blocks):
                outputs = scaled(64 << stage, width)
                layers.append(Residual(inputs, outputs, 2 if stage and not block else 1))
                inputs = outputs
        super().__init__(*layers, Head(inputs, classes, dropout=0))
