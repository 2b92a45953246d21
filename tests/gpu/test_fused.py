"""Each fused layer against PyTorch's own in float64: on the GPU if there is one, and else in Triton's interpreter."""

import copy
from functools import cache

import pytest
import torch
from torch import nn

pytest.importorskip("triton")

from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import JITFunction

from bustle.models.aim import AIM, FrameAverage, SqueezeExcite
from bustle.models.cnn3d import CNN3D
from bustle.models.depthwise import DepthwiseConv3d
from bustle.models.fused.rewrite import fused_twin
from bustle.models.i3d import I3D
from bustle.models.layers import MaxPool
from bustle.models.x3d import x3d
from bustle.tasks.machine import place

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
interpreted = cache(InterpretedFunction)


@pytest.fixture(autouse=True)
def interpreter(monkeypatch):
    """TRITON_INTERPRET would have to be set before PyTorch imports Triton."""
    torch.manual_seed(0)
    if DEVICE == "cpu":
        monkeypatch.setattr(JITFunction, "run", lambda self, *a, **k: interpreted(self.fn).run(*a, **k))
        monkeypatch.setattr(JITFunction, "__call__", lambda self, *a, **k: interpreted(self.fn)(*a, **k))


def outcome(network, owner, x):
    """The output, every gradient and the statistics. The gradient arrives as a slice, as it does from `cat`."""
    x = x.clone().requires_grad_(x.shape[1] >= 8)
    y = network(x)
    weights = torch.randn(len(y), *y.shape[2:], y.shape[1] + 8, generator=torch.Generator().manual_seed(1))
    y.backward(weights.to(y).movedim(-1, 1)[:, 8:])
    values = [y, x.grad, *(parameter.grad for parameter in owner.parameters()), *owner.buffers()]
    return [value.detach().double().cpu() for value in values if value is not None]


def distinct(*shape):
    """Values that bfloat16 holds exactly, and that differ within a channel, so that no maximum is tied."""
    ranks = torch.rand(shape).flatten(2).argsort(2).view(shape)
    return (ranks - ranks.max() // 2) / 32


def depthwise(channels, kernel, stride=1):
    padding = tuple(size // 2 for size in kernel)
    return DepthwiseConv3d(channels, channels, kernel, (1, stride, stride), padding, groups=channels, bias=False)


LAYERS = {
    "norm and ReLU": (lambda: nn.Sequential(nn.BatchNorm3d(72), nn.ReLU()), (2, 72, 3, 7, 7)),
    "norm of odd channels": (lambda: nn.BatchNorm3d(5), (2, 5, 2, 3, 3)),
    "excitation": (lambda: SqueezeExcite(16), (2, 16, 2, 3, 3)),
    "frame average": (FrameAverage, (2, 8, 3, 2, 3)),
    "overlapping pool": (lambda: MaxPool((3, 3, 3)), (2, 8, 2, 3, 4)),
    "strided pool": (lambda: MaxPool((3, 3, 3), (1, 2, 2)), (2, 8, 2, 4, 5)),
    "pool that rounds up": (lambda: nn.MaxPool3d(2, ceil_mode=True), (1, 8, 2, 3, 4)),
    "depthwise in time": (lambda: depthwise(8, (5, 1, 1)), (2, 8, 6, 2, 3)),
    "I3D's stem": (lambda: nn.Conv3d(3, 8, 7, 2, 3, bias=False), (1, 3, 3, 5, 8)),
    "stem of odd width": (lambda: nn.Conv3d(2, 8, (1, 3, 3), (1, 2, 2), (0, 1, 1)), (2, 2, 2, 4, 5)),
    "X3D's block": (lambda: x3d(classes=2, width=0.33, depth=0.1).blocks[1].res_blocks[0], (2, 8, 2, 3, 4)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_fused_layer_equals_the_plain_one_with_its_gradients(name):
    make, shape = LAYERS[name]
    network, x = make(), distinct(*shape)
    for parameter in network.parameters():
        nn.init.normal_(parameter, std=0.5)
    plain = copy.deepcopy(network).double()
    twin = fused_twin(place(network, DEVICE))
    assert any(type(layer).__module__.startswith("bustle.models.fused") for layer in twin.modules())
    for ours, expected in zip(outcome(twin, network, x.to(DEVICE)), outcome(plain, plain, x.double()), strict=True):
        assert (ours - expected).norm() <= 1e-4 * expected.norm() + 1e-5
    if list(network.buffers()) and name != "X3D's block":
        with torch.no_grad():
            torch.testing.assert_close(twin.eval()(x.to(DEVICE)).cpu(), plain.eval()(x.double()).float())


@pytest.mark.skipif(DEVICE == "cpu", reason="too slow in the interpreter")
@pytest.mark.parametrize(
    ("make", "shape"), [(AIM, (16, 64, 64)), (I3D, (16, 64, 64)), (x3d, (8, 64, 64)), (CNN3D, (70, 32, 32))]
)
def test_a_whole_fused_network_equals_the_plain_one_in_float32(make, shape):
    network = place(make(classes=11, **({} if make is CNN3D else {"dropout": 0})), DEVICE)
    plain, x = copy.deepcopy(network), torch.randn(4, 3, *shape, device=DEVICE)
    (ours, *our_rest), (expected, *rest) = outcome(fused_twin(network), network, x), outcome(plain, plain, x)
    assert (ours - expected).norm() <= 1e-3 * expected.norm()
    count = len(list(plain.parameters()))
    for part, tolerance in ((slice(count), 0.05), (slice(count, None), 1e-3)):  # Gradients, then statistics.
        ours, expected = (torch.cat([value.flatten() for value in values[part]]) for values in (our_rest, rest))
        assert (ours - expected).norm() <= tolerance * expected.norm()


def test_bias_and_relu_can_follow_the_pool():
    network = nn.Sequential(nn.Conv3d(8, 8, 1), nn.ReLU(), nn.MaxPool3d(2))
    nn.init.dirac_(network[0].weight)
    plain, x = copy.deepcopy(network), distinct(2, 8, 2, 5, 4)
    ours = outcome(fused_twin(place(network, DEVICE)), network, x.to(DEVICE))
    torch.testing.assert_close(ours, outcome(plain, plain, x), atol=1e-4, rtol=1e-4)
    assert network.state_dict().keys() == plain.state_dict().keys()


def test_a_nan_survives_so_that_divergence_is_noticed():
    x = distinct(2, 8, 2, 2, 2)
    x[0, 0, 0, 0, 0] = torch.nan
    twin = fused_twin(place(nn.Sequential(nn.MaxPool3d(2), nn.BatchNorm3d(8), nn.ReLU()), DEVICE))
    assert twin(x.to(DEVICE)).isnan().any(0).flatten().tolist() == [True] + [False] * 7
