"""`test.clips` and `test.crops`, against a plain loop over the views."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from footage import TINY, metrics_of, rows_of, save, scores_of, sliding
from frozen import FROZEN
from hypothesis import given
from hypothesis import strategies as st

import bustle as package
from bustle.data.cache import flow_codec, frame_codec
from bustle.data.cache.entries import open_entry
from bustle.data.preprocessing import Preprocessing
from bustle.data.view_batches import DecodedViews
from bustle.data.views import Views
from bustle.runs.folder import Run
from bustle.runs.models import StoredModel
from bustle.support.errors import BustleError
from bustle.support.pytorchvideo import pytorchvideo
from bustle.sweep.config import Configs

NETWORK = """
import torch

def linear(classes, channels, clip_shape):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(channels * torch.Size(clip_shape).numel(), classes))
"""


def every_view(frames, window, side, clips, crops):
    """Of frames (T, H, W, C): windows as mmaction2's SampleFrames places them, in pytorchvideo's uniform crops."""
    last = max(len(frames) - window, 0)
    for start in [round(number * (last / (clips - 1))) for number in range(clips)] if clips > 1 else [last // 2]:
        clip = frames[torch.arange(start, start + window) % len(frames)].permute(3, 0, 1, 2)
        for place in (0, 1, 2) if crops == 3 else (1,):
            yield pytorchvideo("transforms.functional").uniform_crop(clip, side, place).permute(1, 2, 3, 0)


def decoded(blocks, size, modality="rgb"):
    """Whole frames."""
    shape = frame_codec.shape_of(blocks[0], size) if modality == "rgb" else (size, size)
    codec, channels, kind = (frame_codec, 3, np.uint8) if modality == "rgb" else (flow_codec, 2, np.int16)
    frames = np.empty((len(blocks), *shape, channels), kind)
    for index, frame in enumerate(frames):
        codec.decode_into(frame, blocks[index], size)
    return torch.from_numpy(frames)


def noise(length, shape):
    rng = np.random.default_rng(length)
    return [frame_codec.encode(rng.integers(256, size=(*shape, 3), dtype=np.uint8)) for _ in range(length)]


@given(
    st.integers(1, 30),
    st.sampled_from([(8, 8), (8, 14), (12, 8)]),
    st.sampled_from([6, 8]),
    st.integers(1, 10),
    st.sampled_from([1, 3]),
)
def test_the_views_are_those_of_the_fields_protocol(length, shape, crop, clips, crops):
    blocks, form = noise(length, shape), Preprocessing(8, frames=4, crop=crop, aspect=None)
    own = DecodedViews.of(blocks, form, "rgb", Views(clips, crops))
    found = [view for view, count in zip(own.windows("cpu"), own.counts, strict=True) for _ in range(count)]
    expected = every_view(decoded(blocks, 8), 4, crop, clips, crops)
    assert sorted(view.tolist() for view in found) == sorted(view.tolist() for view in expected)


def test_views_by_segments_enter_each_segment_at_other_places():
    views = Views(clips=3).of(Preprocessing(8, frames=4, crop=8, segments=True), 40, (8, 8))
    assert [view.frames for view in views] == [(0, 10, 20, 30), (5, 15, 25, 35), (9, 19, 29, 39)]


def test_a_frame_is_decoded_once_for_all_views(monkeypatch):
    blocks, seen, decode = noise(12, (8, 14)), [], frame_codec.decode_into
    monkeypatch.setattr(frame_codec, "decode_into", lambda *given: seen.append(given[1]) or decode(*given))
    DecodedViews.of(blocks, Preprocessing(8, frames=6, crop=8, aspect=None), "rgb", Views(10, 3))
    assert seen == blocks


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Wide clips of six classes, some shorter than the window."""
    root = tmp_path_factory.mktemp("views")
    for number in range(24):
        frames = sliding(number, number % 3, number % 2, frames=3 + number * 5 % 17, width=72)
        save(root / f"class{number % 6}" / f"{number}.mp4", frames)
    return root


def forward_of(classifier):
    """From one cropped window to its logits."""
    spec, network = classifier.model_spec, classifier.network.eval()
    if not spec.encoder:
        return lambda view: network(spec.to_input()(view[None].contiguous()))[0]
    encoder = spec.encoder.load("cpu")
    return lambda view: network(encoder(view)[None])[0]


@torch.no_grad()
def by_a_plain_loop(run, clips, crops, config_dir=None):
    configs, streams = Configs(config_dir), []
    model = StoredModel.of(Run(run), configs.tasks(), configs.trusted_targets())
    sources = {row["id"]: row["source"] for row in rows_of(run / "sources.csv")}
    for classifier in model.task.classifiers(model.weights):
        form, modality, forward = classifier.model_spec.clip, classifier.model_spec.modality, forward_of(classifier)
        streams.append(scores := [])
        for row in rows_of(run / "predictions.csv"):
            with open_entry((form.frames_entry if modality == "rgb" else form.flow_entry)(sources[row["id"]])) as entry:
                views = every_view(decoded(entry, form.size, modality), form.frames, form.crop, clips, crops)
            scores.append(np.mean([forward(view).softmax(0).numpy() for view in views], axis=0))
    return np.mean(streams, axis=0)


