"""The libraries' models, `freeze=true` and sampling by segments, from the command line to an ONNX file."""

import json
import shutil

import numpy as np
import onnx
import pytest
import torch
from footage import rows_of, save, sliding
from safetensors.torch import load_file

import bustle as package
from bustle.models.hub import transformers
from bustle.models.torchvision_video import swin3d
from bustle.support.errors import BustleError
from bustle.sweep.request import cells_for
from bustle.training.optimization import make_optimizer
from bustle.training.settings import Training

MODELS = ["r2plus1d", "s3d", "mvit", "swin3d", "slowfast", "videomae", "timesformer", "xclip"]
LOSSES = ["softmax", "bce", "focal", "separation"]
QUICK = ["scale=small", "train.epochs=1", "train.batch=8", "wandb.mode=disabled"]


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Clips that are not square, some lying and some upright."""
    root = tmp_path_factory.mktemp("wide")
    for scene in range(5):
        for name, motion in {"across": (2, 0), "down": (0, 2)}.items():
            save(root / name / f"{scene}.mp4", sliding(scene, *motion, 16, *[(48, 64), (80, 48)][scene % 2]))
    return root


def require_one_answer(bustle, run, data):
    """Training's scores again from `evaluate` and from `predict`. `export` refuses a file that differs."""
    bustle("evaluate", run, "--data", data, "--out", "again")
    first = rows_of(run / "predictions.csv")[0]
    again = {row["id"]: row for row in rows_of(run.parent / "again/predictions.csv")}[first["id"]]
    assert float(again["score_down"]) == pytest.approx(float(first["score_down"]), abs=1e-4)
    found = package.load(run).predict(data / first["id"])
    assert found.scores["down"] == pytest.approx(float(first["score_down"]), abs=1e-4)
    bustle("export", run, "--out", "model.onnx")
    return {one.key: json.loads(one.value) for one in onnx.load("model.onnx").metadata_props}["preprocessing"]


@pytest.mark.slow
@pytest.mark.parametrize(("model", "loss"), list(zip(MODELS, LOSSES * 2, strict=True)))
def test_a_small_model_trains_predicts_and_exports(bustle, wide, tmp_path, model, loss):
    bustle("train", "--data", wide, f"model={model}", f"loss={loss}", *QUICK, "--out", run := tmp_path / "run")
    require_one_answer(bustle, run, wide)


@pytest.mark.slow
def test_a_frozen_run_needs_only_its_own_folder(bustle, wide, tmp_path, monkeypatch):
    library, folder = transformers(), tmp_path / "published"
    sizes = {"hidden_size": 24, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    source = library.TimesformerForVideoClassification(library.TimesformerConfig(image_size=32, num_frames=4, **sizes))
    source.save_pretrained(folder)
    library.VideoMAEImageProcessor(size={"shortest_edge": 36}, crop_size=32).save_pretrained(folder)
    words = ["model=transformers", "model.name=published", "freeze=true", "wandb.mode=disabled"]
    bustle("train", "--data", wide, *words, "hydra.job.chdir=true", "--out", run := tmp_path / "run")
    stored = load_file(run / "weights/encoder.safetensors")
    assert torch.equal(
        stored["network.model.timesformer.embeddings.cls_token"], source.timesformer.embeddings.cls_token
    )
    assert {"network.linear.weight", "network.linear.bias"} <= load_file(run / "weights/rgb-fold0.safetensors").keys()

    shutil.rmtree(folder)
    monkeypatch.setenv("BUSTLE_CACHE", str(tmp_path / "another cache"))
    about = require_one_answer(bustle, run, wide)
    assert (about["resize_shorter_side_to"], about["frame_indices"]) == (36, [2, 6, 10, 14])


@pytest.mark.slow
def test_a_frozen_3d_network_gives_the_features_of_the_run_that_it_starts_from(bustle, wide):
    words = ["train", "--data", wide, "model=i3d", "clip.segments=true", *QUICK]
    bustle(*words, "--out", "first")
    bustle(*words, "freeze=true", "pretrained=first/weights/rgb-fold0.safetensors", "--out", "frozen")
    first, frozen = (package.load(run).scorer for run in ("first", "frozen"))
    assert first.window == frozen.window == 2  # The clips' length, not that of eight frames.
    frames = torch.from_numpy(sliding(0, 2))
    expected = first.features({"rgb": frames[None, :, 4:44, 4:44]})
    np.testing.assert_allclose(frozen.encoder(frames).detach(), expected, atol=1e-4)
    assert "random weights" in bustle(*words, "freeze=true", "--out", "random")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model=swin3d freeze=true scale=paper", "would freeze random weights"),
        ("task=anomaly freeze=true", "freeze would have no effect"),
        ("head=linear", "not on a model that has an encoder"),
        ("model=mvit modality=flow", "only modality=rgb"),
        ("model=transformers", "needs model.name"),
        ("model=aim clip.std=[1,2]", "clip.std must be"),
        ("model=aim train.layer_decay=0", "train.layer_decay must be"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(words, message):
    with pytest.raises(BustleError, match=message):
        cells_for(words.split())


def test_the_makers_frozen_network_is_the_same_at_every_scale():
    words = ["model=swin3d", "pretrained=kinetics", "freeze=true", "train.lr=0.5"]
    small, paper = (cells_for([*words, f"scale={scale}"])[0].recipe for scale in ("small", "paper"))
    assert small == paper
    assert (small.encoder["network"]["width"], small.train.lr, small.train.layer_decay) == (96, 0.5, 1)


def test_each_block_learns_more_slowly_than_the_next():
    (tuned,), (scratch,) = (cells_for(["model=swin3d", *more]) for more in (["pretrained=kinetics"], []))
    assert (tuned.recipe.train.layer_decay, scratch.recipe.train.layer_decay) == (0.75, 1)
    network, rules = swin3d(classes=2, width=32, blocks=[2]), [{"match": "*.bias", "weight_decay": 0}]
    optimizer = make_optimizer(network, Training(lr=1, weight_decay=0.1, layer_decay=0.5), {"groups": rules})
    group_of = {parameter: group for group in optimizer.param_groups for parameter in group["params"]}
    rates = {"head": 1, "norm": 1, "features.0.1": 0.5, "features.0.0": 0.25, "patch_embed": 0.125}
    for name, parameter in network.named_parameters():
        (rate,) = (rate for start, rate in rates.items() if name.startswith(start))
        assert (group_of[parameter]["lr"], group_of[parameter]["weight_decay"]) == (rate, 0.1 * (name[-5:] != ".bias"))
    assert optimizer.param_groups[0]["lr"] == 1
