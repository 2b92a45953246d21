"""torchvision's video networks, at any depth. Parameters keep its names, so its checkpoints load."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import nn
from torchvision.models.video import S3D, MViT, SwinTransformer3d, VideoResNet
from torchvision.models.video.mvit import MSBlockConfig
from torchvision.models.video.resnet import BasicBlock, Conv2Plus1D, R2Plus1dStem

from bustle.models.layers import SlidingAverage, start_undecided
from bustle.support.errors import BustleError


def _require_stages(blocks: Sequence[int], least: int = 1) -> None:
    if not 1 <= len(blocks) <= 4 or min(blocks) < 1 or sum(blocks) < least:
        raise BustleError(f"model.blocks must count the blocks of one to four stages, {least} or more, not {blocks}.")


def r2plus1d(*, classes: int, blocks: Sequence[int] = (2, 2, 2, 2)) -> nn.Module:
    """R(2+1)D-18 (Tran et al., 2018). With fewer than four `blocks`, the last stages are left out."""
    _require_stages(blocks)
    network = VideoResNet(BasicBlock, [Conv2Plus1D] * 4, [*blocks, 1, 1, 1], R2Plus1dStem)
    for stage in range(len(blocks), 4):
        network.set_submodule(f"layer{stage + 1}", nn.Identity())
    network.fc = nn.Linear(32 << len(blocks), classes)
    start_undecided(network.fc)
    return network


def s3d(*, classes: int, layers: int = 16, dropout: float = 0.2) -> nn.Module:
    """S3D (Xie et al., 2018), up to that many of its layers, pools and inception modules."""
    if not 1 <= layers <= 16:
        raise BustleError(f"model.layers must lie between 1 and 16, not {layers}.")
    # At torchvision's momentum of 0.001, validation would see stale statistics for thousands of steps.
    network = S3D(classes, dropout, partial(nn.BatchNorm3d, eps=0.001))
    network.features, network.avgpool = network.features[:layers], SlidingAverage((2, 7, 7))
    with torch.no_grad():
        channels = network.features.eval()(torch.zeros(1, 3, 8, 32, 32)).shape[1]
    network.classifier[1] = nn.Conv3d(channels, classes, 1)
    start_undecided(network.classifier[1])
    return network.train()


def mvit(
    *,
    classes: int,
    clip_shape: tuple[int, int, int],
    width: int = 96,
    blocks: Sequence[int] = (1, 2, 11, 2),
    dropout: float = 0.5,
    drop_path: float = 0.2,
) -> nn.Module:
    """MViTv2-S (Li et al., 2022). Each stage's first block doubles the width and the heads, and halves the side."""
    _require_stages(blocks, least=2)
    frames, side, _ = clip_shape
    if frames % 2 or side % (multiple := 2 << len(blocks)):
        raise BustleError(f"model=mvit needs an even number of frames, and a clip.crop that {multiple} divides.")
    settings = []
    for stage, count in enumerate(blocks):
        for block in range(count):
            step, keys, outputs = 2 if stage and not block else 1, 8 >> stage, width << stage
            pooling = [3, 3, 3], [3, 3, 3], [1, step, step], [1, keys, keys]
            settings.append(MSBlockConfig(1 << stage, outputs // step, outputs, *pooling))
    version2 = {"residual_pool": True, "residual_with_cls_embed": False, "rel_pos_embed": True, "proj_after_attn": True}
    network = MViT(
        (side, side),
        frames,
        settings,
        **version2,
        dropout=dropout,
        stochastic_depth_prob=drop_path,
        num_classes=classes,
    )
    start_undecided(network.head[1])
    return network


def swin3d(
    *,
    classes: int,
    width: int = 96,
    blocks: Sequence[int] = (2, 2, 6, 2),
    window: Sequence[int] = (8, 7, 7),
    drop_path: float = 0.1,
) -> nn.Module:
    """Video Swin-T (Liu et al., 2022), with a head for every 32 channels."""
    _require_stages(blocks, least=2)
    if width < 32 or width % 32:
        raise BustleError(f"model.width must be a multiple of 32, not {width}.")
    heads = [width // 32 << stage for stage in range(len(blocks))]
    network = SwinTransformer3d(
        [2, 4, 4], width, list(blocks), heads, list(window), stochastic_depth_prob=drop_path, num_classes=classes
    )
    network.channel_axis = -1  # Of its feature maps, for those who draw them.
    start_undecided(network.head)
    return network
