import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml
from footage import TINY, metrics_of, moving_dataset, rows_of, save, scores_of, sliding

AIM = [*TINY, "model=aim"]


def test_a_run_folder_with_awkward_names_and_a_broken_clip(bustle, tmp_path):
    data = moving_dataset(tmp_path / "군중, [a] ${b}", classes=("<script>", "=1+1 $x^"))
    (broken := data / "<script>/s0_0.mp4").write_bytes(b"")
    out = tmp_path / "결과, [1] ${x}"
    printed = bustle("train", "--data", data, "--out", out, *AIM, "modality=flow", "train.epochs=5", "clip.frames=9")
    assert printed.index(f"{broken}: the file is empty") < printed.index("accuracy")
    assert "Expect about" in printed
    assert rows_of(out / "skipped.csv") == [{"path": str(broken), "cause": "the file is empty"}]

    split, predictions, metrics = rows_of(out / "split.csv"), rows_of(out / "predictions.csv"), metrics_of(out)
    assert list(split[0]) == ["id", "path", "start", "end", "label", "scene", "fold", "split"]
    assert list(predictions[0])[:7] == ["id", "path", "start", "end", "fold", "label", "predicted"]
    assert [row["id"] for row in predictions] == [row["id"] for row in split if row["split"] == "test"]
    assert {row["label"] for row in predictions} == {"<script>", "'=1+1 $x^"}
    assert metrics["accuracy"] == np.mean([row["label"] == row["predicted"] for row in predictions]) > 0.8
    assert (len(split), metrics["n_skipped"], metrics["n_padded"], metrics["seen_scene_share"]) == (39, 1, 39, 0)
    assert (metrics["protocol"], metrics["synthetic"]) == ("by_scene", False)
    assert yaml.safe_load((out / "config.yaml").read_text())["train"]["epochs"] == 5
    page = (out / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_finished_runs_are_kept_and_never_overwritten(bustle, footage, tmp_path):
    out, data = tmp_path / "run", shutil.copytree(footage, tmp_path / "data")
    bustle("train", "--data", data, "--out", out, *AIM)
    first = scores_of(out)
    data, out = data.rename(tmp_path / "moved"), out.rename(tmp_path / "moved run")
    assert "Nothing to train" in bustle("train", "--data", data, "--out", out, *AIM, "machine.workers=1")
    assert "holds a run with other settings" in bustle("train", "--data", data, "--out", out, *AIM, "seed=1", code=2)

    assert "Nothing to train" not in bustle("train", "--data", data, "--out", out, *AIM, "--fresh")
    assert scores_of(out) == pytest.approx(first, abs=0.02)
    assert np.array_equal(scores_of(next((out / "earlier").iterdir())), first)

    save(data / "down/s0_0.mp4", sliding(99, dy=1))
    assert "other settings or data" in bustle("train", "--data", data, "--out", out, *AIM, code=2)


def test_someone_elses_files_are_left_alone(bustle, footage, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    assert "already holds a config.yaml" in bustle("train", "--data", footage, "--out", tmp_path, *AIM, code=2)
    assert (tmp_path / "config.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--data", "nowhere"], "nowhere: there is no such folder"),
        (["modle=aim"], "Unknown option 'modle'. Did you mean 'model'?"),
        (["model=i3"], "Unknown model 'i3'. Did you mean 'i3d'?"),
        (["train.epoch=3"], "Did you mean 'train.epochs'?"),
        (["+model.widht=3"], "Did you mean 'model.width'?"),
        (["modality=depth"], "Unknown modality 'depth'"),
        (["seed=one"], "seed: Value 'one'"),
        (["clip.crop=99"], "clip.crop must lie between"),
        (["footage/"], "give data with --data PATH"),
        (["loss=bce,focal"], "Add -m"),
        (["data=crowd11"], "found no clips laid out as crowd11"),
        (["pretrained=lost.pt"], "no such file"),
    ],
)
def test_bad_input_gives_one_message_before_any_training(bustle, footage, tmp_path, words, message):
    printed = bustle("train", "--data", footage, "--out", tmp_path / "run", *AIM, *words, code=2)
    assert message in printed.splitlines()[-1]
    assert "Traceback" not in printed
    assert not list(tmp_path.rglob("run.json"))


@pytest.mark.parametrize(
    ("file", "message"), [("notes.txt", "calm: this class is empty"), ("a.mp4", "'calm' has no usable")]
)
def test_an_empty_class(bustle, footage, tmp_path, file, message):
    data = shutil.copytree(footage, tmp_path / "data", ignore=shutil.ignore_patterns("*.csv"))
    (data / "calm").mkdir()
    (data / "calm" / file).touch()
    assert message in bustle("train", "--data", data, *AIM, code=2)


def test_only_the_paper_protocol_drops_crowd11s_short_clips(bustle, tmp_path):
    for scene in range(6):
        for label in (2, 7):
            clip = sliding(scene, dx=7 - label, frames=63 if scene == 0 else 64)
            save(tmp_path / f"crowd/{label}_{scene}_0_video.mp4", clip)
    bustle("train", "-m", "--data", tmp_path / "crowd", "--out", tmp_path / "out", *AIM, "protocol=paper,by_scene")
    assert [len(rows_of(tmp_path / f"out/protocol={name}/split.csv")) for name in ("paper", "by_scene")] == [10, 12]


@pytest.mark.slow
def test_a_filled_cache_trains_without_pyav_and_wandb(bustle, footage, tmp_path):
    words = ["--data", str(footage), *AIM, "modality=flow", "wandb.mode=offline"]
    assert "40 clips are cached" in bustle("prepare", *words)
    script = f"""
import sys
sys.modules.update(av=None, wandb=None)
import bustle.flow, bustle.losses, bustle.models.aim, bustle.models.x3d
assert not {{"hydra", "pytorch_lightning"}} & set(sys.modules)
import bustle.bench.suites.models, bustle.cli.bench
print('imported', file=sys.stderr)
from bustle.cli import main
sys.exit(main(["train", "--out", "run", *{words!r}]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert metrics_of(tmp_path / "run")["n_skipped"] == 0
    lines = done.stderr.partition("imported\n")[2].splitlines()
    own = ("No class is known to be normal", "footage: 40 samples", "Epoch ", "[1/1] run: accuracy")
    assert lines[-1].startswith(own[-1])
    assert [line for line in lines if not line.startswith(own)] == [], "no library's noise"
