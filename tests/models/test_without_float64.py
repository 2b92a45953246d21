"""Apple's GPUs have no float64. These tests stand a CPU in for one, and refuse what it would refuse."""

from functools import partial

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from bustle import losses
from bustle.data.transforms import ToNetworkInput
from bustle.models.aim import AIM
from bustle.models.cascade import Cascade
from bustle.models.cnn3d import CNN3D
from bustle.models.fcnn import FCNN, DrawSlopes, DrawStrokes, resnet50
from bustle.models.glbrf import DenseHead
from bustle.models.i3d import I3D
from bustle.models.resnet3d import ResNet3D
from bustle.models.views import LinearOverViews
from bustle.models.x3d import x3d

MPS = torch.device("mps")


def on_mps(value):
    return isinstance(value, torch.Tensor) and hasattr(value.untyped_storage(), "on_mps")


class LikeMps(TorchFunctionMode):
    """Marks the memory of tensors that are sent to "mps", and of all that is computed from them."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        given, name = tree_leaves((args, kwargs)), function.__name__
        there = any(map(on_mps, given))
        if there and function == torch.Tensor.device.__get__:
            return MPS
        if there and function == torch.Tensor.is_cpu.__get__:
            return False
        if name == "_parse_to":
            return function(*args, **kwargs or {})
        assert not (there and name == "numpy")
        devices = [one.type for one in given if isinstance(one, torch.device)] + ["cpu"] * (name == "cpu")
        args, kwargs = tree_map(lambda one: "cpu" if isinstance(one, torch.device) else one, (args, kwargs or {}))
        result = function(*args, **kwargs)
        if devices and name in ("to", "cpu") and there != (devices[0] == "mps"):
            result = result.clone()
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and (devices[0] == "mps" if devices else there):
                if tensor.dtype in (torch.float64, torch.complex128):
                    raise TypeError(f"{name} makes float64 on MPS")
                tensor.untyped_storage().on_mps = True
        return result


def test_the_stand_in_refuses_float64():
    with LikeMps():
        there = torch.ones(2).to(MPS) + 1
        assert there.device == MPS and there.cpu().double().sum() == 4
        for make in (there.double, lambda: torch.zeros(1, dtype=torch.float64, device=there.device)):
            with pytest.raises(TypeError):
                make()


@torch.no_grad()
def test_the_cascade_learns_and_scores_on_mps_as_on_a_cpu():
    def heat_on(device):
        torch.manual_seed(0)
        cascade = Cascade(backbone="test_resnet", hidden=4, pretrained=False)
        frames = torch.randint(256, (9, 32, 32), dtype=torch.uint8)

        class Footage:
            def count(self, most=None):
                return 4

            def chunks(self, most=None):
                yield cascade.describe(frames.to(device))

            def train(self, module, samples):
                assert module.loss(samples).isfinite()

        with LikeMps():
            cascade.to(device).learn(Footage())
            assert {one.device for one in cascade.buffers()} == {device}
            return cascade(cascade.describe(frames.to(device))).cpu()

    assert torch.equal(heat_on(MPS), heat_on(torch.device("cpu")))


def video_network(make, shape=(2, 9, 9), **options):
    return torch.nn.Sequential(ToNetworkInput("rgb"), make(classes=2, width=0.1, **options)), (2, *shape, 3)


NETWORKS = {
    **{make.__name__: partial(video_network, make) for make in (AIM, I3D, ResNet3D)},
    "x3d": partial(video_network, x3d, depth=0.1),
    "cnn3d": partial(video_network, CNN3D, (12, 12, 12), clip_shape=(12, 12, 12), form="algorithm1", time_kernel=1),
    "slopes": lambda: (
        torch.nn.Sequential(DrawSlopes(), FCNN(classes=2, clip_shape=(8, 8), pools=[4, None])),
        (2, 2, 2, 2),
    ),
    "fcnn": lambda: (torch.nn.Sequential(DrawStrokes(), FCNN(classes=2, clip_shape=(16, 16))), (2, 2, 2, 2)),
    "resnet50": lambda: (resnet50(classes=2, width=0.125, blocks=(1, 1, 1, 1)), (2, 1, 32, 32)),
    "glbrf": lambda: (DenseHead(classes=2, channels=4), (2, 4)),
    "default": lambda: (LinearOverViews(classes=2, channels=5, clip_shape=(4,)), (2, 5, 4)),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_no_network_or_loss_makes_float64_on_its_device(name):
    network, shape = NETWORKS[name]()
    with LikeMps():
        logits = network.to(MPS)(torch.randint(9, shape).to(MPS).float())
        for loss in (losses.SoftmaxLoss, losses.BinaryCrossEntropy, losses.FocalLoss, losses.SeparationLoss):
            assert loss()(logits, torch.arange(2).to(MPS)).device == MPS
