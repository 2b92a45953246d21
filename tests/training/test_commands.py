"""The training's groups, from the command line."""

import re
import sys
from pathlib import Path

import pytest
import yaml
from footage import TINY, metrics_of, rows_of
from processes import contents_of

SMALL = ["data.scenes=4", "data.frames=8", "data.size=32", *TINY, "model=aim", "model.width=0.1"]


@pytest.mark.slow
def test_the_manuals_augmentation_callback_and_optimiser_each_take_effect(bustle, tmp_path, monkeypatch):
    manual = "".join(page.read_text(encoding="utf-8") for page in Path(__file__).parents[2].glob("docs/*.md"))
    for name, block in re.findall(r"(?s)```\w+\n# (mine/(?:tricks|augment|callbacks|optimizer)\S+)\n(.*?)```", manual):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(block)
    monkeypatch.delitem(sys.modules, "tricks", raising=False)

    def run(name, *words):
        printed = bustle("train", "--config-dir", "mine", "--out", name, *SMALL, "modality=flow", *words)
        assert re.search(r"Epoch 2 of 2: train/loss \d", printed)
        return metrics_of(tmp_path / name)["train_loss"]

    plain = run("plain", "callbacks=gradient_norm", "logger=csv")
    assert all(float(row["gradient_norm"]) > 0 for row in rows_of(tmp_path / "plain/logs/csv/metrics.csv")[:2])
    assert len({plain, run("reversed", "augment=reverse"), run("sign", "optimizer=sign")}) == 3
    assert yaml.safe_load((tmp_path / "sign/config.yaml").read_text())["train"]["optimizer"] == "tricks.SignDescent"


@pytest.mark.slow
def test_a_debug_run_ends_cleanly_and_neither_replaces_nor_passes_for_a_real_one(bustle, tmp_path):
    words = ["train", "--out", out := tmp_path / "out", *(word for word in SMALL if "epochs" not in word)]
    debugged = out / "debug-runs/run"
    assert "This is a debug run" in bustle(*words, "debug=one_batch")
    assert "Nothing to train" not in bustle(*words, "train.epochs=1")
    real = contents_of(out)
    assert "The profile is in" in bustle(*words, "debug=profiler")
    assert "training_step" in (debugged / "logs/lightning/fold0/fit-profile.txt").read_text()
    bustle(*words, "debug=overfit", "model.dropout=0", "train.lr=0.02")
    assert metrics_of(debugged)["train_accuracy"] == 1
    bustle(*words, "-m", "--out", table := tmp_path / "table", "trainer.fast_dev_run=true", "seed=0,1")
    assert "holds no runs" in bustle("report", table, code=2)
    after = contents_of(out)
    assert all(after[name] == content for name, content in real.items() if not name.startswith("debug-runs"))


def test_monitoring_a_missing_validation_set_is_refused_before_a_folder_is_made(bustle, tmp_path):
    assert "split.val=0.2" in bustle("train", "--out", "out", *SMALL, "callbacks=early_stopping", code=2)
    assert not (tmp_path / "out").exists()
