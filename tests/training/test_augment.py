import numpy as np
import pytest
import torch
from footage import clips_of
from hypothesis import given
from hypothesis import strategies as st
from torchvision.transforms import functional as plain

from bustle.data.augment import Pipeline
from bustle.data.augmentations import RandAugment
from bustle.data.cache import flow_codec
from bustle.data.cache.flow import fill_flow
from bustle.data.datasets import CachedClips
from bustle.data.preprocessing import Preprocessing
from bustle.support.errors import BustleError

RANDAUGMENT = {"_target_": "bustle.data.augmentations.RandAugment", "prob": 1}
MIXUP, CUTMIX = ({"_target_": f"bustle.data.augmentations.{name}", "on_flow": "apply"} for name in ("MixUp", "CutMix"))


@pytest.mark.parametrize("modality", ["rgb", "flow"])
def test_the_readers_crop_and_flip_equal_the_plain_transforms(footage, modality):
    form, whole_form = Preprocessing(32, None, 4, None, 28), Preprocessing(32, None, 4, None, 32)
    sources = [clips_of(footage, [form])[0].source]
    fill_flow(sources, form)
    cropped, whole = (CachedClips(sources, [0], own, modality) for own in (form, whole_form))

    def window(clips, epoch):
        return clips[0, (0, epoch)][0].permute(3, 0, 1, 2)

    def mirrored(clip):
        return plain.hflip(clip) * (torch.tensor([-1, 1]).view(2, 1, 1, 1) if modality == "flow" else 1)

    found = set()
    for epoch in range(12):
        frames, ours = window(whole.augmented(flip=False), epoch), window(cropped, epoch)
        crops = {(top, left): plain.crop(frames, top, left, 28, 28) for top in range(5) for left in range(5)}
        (place,) = (place for place, crop in crops.items() if crop.equal(window(cropped.augmented(flip=False), epoch)))
        assert ours.equal(crops[place]) or (ours == mirrored(crops[place])).all()
        found.add((place, ours.equal(crops[place])))
        centre, only_flipped = cropped[0][0].permute(3, 0, 1, 2), window(cropped.augmented(crop=False), epoch)
        assert (only_flipped == (centre if ours.equal(crops[place]) else mirrored(centre))).all()
    assert (len(found) > 8, {kept for _, kept in found}) == (True, {True, False})


def centre_of(picture):
    ys, xs = torch.meshgrid(torch.arange(64.0), torch.arange(64.0), indexing="ij")
    return torch.stack([(picture * xs).sum(), (picture * ys).sum()]) / picture.sum()


@pytest.mark.parametrize("name", ["Rotate", "ShearX", "ShearY", "TranslateX", "TranslateY"])
@pytest.mark.parametrize("sign", [1, -1])
def test_flow_follows_a_dot_through_each_geometric_step(name, sign):
    video, flow = torch.zeros(2, 3, 64, 64), torch.zeros(1, 2, 64, 64)
    video[0, :, 28:32, 30:34] = video[1, :, 32:36, 36:40] = 1
    flow[0, :, 26:34, 28:36] = torch.tensor([6.0, 4.0]).view(2, 1, 1)
    on_rgb, on_flow = (
        next(s for s in RandAugment(modality)._augment.randaug_fn.transforms_list if s.transform_name == name)
        for modality in ("rgb", "flow")
    )
    strength = sign * (25 if name == "Rotate" else 0.2)
    before, after = (centre_of(frame[0]) for frame in on_rgb.transform_fn(video, strength, fill=(0.0,) * 3))
    x, y = before.round().int().tolist()
    assert on_flow.transform_fn(flow, strength)[0, :, y, x].tolist() == pytest.approx(
        (after - before).tolist(), abs=0.1
    )


@given(st.integers(0, 10**6))
def test_randaugment_changes_no_speed_by_more_than_a_shear_can(seed):
    """A colour step would: each of them clamps to [0, 1]. Working on the companded codes would bend the vectors."""
    codes = torch.from_numpy(flow_codec.to_codes(np.full((1, 1, 33, 33, 2), [-20, 0], np.float32)))
    clips, _ = Pipeline({"a": RANDAUGMENT | {"num_layers": 1}}, "flow", 2)((codes, None), [seed])
    speed = np.linalg.norm(flow_codec.to_pixels(clips.numpy()), axis=-1).max()
    assert 19.5 < speed < 20.3 * np.hypot(1, 0.3)


@given(st.integers(0, 10**6), st.sampled_from(["rgb", "flow"]), st.sampled_from(["m", "c", "mc", "cm"]))
def test_mixed_labels_say_how_much_of_each_class_is_in_the_clip(seed, modality, steps):
    labels, values = torch.tensor([0, 1, 2, 2, 0]), torch.tensor([0, 100, 250] if modality == "rgb" else [0, 30, -150])
    clips = (
        values[labels].view(5, 1, 1, 1, 1).expand(5, 2, 8, 8, 3).to(torch.uint8 if modality == "rgb" else torch.int16)
    )
    pipeline = Pipeline({step: {"m": MIXUP, "c": CUTMIX}[step] for step in steps}, modality, 3)
    state = torch.get_rng_state()
    mixed, soft = pipeline((clips, labels), [seed])
    true = (lambda x: x.numpy()) if modality == "rgb" else (lambda x: flow_codec.to_pixels(x.float().numpy()))
    assert true(mixed).mean((1, 2, 3, 4)) == pytest.approx(soft.numpy() @ true(values), abs=2e-3)
    assert soft.sum(1).tolist() == pytest.approx([1] * 5)
    torch.testing.assert_close(pipeline((clips, labels), [seed]), (mixed, soft), atol=0, rtol=0)
    assert torch.get_rng_state().equal(state)


def test_any_transform_of_pytorchvideo_runs_on_rgb_and_must_say_what_it_does_to_flow():
    spec = {"_target_": "pytorchvideo.transforms.Normalize", "mean": [0.5], "std": [2]}
    batch = torch.full((2, 1, 4, 4, 3), 255, dtype=torch.uint8), torch.arange(2)
    assert Pipeline({"a": spec}, "rgb", 2)(batch, [0])[0].unique().tolist() == [255 / 4]
    assert Pipeline({"a": spec | {"on_flow": "skip"}}, "flow", 2)(batch, [0]) is batch
    with pytest.raises(BustleError, match="does not say what it does to flow"):
        Pipeline({"a": spec}, "flow", 2)


def test_randaugment_differs_between_clips_and_batches_but_not_between_frames():
    clips = torch.randint(256, (1, 1, 8, 8, 3), dtype=torch.uint8).expand(4, 2, 8, 8, 3)
    first, second = (Pipeline({"a": RANDAUGMENT}, "rgb", 2)((clips, None), [0, 0, index])[0] for index in range(2))
    assert first[:, 0].equal(first[:, 1])
    assert not first[0].equal(first[1])
    assert not first.equal(second)
