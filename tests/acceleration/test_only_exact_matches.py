"""The network that trains is the one in the file, however it was changed."""

import copy
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations

from bustle.acceleration import check
from bustle.acceleration.cuda_graphs import can_replay
from bustle.acceleration.excite import FusedExcite
from bustle.acceleration.fusion import fuse
from bustle.acceleration.rewrite import FusedNetwork
from bustle.models.aim import AIM, FrameAverage, SqueezeExcite
from bustle.models.depthwise import DepthwiseConv3d
from bustle.models.layers import ConvUnit, GlobalAverage, Head, MaxPool
from bustle.models.x3d import x3d


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def volume(channels=8):
    return torch.randn(3, channels, 4, 6, 6).contiguous(memory_format=torch.channels_last_3d)


def assert_same(fused, network, x):
    """In outputs, gradients and statistics."""
    plain, found = copy.deepcopy(network), []
    for run, owner in ((fused, network), (plain, plain)):
        owner.zero_grad()
        (y := run(x)).sin().sum().backward()
        found.append([y, *(one.grad for one in owner.parameters()), *owner.buffers()])
    torch.testing.assert_close(*found, atol=2e-3, rtol=2e-3)


class Doubled(nn.ReLU):
    def forward(self, x):
        return 2 * super().forward(x)


def depthwise(inputs=8, outputs=8, kernel=3, **options):
    return DepthwiseConv3d(inputs, outputs, kernel, **{"padding": 1, "groups": inputs, "bias": False} | options)


def put(path, layer):
    return lambda network: network.set_submodule(path, layer())


def hook(path):
    return lambda network: network.get_submodule(path).register_forward_hook(lambda layer, inputs, y: y.tanh())


def override(path):
    def edit(network):
        layer = network.get_submodule(path)
        layer.forward = type(layer.forward)(lambda self, x: type(self).forward(self, x).tanh(), layer)

    return edit


def tiny_x3d():
    return x3d(classes=2, width=0.33, depth=0.1, dropout=0)


def excite():
    return nn.Sequential(nn.Conv3d(8, 8, 1), SqueezeExcite(8))


def block():
    return tiny_x3d().blocks[1].res_blocks[0].branch2


def chain():
    layers = nn.Conv3d(8, 8, 1), nn.ReLU(), MaxPool((1, 3, 3)), nn.BatchNorm3d(8), nn.ReLU(), depthwise()
    return nn.Sequential(*layers, FrameAverage())


EDITS = {
    "another gate": (excite, put("1.gate.4", nn.Tanh)),
    "another activation in the gate": (excite, put("1.gate.2", nn.GELU)),
    "another pool in the gate": (excite, put("1.gate.0", lambda: nn.AdaptiveMaxPool3d(1))),
    "a gate without a bias": (excite, put("1.gate.3", lambda: nn.Conv3d(8, 8, 1, bias=False))),
    "a grouped gate": (excite, put("1.gate.1", lambda: nn.Conv3d(8, 8, 1, groups=2))),
    "a longer gate": (excite, lambda network: network[1].gate.append(nn.Tanh())),
    "a parametrised gate": (excite, lambda network: parametrizations.weight_norm(network[1].gate[1])),
    "X3D with GELU": (block, put("act_b", nn.GELU)),
    "X3D without an activation": (block, lambda network: setattr(network, "act_a", None)),
    "X3D with another gate": (block, put("norm_b.1.block.3", nn.Hardsigmoid)),
    "X3D with another activation in the gate": (block, put("norm_b.1.block.1", nn.SiLU)),
    "X3D with a bias": (block, put("conv_a", lambda: nn.Conv3d(8, 18, 1))),
    "X3D with a wider kernel": (block, put("conv_c", lambda: nn.Conv3d(18, 8, 3, bias=False))),
    "X3D with a stride": (block, put("conv_c", lambda: nn.Conv3d(18, 8, 1, 2, bias=False))),
    "X3D with group norm": (block, put("norm_b", lambda: nn.GroupNorm(2, 18))),
    "a subclass": (chain, put("4", Doubled)),
    "a depthwise bias": (chain, put("5", lambda: depthwise(bias=True))),
    "a layer used twice": (chain, lambda network: network.insert(3, network[0])),
    "a norm used twice": (chain, lambda network: network.insert(5, network[3])),
    "a hook on a gradient": (
        chain,
        lambda network: network[3].register_full_backward_hook(lambda layer, inputs, outputs: (-inputs[0],)),
    ),
    **{
        f"{edit.__name__} on {make.__name__} {path}": (make, edit(path))
        for edit in (hook, override)
        for make, paths in (
            (excite, ["1", "1.gate", "1.gate.1"]),
            (block, ["", "conv_b", "norm_b.1"]),
            (chain, "0123456"),
        )
        for path in paths
    },
}


@pytest.mark.parametrize("name", EDITS)
def test_a_layer_that_was_changed_trains_as_it_is(name):
    """With no comparison to fall back on."""
    make, edit = EDITS[name]
    edit(network := make())
    assert_same(FusedNetwork(network), network, volume())


