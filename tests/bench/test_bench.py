import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from footage import save, sliding

from bustle import video
from bustle.bench.common import Setting
from bustle.bench.peers import loaders as other_loaders
from bustle.bench.suites import caching, flow, loader, models, predict
from bustle.cli import main
from bustle.data.cache.entries import open_entry
from bustle.data.preprocessing import Preprocessing
from bustle.flow import lucas_kanade
from bustle.sweep.config import Configs


def test_flow_is_compared_with_opencv_and_with_true_flow(tmp_path, monkeypatch):
    import cv2

    monkeypatch.setattr(flow, "_PAIRS", {(64, 64): 1})
    save(tmp_path / "data/a.mp4", sliding(0, dx=1, frames=24, height=64, width=64))
    (pair := tmp_path / "data/Shift").mkdir()
    for name, frame in zip(("frame10.png", "frame11.png"), sliding(1, dx=2, frames=2), strict=True):
        cv2.imwrite(str(pair / name), frame)
    cv2.writeOpticalFlow(str(pair / "flow10.flo"), np.tile(np.float32([2, 0]), (48, 48, 1)))
    main(["bench", "flow", "--data", str(tmp_path / "data"), "--out", str(tmp_path)])
    _, mean, moving, _, _, truth = json.loads(next(tmp_path.glob("bench-*.json")).read_text())["rows"]
    assert mean["met"]
    assert moving["met"]
    assert float(truth["ours"].split()[0]) < 0.3


def test_every_loader_gives_batches_of_the_same_size(tmp_path, monkeypatch):
    pytest.importorskip("decord")
    from bustle.data.cache.flow import fill_flow
    from bustle.data.cache.ingest import Ingest
    from bustle.data.manifest import Manifest, Sample

    for module in (loader, other_loaders):
        monkeypatch.setattr(module, "FORM", form := Preprocessing(size=32, frames=8, crop=24))
    path = save(tmp_path / "a.mp4", sliding(0, dx=1, frames=10), fps=25)
    _, (clip,) = Ingest(Manifest("a", [Sample("a", path, "")], [""]), [form]).run()
    fill_flow([clip.source], form)
    jpegs = other_loaders.flow_as_jpegs(clip.source, tmp_path / "jpegs")
    assert (
        loader._ours([clip], "rgb")()
        == other_loaders.epoch(other_loaders.decord_clip, [path], 1)()
        == [(1, 3, 8, 24, 24)]
    )
    assert (
        loader._ours([clip], "flow")()
        == other_loaders.epoch(other_loaders.jpeg_flow_clip, [jpegs], 1)()
        == [(1, 2, 8, 24, 24)]
    )


def test_both_sides_of_the_caching_benchmark_store_every_frame_and_pair(tmp_path, monkeypatch):
    monkeypatch.setattr(caching, "FORM", Preprocessing(size=32, crop=32))
    path = save(tmp_path / "a.mp4", sliding(0, dx=1, frames=20))
    caching._by_bustle([path], tmp_path)
    caching._by_opencv(path, tmp_path)
    for stage, names, count in (("frames", "rgb*.jpg", caching._FRAMES), ("flow", "v*.jpg", caching._FRAMES - 1)):
        with open_entry(next(tmp_path.glob(f"*/{stage}/*/*"))) as entry:
            assert len(entry) == len(list(tmp_path.glob(names))) == count


@pytest.mark.slow
@pytest.mark.parametrize("task", ["clip", "anomaly"])
def test_predict_gives_the_plain_loops_scores(task, tmp_path, monkeypatch):
    def in_this_process(*words):
        assert main(["predict", *map(str, words)]) == 0
        return 1.0, [0, 0]

    for name, value in {
        "_TASKS": {task: predict._TASKS[task]},
        "_SHAPE": (96, 128),
        "_PIECES": 6,
        "_REPEATS": 2,
    }.items():
        monkeypatch.setattr(predict, name, value)
    monkeypatch.setattr(predict, "_command", in_this_process)
    # OpenCV's own can crash on frames this small (opencv_contrib issue 4195). Its scores are not compared.
    monkeypatch.setattr("cv2.optflow.calcOpticalFlowSparseToDense", lambda *pair: lucas_kanade(np.stack(pair))[0])
    clips = [save(tmp_path / f"{seed}.mp4", sliding(seed, dx=seed % 3, frames=50), fps=25) for seed in range(6)]
    *_, agreement, _ = predict.run(Setting(clips, Configs(), ["clip.size=64", "clip.crop=64"]))
    assert agreement.met


@pytest.mark.parametrize("model", ["aim", "i3d", "x3d"])
def test_the_model_check_passes_at_full_width(model, monkeypatch):
    """On a GPU, this runs there."""
    configs = Configs()
    recipe = configs.recipe
    monkeypatch.setattr(configs, "recipe", lambda words: recipe([*words, "clip.frames=8", "clip.crop=64"]))
    assert models._measure(Setting([], configs), model, "flow").met


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_the_gpu_benchmark_says_when_there_is_no_gpu(bustle):
    assert "needs a CUDA GPU" in bustle("bench", "gpu", code=2)


@pytest.mark.slow
def test_the_plain_loop_and_the_pipeline_agree_on_the_papers_model(bustle, tmp_path):
    from bustle import load
    from bustle.bench.suites.groups import plain_loop
    from bustle.data.adapters.synthetic import SyntheticStreet
    from bustle.people.mot import MotFile
    from bustle.tasks.group.task import GroupTask
    from bustle.training.weights import Weights

    words = ["data.scenes=6", "data.takes=3", "data.frames=20", "clip.size=96", "clip.crop=96", "train.lr=0.001"]
    words += ["train.batch=8", "model.dropout=0", "train.schedule=cosine"]
    bustle("train", "model=glbrf", "--out", tmp_path, *words, "machine.threads=1", "wandb.mode=disabled")
    scorer = GroupTask("group").scorer(Weights(tmp_path, Configs().trusted_targets()), "cpu")
    labels = []
    for sample in SyntheticStreet(scenes=3, takes=1, frames=20).read().samples:
        boxes = iter([MotFile()(frame, sample.path) for frame in video.decode(sample.path)])
        true_boxes = SimpleNamespace(fitted=lambda shape: shape, in_image=lambda *_, boxes=boxes: next(boxes))
        labels.append(plain_loop(scorer, true_boxes, sample.path))
        assert labels[-1] == bool(load(tmp_path).predict(sample.path).events)
    assert set(labels) == {0, 1}
