import pytest
import timm
import torch
from torch import nn

from bustle.models.folding import folded


def with_statistics(network):
    torch.manual_seed(0)
    for norm in (layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)):
        for values in (norm.running_mean, norm.running_var, norm.weight.data, norm.bias.data):
            values.uniform_(0.5, 1.5)
    return network.eval()


class NormFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 3, 3), nn.BatchNorm2d(3)

    def forward(self, images):
        return self.conv(self.norm(images))


@pytest.mark.parametrize("name", ["mobilenetv2_050", "resnet18"])
def test_folding_removes_the_norms_and_keeps_the_output(name):
    network, (example, other) = with_statistics(timm.create_model(name)), torch.randn(2, 1, 3, 32, 32)
    result = folded(network, example)
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in result.modules())
    torch.testing.assert_close(result(other), network(other), rtol=1e-3, atol=1e-4)


def test_a_norm_that_does_not_follow_its_convolution_is_left():
    assert folded(network := with_statistics(NormFirst()), torch.randn(1, 3, 8, 8)) is network
