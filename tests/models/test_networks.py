import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils.flop_counter import FlopCounterMode
from torchvision.models.video import r3d_18

from bustle.models.aim import AIM, AtrousBlock
from bustle.models.by_groups import ByGroups
from bustle.models.cnn3d import CNN3D
from bustle.models.depthwise import DepthwiseConv3d
from bustle.models.glbrf import GLBRF
from bustle.models.i3d import I3D
from bustle.models.resnet3d import ResNet3D
from bustle.models.x3d import x3d
from bustle.support.errors import BustleError
from bustle.support.pytorchvideo import pytorchvideo


def count(network):
    return sum(parameter.numel() for parameter in network.parameters())


@pytest.mark.parametrize("make", [AIM, I3D, x3d, ResNet3D])
@pytest.mark.parametrize(("channels", "shape", "width"), [(3, (1, 9, 9), 0.1), (2, (7, 33, 50), 0.3)])
def test_any_clip_size_and_width_trains_every_parameter(make, channels, shape, width):
    network = make(classes=5, channels=channels, width=width)
    logits = network(torch.randn(2, channels, *shape))
    assert logits.shape == (2, 5)
    assert not torch.allclose(logits.sum(1), torch.ones(2))
    logits.square().sum().backward()
    assert all(parameter.grad is not None for parameter in network.parameters())


def test_i3d_is_the_inflated_googlenet():
    assert count(I3D(classes=11)) == pytest.approx(12.3e6, rel=0.005)


def test_x3d_equals_pytorchvideos_x3d_m():
    ours, theirs = x3d(classes=400, dropout=0), pytorchvideo("models.hub").x3d_m(head_activation=None, dropout_rate=0)
    ours.load_state_dict(theirs.state_dict())
    theirs.blocks[-1].pool.pool = nn.AdaptiveAvgPool3d(1)
    clips = torch.randn(2, 3, 4, 64, 64)
    torch.testing.assert_close(ours(clips), theirs(clips), atol=2e-3, rtol=1e-3)


@given(st.integers(1, 5), st.integers(1, 9), st.sampled_from([((3, 3, 3), 1), ((3, 3, 3), 2), ((5, 1, 1), 1)]))
def test_fast_depthwise_equals_the_plain_one_with_its_gradients(length, side, kind):
    kernel, stride = kind
    plain = nn.Conv3d(6, 6, kernel, (1, stride, stride), tuple(size // 2 for size in kernel), groups=6, bias=False)
    clips = torch.randn(2, 6, length, side, side + 1, requires_grad=True)
    results = []
    for conv in (plain, DepthwiseConv3d.sharing(plain)):
        out = conv(clips)
        results.append((out, *torch.autograd.grad(out.square().sum(), (clips, plain.weight))))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_the_atrous_block_sees_its_whole_frame_and_no_other():
    torch.manual_seed(0)
    clip = torch.randn(1, 16, 3, 21, 21, requires_grad=True)
    AtrousBlock(16, (2, 4)).eval()(clip)[0, :, 1, 10, 10].sum().backward()
    seen = clip.grad[0].abs().sum(0)
    assert seen[0].max() == seen[2].max() == 0
    assert min(seen[1, 10, 12], seen[1, 10, 14]) > 10 * seen[1, 10, 11] > 0


@pytest.mark.parametrize(("form", "values"), [("prose", 1_116_875), ("algorithm1", 1_804_299)])
def test_the_3dcnn_has_the_papers_size_as_keras_counts_it(form, values):
    network = CNN3D(classes=11, form=form)
    statistics = sum(2 * layer.num_features for layer in network if isinstance(layer, nn.BatchNorm3d))
    assert count(network) + statistics == values
    assert network.eval()(torch.zeros(1, 3, 70, 32, 32)).shape == (1, 11)


def test_the_3dcnn_says_when_a_clip_is_too_short():
    with pytest.raises(BustleError, match="69×32×32 are too small"):
        CNN3D(classes=11, clip_shape=(69, 32, 32))


def test_the_3d_resnet_equals_torchvisions():
    ours, theirs = ResNet3D(classes=400).eval(), r3d_18().eval()
    for mine, other in zip(ours.state_dict().values(), theirs.state_dict().values(), strict=True):
        mine.copy_(other.reshape(mine.shape))
    clips = torch.randn(1, 3, 4, 32, 32)
    torch.testing.assert_close(ours(clips), theirs(clips), atol=1e-4, rtol=1e-3)


def test_a_clips_label_is_that_of_its_surest_acting_group():
    nobody = [torch.nan] * 3
    bags = torch.tensor([[[0, 2, 1], [0, 1, 3.0]], [[4, 5, 0], nobody], [nobody, nobody], [[3, 1, 2], [9, 9.5, 0]]])
    assert ByGroups(nn.Identity(), normal=1)(bags).argmax(1).tolist() == [2, 1, 1, 0]


def test_glbrfs_table_5_costs_what_its_paper_says():
    """The paper counts a multiplication and an addition as one."""
    with torch.device("meta"):
        cases = [
            (GLBRF(classes=2, backbone="mobilenetv2_100", pretrained=False), (3, 1, 224, 224), 0.3),
            (ResNet3D(classes=2, pooled_stem=True), (3, 10, 112, 112), 5.1),
        ]
        for network, shape, published in cases:
            with FlopCounterMode(display=False) as counter:
                network.eval()(torch.empty(1, *shape))
            assert counter.get_total_flops() / 2e9 == pytest.approx(published, rel=0.15)