def test_each_edited_forward_trains_as_it_is(monkeypatch):
    stem = tiny_x3d().blocks[0]
    network = nn.Sequential(stem, block(), excite(), chain())
    nn.init.ones_(network[1].norm_c.weight)
    classes = SqueezeExcite, GlobalAverage, FrameAverage, DepthwiseConv3d, nn.ReLU, nn.BatchNorm3d, nn.MaxPool3d
    for kind in (*classes, type(stem), type(network[1]), type(network[1].norm_b[1])):
        with monkeypatch.context() as patch:
            patch.setattr(kind, "forward", lambda self, x, forward=kind.forward: forward(self, x).tanh())
            assert_same(FusedNetwork(network), network, volume(3))


@pytest.mark.parametrize(
    "options",
    [
        {"bias": True},
        {"dilation": 2, "padding": 2},
        {"stride": 2},
        {"padding": 0},
        {"padding": "same"},
        {"padding_mode": "replicate"},
        {"outputs": 16},
        {"kernel": (3, 1, 1), "padding": (1, 0, 0), "stride": (1, 2, 2)},
    ],
    ids=str,
)
def test_a_depthwise_convolution_obeys_all_its_settings(options):
    expected = nn.Conv3d.forward(layer := depthwise(**options), x := volume())
    for run in (layer, FusedNetwork(layer), DepthwiseConv3d.sharing(layer)):
        torch.testing.assert_close(run(x), expected)


def test_the_networks_as_they_ship_are_fused_and_pass_the_comparison(capsys):
    for network in (AIM(classes=2, width=0.1, modules=[192], strides=[(1, 1, 1)]), tiny_x3d()):
        (fused := fuse(network, "cpu"))(torch.randn(2, 3, 4, 32, 32))
        assert fused.agrees and not capsys.readouterr().err
        kinds = {type(layer).__name__ for layer in fused.fused.modules()}
        own = {"FusedFrameAverage", "FusedPool"} if isinstance(network, AIM) else {"FusedDepthwise", "_PaddedPointwise"}
        assert {"FusedExcite", "FusedNorm", *own} <= kinds


class Tapped(nn.Module):
    """Uses what lies between a norm and its ReLU, which no rule can see, behind a layer that starts at zero."""

    def __init__(self):
        super().__init__()
        self.unit, self.last = ConvUnit(8, 8), nn.Conv3d(8, 8, 1)
        nn.init.zeros_(self.last.weight)

    def forward(self, x):
        return x + self.last(self.unit[1](self.unit[0](x)))


class Peeking(Tapped):
    def forward(self, x):
        return self.last(self.unit(x)) * self.unit[1].num_features


class TappedInEvaluation(Tapped):
    def forward(self, x):
        return self.last(self.unit(x)) if self.training else super().forward(x)


@pytest.mark.parametrize("make", [Tapped, Peeking, TappedInEvaluation])
def test_on_a_mismatch_it_says_so_once_and_trains_the_plain_network(make, capsys):
    fused = fuse(network := nn.Sequential(make(), Head(8, 2, dropout=0)), "cpu")
    with torch.inference_mode():
        fused.eval()(torch.zeros(2, 8, 2, 4, 4))
    nn.init.normal_(network[0].last.weight)
    assert_same(fused.train(), network, volume())
    assert capsys.readouterr().err.count("Training the plain network") == 1


def test_a_wrong_gradient_alone_is_noticed(monkeypatch):
    forward = FusedExcite.forward
    monkeypatch.setattr(FusedExcite, "forward", lambda self, x: 2 * (y := forward(self, x)) - y.detach())
    assert "gradients differ" in check.difference(excite(), volume())


class Restless(nn.Module):
    def forward(self, x):
        return F.dropout(x, 0.5, self.training) * (1 + random.random() + np.random.rand())


def test_the_comparison_leaves_no_trace_and_is_not_misled_by_dropout():
    network, x, found = nn.Sequential(ConvUnit(8, 8), Restless(), nn.Dropout(), excite()), volume().contiguous(), []
    for wrap in (FusedNetwork, lambda own: fuse(own, "cpu")):
        for seed in (torch.manual_seed, random.seed, np.random.seed):
            seed(1)
        (y := (fused := wrap(own := copy.deepcopy(network)))(x)).sum().backward()
        found.append([y, own.state_dict(), [one.grad for one in own.parameters()], torch.get_rng_state()])
    assert fused.agrees
    torch.testing.assert_close(*found, atol=0, rtol=0)


def test_a_network_with_a_hook_gets_no_cuda_graph():
    network = chain()
    assert can_replay(fuse(network, "cpu"))
    hook("3")(network)
    assert not can_replay(fuse(network, "cpu"))


def test_changes_in_the_middle_of_training_have_their_effect():
    fused = fuse(network := chain().append(nn.Dropout()), "cpu")
    fused(x := volume())
    network[7].p, network[3].training = 0, False
    assert_same(fused.train(), network, x)
    for edit in (hook("3"), put("1", nn.Tanh)):
        edit(network)
        assert_same(fused, network, x)
    assert fused.agrees
    assert not any(type(layer).__module__.startswith("bustle.acceleration") for layer in network.modules())
