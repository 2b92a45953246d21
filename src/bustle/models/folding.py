"""Folding a frozen network's batch norms into its convolutions, which spares a pass over each feature map."""

import copy
import itertools

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval


@torch.no_grad()
def folded(network: nn.Module, example: Tensor) -> nn.Module:
    """A copy of `network`, which is in evaluation mode; or itself, if the copy's output would differ."""
    result = copy.deepcopy(network)
    for parent in list(result.modules()):
        for (first, conv), (second, norm) in itertools.pairwise(list(parent.named_children())):
            if (
                isinstance(conv, nn.Conv2d)
                and isinstance(norm, nn.BatchNorm2d)
                and norm.track_running_stats
                and conv.out_channels == norm.num_features
            ):
                setattr(parent, first, fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, getattr(norm, "act", nn.Identity()))  # timm's norms hold their activation.
    # That a norm is declared after a convolution does not prove that it alone takes its output.
    expected = network(example)
    return result if (result(example) - expected).abs().max() <= 1e-4 * expected.abs().max() else network
