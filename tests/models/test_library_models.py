"""Each library's network, built from its config and loaded from its maker's format, against the library's own."""

import numpy as np
import pytest
import torch
from torch import nn
from torchvision.models import get_model, get_model_weights

from bustle.data.transforms import ToNetworkInput
from bustle.models.hub import published, transformers
from bustle.models.transformers_video import VideoClassifier
from bustle.support.errors import BustleError
from bustle.support.pytorchvideo import pytorchvideo
from bustle.sweep.config import Configs
from bustle.training.building import build
from bustle.training.encoder import FrozenEncoder
from bustle.training.pretrained import load_pretrained

CONFIGS = Configs()
TORCHVISION = {"r2plus1d": "r2plus1d_18", "s3d": "s3d", "mvit": "mvit_v2_s", "swin3d": "swin3d_t"}
TINY = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
SQUARE = TINY | {"image_size": 32, "num_frames": 4, "intermediate_size": 32}
PREDICTOR = {"pred_hidden_size": 24, "pred_num_attention_heads": 2, "pred_num_hidden_layers": 1}
KINDS = {  # Each with its settings, and its processor's.
    "videomae": (SQUARE, "VideoMAEImageProcessor"),
    "timesformer": (SQUARE, "VideoMAEImageProcessor"),
    "vivit": (SQUARE, "VivitImageProcessor"),
    "vjepa2": (TINY | PREDICTOR | {"crop_size": 32, "frames_per_clip": 4}, "VJEPA2VideoProcessor"),
}


def unsettled(network):
    """With no constant tensor, which would load right even if it did not load at all."""
    torch.manual_seed(0)
    for tensor in network.state_dict().values():
        if tensor.is_floating_point() and tensor.min() == tensor.max():
            tensor += 0.1 * torch.rand_like(tensor)
    return network.eval()


def last_layer(network):
    return [layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv3d)][-1]


def loaded(recipe, path, source, classes, shape=None):
    """The recipe's network from that file. Its classifier starts afresh, so it is given the source's."""
    network = build(recipe.model, classes=classes, clip_shape=shape or recipe.clip.shape)
    load_pretrained(network, path)
    last_layer(network).load_state_dict(last_layer(source).state_dict())
    return network.eval()


@pytest.mark.parametrize(("name", "theirs"), TORCHVISION.items())
def test_the_address_and_the_preprocessing_are_torchvisions(name, theirs):
    recipe, weights = CONFIGS.recipe([f"model={name}"]), get_model_weights(theirs).KINETICS400_V1
    assert recipe.kinetics["url"] == weights.url and weights.url.endswith(f"-{recipe.kinetics['sha256']}.pth")
    form, transform = recipe.clip, weights.transforms()
    assert form.frame_shape((360, 640)) == pytest.approx([*transform.resize_size, 256 * 640 / 360][:2], abs=1)
    colours = torch.tensor([10, 130, 250], dtype=torch.uint8)
    expected = transform(colours.view(1, 3, 1, 1).expand(1, 3, 8, 8).contiguous())
    found = ToNetworkInput("rgb", form.mean_and_std)(colours.expand(1, 1, form.crop, form.crop, 3))[0]
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape"),
    [("r2plus1d", (8, 32, 32)), ("s3d", (24, 224, 224)), ("mvit", (16, 224, 224)), ("swin3d", (4, 64, 64))],
)
@torch.no_grad()
def test_a_torchvision_checkpoint_gives_torchvisions_logits(tmp_path, name, shape):
    torch.save((source := unsettled(get_model(TORCHVISION[name]))).state_dict(), path := tmp_path / "weights.pth")
    network, clip = loaded(CONFIGS.recipe([f"model={name}"]), path, source, 400), torch.randn(1, 3, *shape)
    torch.testing.assert_close(network(clip), source(clip), atol=1e-4, rtol=1e-4)