@pytest.fixture
def words(data, tmp_path):
    """A network whose every pixel has a weight of its own, so that a wrong view shows."""
    (tmp_path / "mine/model").mkdir(parents=True)
    (tmp_path / "mine/model/pixels.yaml").write_text("_target_: by_pixel.linear")
    (tmp_path / "mine/by_pixel.py").write_text(NETWORK)
    own = ["model=pixels", "train.lr=0.0001", "machine.device=cpu", "protocol=paper", "split.test=0.3"]
    return ["train", "--data", data, "--config-dir", "mine", *TINY, *own]


@pytest.mark.slow
@pytest.mark.parametrize("options", ["clip.aspect=null machine.devices=2", "modality=two_stream"])
def test_a_run_and_its_evaluations_equal_a_plain_loop_and_count_each_clip_once(bustle, words, tmp_path, options):
    run, mine = tmp_path / "run", Path("mine").absolute()
    printed = bustle(*words, *options.split(), "test.clips=10", "test.crops=3", "--out", run)
    assert scores_of(run) == pytest.approx(by_a_plain_loop(run, 10, 3, mine), abs=1e-6)
    tested = sorted(row["id"] for row in rows_of(run / "split.csv") if row["split"] == "test")
    assert sorted(row["id"] for row in rows_of(run / "predictions.csv")) == tested
    assert metrics_of(run)["n_test"] == len(tested)
    assert json.loads((run / "run.json").read_text())["views"] == {"clips": 10, "crops": 3}
    for text in (printed, (run / "report.html").read_text(encoding="utf-8")):
        assert "10×3 views" in text and "top-5" in text

    for asked, clips, crops in (("", 10, 3), ("test.clips=2", 2, 3), ("test.clips=1 test.crops=1", 1, 1)):
        bustle("evaluate", run, "--config-dir", mine, *asked.split(), "--out", out := tmp_path / f"{clips}x{crops}")
        assert Run(out).views == Views(clips, crops)
        assert scores_of(out) == pytest.approx(by_a_plain_loop(run, clips, crops, mine), abs=1e-6)
    assert np.abs(scores_of(out) - scores_of(run)).max() > 1e-3


@pytest.mark.slow
def test_a_frozen_networks_views_equal_a_plain_loop_and_are_cached(bustle, data, tmp_path, monkeypatch):
    words = ["train", "--data", data, *TINY, "model=aim", "model.width=0.1", "protocol=paper", "machine.device=cpu"]
    words += ["clip.aspect=null", "clip.crop=32", "clip.mean=[0.3,0.4,0.5]"]
    bustle(*words, "--out", "start")
    words += ["freeze=true", "pretrained=start/weights/rgb-fold0.safetensors", "test.clips=4", "test.crops=3"]
    bustle(*words, "--out", run := tmp_path / "run")
    assert scores_of(run) == pytest.approx(by_a_plain_loop(run, 4, 3), abs=1e-4)
    assert np.abs(scores_of(run) - by_a_plain_loop(run, 1, 1)).max() > 1e-2
    monkeypatch.delattr(DecodedViews, "of")
    bustle("evaluate", run, "--out", "again")
    assert scores_of(tmp_path / "again") == pytest.approx(scores_of(run), abs=1e-5)


@pytest.mark.slow
def test_a_sweep_shows_top5_accuracy_and_its_cells_views(bustle, words):
    printed = bustle(*words, "-m", "test.clips=1,3", "clip.crop=32", "--out", "table")
    assert "top-5" in printed and "3×1 views" in printed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("test.crops=2", "must be 1 (the centre) or 3"),
        ("test.clips=0", "test.clips must be from 1"),
        ("test.clips=3", "from the whole clip"),
        ("model=aim clip.size=32 clip.crop=32 test.crops=3", "the crop is the whole frame"),
        ("task=group normal=class0 test.crops=3", "scores each group once"),
    ],
)
def test_views_that_cannot_be_taken_are_refused(bustle, data, options, message):
    assert message in bustle("train", "--data", data, *options.split(), code=2)


def test_a_trainer_of_ones_own_is_refused_views():
    with pytest.raises(BustleError, match=r"test\.clips would have no effect"):
        package.build("test.clips=3")


def test_a_run_of_the_first_release_has_one_view():
    assert Run(FROZEN / "1/table/seed=0").views == Views(1, 1)
