import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from footage import save, sliding

from bustle import video
from bustle.bench import flow, loader, models
from bustle.bench.common import Setting
from bustle.runs.config import Configs


def test_flow_is_compared_with_opencv_and_with_true_flow(tmp_path, monkeypatch):
    import cv2

    from bustle.cli import main

    monkeypatch.setattr(flow, "_PAIRS", 1)
    save(tmp_path / "data/a.mp4", sliding(0, dx=1, frames=70, height=128, width=128))
    (pair := tmp_path / "data/Shift").mkdir()
    for name, frame in zip(("frame10.png", "frame11.png"), sliding(1, dx=2, frames=2), strict=True):
        cv2.imwrite(str(pair / name), frame)
    cv2.writeOpticalFlow(str(pair / "flow10.flo"), np.tile(np.float32([2, 0]), (48, 48, 1)))
    main(["bench", "flow", "--data", str(tmp_path / "data"), "--out", str(tmp_path)])
    _, mean, moving, _, truth = json.loads(next(tmp_path.glob("bench-*.json")).read_text())["rows"]
    assert mean["met"]
    assert moving["met"]
    assert float(truth["ours"].split()[0]) < 0.3


def test_every_loader_gives_clips_of_the_same_size(tmp_path):
    pytest.importorskip("decord")
    from bustle.data.ingest import Ingest
    from bustle.data.manifest import Manifest, Sample

    path = save(tmp_path / "a.mp4", sliding(0, dx=1, frames=70), fps=25)
    _, clips = Ingest(Manifest("a", [Sample("a", path, "")], [""]), [loader._FORM]).run()
    epochs = [loader._ours(clips, "rgb", normalised=True), loader._decord([path]), loader._pytorchvideo(clips)]
    assert [np.prod(shape) for epoch in epochs for shape in epoch()] == [64 * 224 * 224 * 3] * 3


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


def test_the_plain_loop_and_the_pipeline_agree_on_the_papers_model(bustle, tmp_path):
    from bustle import load
    from bustle.bench.groups import plain_loop
    from bustle.data.adapters.synthetic import SyntheticStreet
    from bustle.people.mot import MotFile
    from bustle.runs.folder import Run
    from bustle.runs.models import load_classifiers
    from bustle.tasks.group.score import GroupScorer

    words = ["data.scenes=6", "data.takes=3", "data.frames=20", "clip.size=96", "clip.crop=96", "train.lr=0.001"]
    words += ["train.batch=8", "model.dropout=0", "train.schedule=cosine"]
    bustle("train", "model=glbrf", "--out", tmp_path, *words, "machine.threads=1", "wandb.mode=disabled")
    scorer = GroupScorer(load_classifiers(Run(tmp_path), Configs().trusted_targets())[0], "cpu")
    labels = []
    for sample in SyntheticStreet(scenes=3, takes=1, frames=20).read().samples:
        boxes = iter([MotFile()(frame, sample.path) for frame in video.decode(sample.path)])
        true_boxes = SimpleNamespace(fitted=lambda shape: shape, in_image=lambda *_, boxes=boxes: next(boxes))
        labels.append(plain_loop(scorer, true_boxes, sample.path))
        assert labels[-1] == bool(load(tmp_path).predict(sample.path).events)
    assert set(labels) == {0, 1}
