"""Each fused layer against PyTorch's own in float64, with the CPU's kernels and with the GPU's."""

import copy
import sys
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from bustle.acceleration.cpu.winograd import matrices
from bustle.acceleration.kernels import PACKAGES
from bustle.acceleration.rewrite import FusedNetwork
from bustle.models.aim import AIM, FrameAverage, SqueezeExcite
from bustle.models.cnn3d import CNN3D
from bustle.models.depthwise import DepthwiseConv3d
from bustle.models.i3d import I3D
from bustle.models.layers import MaxPool
from bustle.models.x3d import x3d
from bustle.training.hardware import place


@pytest.fixture(scope="module", autouse=True)
def however_small():
    """Or the small strided layers here would go to PyTorch, and be compared with themselves."""
    with patch.object(sys.modules["bustle.acceleration.cpu.convolution"], "FEW_WEIGHTS", 0):
        yield


@pytest.fixture(params=["cpu", "cuda"])
def kernels(request):
    return request.param


@pytest.fixture
def device(kernels, monkeypatch):
    """Without a GPU, Triton's interpreter runs its kernels. TRITON_INTERPRET would have to precede PyTorch's import."""
    torch.manual_seed(0)
    if kernels == "cpu" or torch.cuda.is_available():
        return kernels
    interpreted = cache(pytest.importorskip("triton.runtime.interpreter").InterpretedFunction)
    function = pytest.importorskip("triton.runtime.jit").JITFunction
    monkeypatch.setattr(function, "run", lambda self, *a, **k: interpreted(self.fn).run(*a, **k))
    monkeypatch.setattr(function, "__call__", lambda self, *a, **k: interpreted(self.fn)(*a, **k))
    monkeypatch.setitem(PACKAGES, "cpu", PACKAGES["cuda"])
    return "cpu"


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
    "stem, changed in place": (lambda: nn.Sequential(nn.Conv3d(3, 8, 3, bias=False), nn.ReLU(True)), (2, 3, 3, 4, 4)),
    "I3D's stem": (lambda: nn.Conv3d(3, 8, 7, 2, 3, bias=False), (1, 3, 3, 5, 8)),
    "stem of odd width": (lambda: nn.Conv3d(2, 8, (1, 3, 3), (1, 2, 2), (0, 1, 1)), (2, 2, 2, 4, 5)),
    "X3D's block": (lambda: x3d(classes=2, width=0.33, depth=0.1).blocks[1].res_blocks[0], (2, 8, 2, 3, 4)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_fused_layer_equals_the_plain_one_with_its_gradients(name, device):
    make, shape = LAYERS[name]
    network, x = make(), distinct(*shape)
    for parameter in network.parameters():
        nn.init.normal_(parameter, std=0.5)
    plain = copy.deepcopy(network).double()
    fused = FusedNetwork(place(network, device))
    assert any(type(layer).__module__.startswith("bustle.acceleration") for layer in fused.fused.modules())
    for ours, expected in zip(outcome(fused, network, x.to(device)), outcome(plain, plain, x.double()), strict=True):
        assert (ours - expected).norm() <= 1e-4 * expected.norm() + 1e-5
    if list(network.buffers()) and name != "X3D's block":
        with torch.no_grad():
            torch.testing.assert_close(fused.eval()(x.to(device)).cpu(), plain.eval()(x.double()).float())


@pytest.mark.parametrize(
    ("make", "shape"), [(AIM, (16, 64, 64)), (I3D, (16, 64, 64)), (x3d, (8, 64, 64)), (CNN3D, (70, 32, 32))]
)
def test_a_whole_fused_network_equals_the_plain_one_in_float32(make, shape, kernels, device):
    if device != kernels:
        pytest.skip("too slow in the interpreter")
    network = place(make(classes=11, **({} if make is CNN3D else {"dropout": 0})), device)
    plain, x = copy.deepcopy(network), torch.randn(4, 3, *shape, device=device)
    (ours, *our_rest), (expected, *rest) = outcome(FusedNetwork(network), network, x), outcome(plain, plain, x)
    assert (ours - expected).norm() <= 1e-3 * expected.norm()
    count = len(list(plain.parameters()))
    for part, tolerance in ((slice(count), 0.05), (slice(count, None), 1e-3)):  # Gradients, then statistics.
        ours, expected = (torch.cat([value.flatten() for value in values[part]]) for values in (our_rest, rest))
        assert (ours - expected).norm() <= tolerance * expected.norm()


def test_bias_and_relu_can_follow_the_pool(device):
    network = nn.Sequential(nn.Conv3d(8, 8, 1), nn.ReLU(), nn.MaxPool3d(2))
    nn.init.dirac_(network[0].weight)
    plain, x = copy.deepcopy(network), distinct(2, 8, 2, 5, 4)
    ours = outcome(FusedNetwork(place(network, device)), network, x.to(device))
    torch.testing.assert_close(ours, outcome(plain, plain, x), atol=1e-4, rtol=1e-4)
    assert network.state_dict().keys() == plain.state_dict().keys()


def test_a_nan_survives_so_that_divergence_is_noticed(device):
    x = distinct(2, 8, 2, 2, 2)
    x[0, 0, 0, 0, 0] = torch.nan
    fused = FusedNetwork(place(nn.Sequential(nn.MaxPool3d(2), nn.BatchNorm3d(8), nn.ReLU()), device))
    assert fused(x.to(device)).isnan().any(0).flatten().tolist() == [True] + [False] * 7


@st.composite
def convolutions(draw):
    def each(values):
        return tuple(draw(st.sampled_from(values)) for _ in range(3))

    kernel, stride, padding, extra = each([1, 2, 3, 5, 7]), each([1, 1, 2, 3]), each([0, 1, 3]), each([0, 1, 6, 13])
    dilation = tuple(rate if step == 1 else 1 for rate, step in zip(each([1, 1, 2, 4]), stride, strict=True))
    size = [max(d * (k - 1) + 1 - 2 * p, 1) + e for k, d, p, e in zip(kernel, dilation, padding, extra, strict=True)]
    inputs, outputs, clips = (draw(st.sampled_from(few)) for few in ([1, 3, 8, 13, 24], [5, 8, 24], [1, 2, 3]))
    torch.manual_seed(0)
    return nn.Conv3d(inputs, outputs, kernel, stride, padding, dilation), torch.randn(clips, inputs, *size)


@settings(max_examples=80)
@given(convolutions(), st.sampled_from([1, 2]))
def test_any_convolution_on_the_cpu_equals_pytorchs_with_its_gradients(case, threads):
    (conv, x), before = case, torch.get_num_threads()
    plain = copy.deepcopy(conv).double()
    torch.set_num_threads(threads)
    try:
        ours = outcome(FusedNetwork(conv), conv, x)
    finally:
        torch.set_num_threads(before)
    for value, expected in zip(ours, outcome(plain, plain, x.double()), strict=True):
        assert (value - expected).norm() <= 1e-4 * expected.norm() + 1e-5


@given(st.integers(1, 8), st.integers(1, 5))
def test_winograds_matrices_give_a_correlation(outputs, taps):
    b, g, a = matrices(outputs, taps)
    data, kernel = np.random.default_rng(0).normal(size=len(b)), np.arange(1.0, taps + 1)
    ours = a.numpy().T @ ((g.numpy() @ kernel) * (b.numpy() @ data))
    np.testing.assert_allclose(ours, np.correlate(data, kernel), atol=1e-4)
