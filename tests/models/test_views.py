import numpy as np
import pytest
import torch
from footage import sliding
from hypothesis import given
from hypothesis import strategies as st

from bustle.models import motion
from bustle.models.backbone import Backbone
from bustle.models.views import ClipViews, LinearOverViews
from bustle.support.errors import BustleError


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_convnext", "swinv2_cr_tiny_224", "test_mambaout"])
def test_each_family_of_backbone_gives_a_square_map(name):
    with torch.no_grad():
        pooled, features = Backbone(name, pretrained=False).eval()(torch.rand(2, 3, 96, 96))
    assert pooled.ndim == 2
    assert features.shape[1] > features.shape[2] == features.shape[3] > 1


def test_a_mistyped_backbone_is_corrected():
    with pytest.raises(BustleError, match="Did you mean 'resnet18'"):
        Backbone("resnte18", pretrained=False)


def test_motion_views_tell_clips_apart_that_share_their_middle_frame():
    views = ClipViews(backbone="test_resnet", snippets=1, pretrained=False).eval()
    still = sliding(0, frames=5, height=64, width=64)
    shaking = still.copy()
    shaking[1::2, 20:40, 20:40] = np.roll(still[0], 3, 1)[20:40, 20:40]
    with torch.no_grad():
        calm, busy = (views(torch.from_numpy(clip[None])) for clip in (still, shaking))
    assert torch.equal(calm[0], busy[0])
    assert calm.isfinite().all()
    assert all(not torch.allclose(calm[view], busy[view]) for view in range(1, 5))


def test_a_camera_pan_is_not_motion():
    assert not motion.without_camera(torch.ones(1, 4, 2, 20, 20) * 3).any()


@given(st.integers(0, 55), st.integers(0, 55))
def test_the_close_up_holds_the_action_and_stays_in_the_frame(x, y):
    energy = torch.full((1, 64, 64), 1e-6)
    energy[0, y : y + 8, x : x + 8] = 1
    _, left, top, right, bottom = motion.busiest_squares(energy)[0].tolist()
    assert 0 <= left <= x <= x + 7 <= right <= 64
    assert 0 <= top <= y <= y + 7 <= bottom <= 64
    assert right - left < 20


def test_views_weigh_the_same_whatever_their_width_and_scale():
    features = torch.randn(50, 2, 30) * torch.tensor([1, 100])[:, None] + 5
    features[:, 1, 4:] = 0
    head = LinearOverViews(classes=2, channels=2, clip_shape=(30,))
    head.adapt(features)
    assert ((features - head.mean) * head.scale).var(0).sum(1).tolist() == pytest.approx([1, 1])
