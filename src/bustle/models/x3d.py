"""X3D-M (Feichtenhofer, 2020), as pytorchvideo builds it, made to give logits for any clip shape."""

from torch import nn

from bustle.models.depthwise import DepthwiseConv3d
from bustle.models.layers import GlobalAverage, scaled, start_undecided
from bustle.support.pytorchvideo import pytorchvideo


def x3d(*, classes: int, channels: int = 3, width: float = 1.0, depth: float = 1.0, dropout: float = 0.5) -> nn.Module:
    """Width and depth 1 are X3D-M. Parameters keep pytorchvideo's names, so its checkpoints load."""
    network = pytorchvideo("models.x3d").create_x3d(
        input_channel=channels,
        model_num_class=classes,
        dropout_rate=dropout,
        width_factor=2.0 * width,
        depth_factor=2.2 * depth,
        head_dim_out=scaled(2048, width),
        inner_act=nn.SiLU,
        head_activation=None,
    )
    network.blocks[-1].pool.pool = GlobalAverage()
    start_undecided(network.blocks[-1].proj)
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Conv3d) and module.groups > 1:
            network.set_submodule(name, DepthwiseConv3d.sharing(module))
    return network