@pytest.mark.slow
@torch.no_grad()
def test_a_pytorchvideo_checkpoint_gives_pytorchvideos_logits(tmp_path):
    hub, recipe = pytorchvideo("models.hub.slowfast"), CONFIGS.recipe(["model=slowfast"])
    assert recipe.kinetics["url"] == hub.checkpoint_paths["slowfast_r50"]
    source = unsettled(hub.slowfast_r50())
    torch.save({"model_state": source.state_dict()}, path := tmp_path / "weights.pyth")
    clip = torch.randn(1, 3, *recipe.clip.shape)
    pathways = pytorchvideo("transforms.functional").uniform_temporal_subsample_repeated(clip, (4, 1), temporal_dim=2)
    torch.testing.assert_close(loaded(recipe, path, source, 400)(clip), source(pathways), atol=1e-4, rtol=1e-4)


def saved(kind, folder, **options):
    library, (settings, processor) = transformers(), KINDS[kind]
    config = library.AutoConfig.for_model(kind, **settings, num_labels=5)
    (source := unsettled(library.AutoModelForVideoClassification.from_config(config))).save_pretrained(
        folder, **options
    )
    processor = getattr(library, processor)(size={"shortest_edge": 36}, crop_size={"height": 32, "width": 32})
    processor.save_pretrained(folder)
    return source, processor


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@torch.no_grad()
def test_a_classifier_by_name_gives_transformers_logits(tmp_path, kind):
    source, processor = saved(kind, tmp_path, **{"max_shard_size": "100KB"} if kind == "vivit" else {})
    recipe = CONFIGS.recipe(["model=transformers", f"model.name='{tmp_path}'", "freeze=true", "head=linear"])
    assert (recipe.clip.size, recipe.clip.aspect, recipe.clip.shape) == (36, None, (4, 32, 32))
    frames = np.random.default_rng(0).integers(256, size=(4, 36, 36, 3), dtype=np.uint8)
    (pixels,) = processor(list(frames), return_tensors="pt").values()
    features = FrozenEncoder.of(recipe).load("cpu")(torch.from_numpy(frames))
    torch.testing.assert_close(source.classifier(features), source(pixels).logits, atol=1e-4, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["videomae", "timesformer"])
@torch.no_grad()
def test_a_shipped_config_takes_its_own_kind_of_weights_only(tmp_path, kind):
    source, _ = saved(kind, tmp_path)
    sizes = [f"model.{key}={value}" for key, value in (TINY | {"intermediate_size": 32}).items()]
    path, clip = tmp_path / "model.safetensors", torch.randn(2, 3, 4, 32, 32)
    network = loaded(CONFIGS.recipe([f"model={kind}", *sizes]), path, source, 5, (4, 32, 32))
    torch.testing.assert_close(network(clip), source(clip.transpose(1, 2)).logits)
    for change in ("model.num_attention_heads=3", "model.intermediate_size=16", "model.num_hidden_layers=1"):
        with pytest.raises(BustleError, match="does not fit this model"):
            loaded(CONFIGS.recipe([f"model={kind}", *sizes, change]), path, source, 5, (4, 32, 32))


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["attn_implementation", "_attn_implementation", "auto_map", "hiden_size"])
def test_a_stored_config_cannot_name_code_for_the_library_to_fetch(setting):
    with pytest.raises(BustleError, match=f"model.{setting}"):
        VideoClassifier(classes=2, clip_shape=(4, 32, 32), config={"model_type": "videomae", setting: "some/kernel"})


@pytest.mark.slow
@torch.no_grad()
def test_the_real_xclip_gives_the_librarys_video_embedding():
    recipe = CONFIGS.recipe(["model=xclip", "pretrained=kinetics", "head=linear"])
    form, name = recipe.clip, "microsoft/xclip-base-patch32"
    theirs = published(name)
    assert (form.size, form.aspect, form.crop, form.frames) == tuple(
        map(theirs.get, ("size", "aspect", "crop", "frames"))
    )
    frames = np.random.default_rng(0).integers(256, size=(8, 7, 7, 3), dtype=np.uint8).repeat(32, 1).repeat(32, 2)
    pixels = transformers().VideoMAEImageProcessor.from_pretrained(name)(list(frames), return_tensors="pt").pixel_values
    expected = transformers().XCLIPModel.from_pretrained(name).get_video_features(pixels).pooler_output
    found = FrozenEncoder.of(recipe).load("cpu")(torch.from_numpy(frames))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)
