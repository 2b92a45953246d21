"""Two real processes on the CPU."""

import json
import os
import sys
from collections import Counter

import numpy as np
import psutil
import pytest
import torch
from footage import TINY, metrics_of, rows_of, scores_of
from hypothesis import given
from hypothesis import strategies as st
from processes import AWKWARD
from safetensors.torch import load_file

from bustle.data.datamodule import ClipDataModule
from bustle.data.datasets import Labelled
from bustle.data.samplers import Share
from bustle.training.strategy import SharedBatches

SIMULATED = ["data.scenes=3", "data.frames=8", "data.size=32"]  # 22 clips to train on, and 11 to test.
NETWORK = """
import os, signal, torch

class Counting(torch.nn.Module):
    def __init__(self, classes, channels, norm):
        super().__init__()
        self.conv, self.unused = torch.nn.Conv3d(channels, classes, 3), torch.nn.Parameter(torch.ones(1))
        self.norm = torch.nn.BatchNorm3d(classes) if norm else torch.nn.Identity()
        self.steps, self.original = 0, id(self)  # Copies are made to check the fused kernels.

    def forward(self, clips):
        if (rank := os.environ.get("LOCAL_RANK")) and id(self) == self.original:
            self.steps += self.training
            if self.steps == 4 and rank == "1" and os.environ.get("DIE"):
                os.kill(os.getpid(), signal.SIGKILL)
            who = f"{rank}:{torch.get_num_threads()}"
            with open("scored", "a") as scored:
                scored.writelines(f"{who} {float(clip.sum())}\\n" for clip in clips if not self.training)
        return self.norm(self.conv(clips)).relu().mean((2, 3, 4))
"""


@pytest.fixture
def words(tmp_path, monkeypatch):
    (mine := tmp_path / AWKWARD / "model").mkdir(parents=True)
    (mine / "counting.yaml").write_text("_target_: counting.Counting\nnorm: false")
    (mine.parent / "counting.py").write_text(NETWORK)
    monkeypatch.delitem(sys.modules, "counting", raising=False)
    # Unlike Adam, plain descent shows a gradient of the wrong size.
    descent = ["train.optimizer=sgd", "train.lr=0.1", "machine.precision=float32", "machine.device=cpu"]
    return ["--config-dir", mine.parent, *SIMULATED, *TINY, *descent, "model=counting", "train.batch=7"]


def assert_same_training(run, other):
    weights, others = (load_file(folder / "weights/rgb-fold0.safetensors") for folder in (run, other))
    torch.testing.assert_close(weights, others, atol=1e-5, rtol=1e-5)
    assert scores_of(run) == pytest.approx(scores_of(other), abs=1e-5)


@pytest.mark.slow
def test_ddp_in_a_multirun_equals_the_whole_batch_and_tests_11_clips_once_each(bustle, words, tmp_path, monkeypatch):
    """The processes get 4 and 3 clips of a batch, and take them in two pieces and in one."""
    out = tmp_path / AWKWARD / "out"
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    machine = ["machine.devices=2", "machine.step_batch=2", "machine.threads=2"]
    printed = bustle("train", "-m", "--out", out, *words, *machine)
    bustle("train", "--out", whole := tmp_path / "whole", *words)
    shared = out / "run"
    assert printed.count("run: accuracy") == 1
    assert json.loads((shared / "run.json").read_text())["machine"]["devices"] == 2
    assert_same_training(shared, whole)

    ids = [row["id"] for row in rows_of(shared / "predictions.csv")]
    assert len(ids) == len(set(ids)) == metrics_of(shared)["n_test"] == 11
    ranks, clips = zip(*map(str.split, (tmp_path / "scored").read_text().splitlines()), strict=True)
    assert Counter(ranks) == {"0:2": 2 * 6, "1:2": 2 * 5}, "by rank and threads"
    assert list(Counter(clips).values()) == [2] * 11, "once in each of two epochs"
    curves = [
        [float(row[name]) for row in rows_of(run / "history.csv") for name in ("loss", "bce", "accuracy")]
        for run in (shared, whole)
    ]
    assert curves[0] == pytest.approx(curves[1], abs=1e-5)


@pytest.mark.slow
def test_ddp_resumes_after_a_process_dies_and_batch_norm_sees_each_share(bustle, words, tmp_path, monkeypatch):
    words = ["train", *words, "model.norm=true", "machine.step_batch=4", "machine.compile=true"]
    family = set(psutil.Process().children(recursive=True))
    monkeypatch.setenv("DIE", "1")
    assert "One of the 2 training processes died" in bustle(*words, "--out", "shared", "machine.devices=2", code=1)
    assert set(psutil.Process().children(recursive=True)) <= family
    (tmp_path / "scored").unlink()
    bustle(*words, "--out", "shared", "machine.devices=2")  # One epoch is left, which is too short to die in.
    assert len((tmp_path / "scored").read_text().splitlines()) == 11
    bustle(*words, "--out", "pieces", "machine.compile=false")
    assert_same_training(tmp_path / "shared", tmp_path / "pieces")
    assert not {"LOCAL_RANK", "MASTER_PORT"} & set(os.environ)


@pytest.mark.slow
def test_ddp_stops_early_with_the_epoch_and_the_curves_of_one_process(bustle, words, tmp_path):
    words = ["train", *words, "data.scenes=4", "train.epochs=9", "split.val=0.25", "augment=none", "logger=csv"]
    words += ["callbacks=early_stopping", "callbacks.early_stopping.patience=2", "callbacks.early_stopping.min_delta=9"]
    for name, devices in (("alone", 1), ("shared", 2)):
        bustle(*words, "--out", name, f"machine.devices={devices}", "trainer.gradient_clip_val=0.1")
    assert_same_training(tmp_path / "shared", tmp_path / "alone")
    alone, shared = (rows_of(tmp_path / name / "logs/csv/metrics.csv")[:-1] for name in ("alone", "shared"))
    assert [row["epoch"] for row in shared] == ["1", "2", "3"]
    for name in ("train/loss", "val/loss", "val/balanced_accuracy", "test/loss", "lr"):
        assert [float(row[name]) for row in shared] == pytest.approx([float(row[name]) for row in alone], rel=1e-4)


class Numbers(Labelled):
    def _inputs(self, draws):
        return torch.zeros(len(draws))


@given(st.integers(1, 4), st.integers(8, 13), st.integers(8, 40), st.integers(4, 23))
def test_shares_make_up_each_batch_and_the_test_set_exactly(processes, batch, train, test):
    parts = {"train": Numbers(range(train)), "test": Numbers(range(test))}
    whole, *shares = (
        ClipDataModule(parts, batch=batch, step_batch=3, seed=1, workers=0, share=share)
        for share in (Share(), *(Share(rank, processes) for rank in range(processes)))
    )
    for (_, expected), *pieces in zip(*(data.train_dataloader() for data in (whole, *shares)), strict=True):
        assert torch.cat([labels for _, labels in pieces]).tolist() == expected.tolist()
        weights = [SharedBatches(data.share, data.batch).weight for data in shares]
        means = [weight * float(labels.float().mean()) for weight, (_, labels) in zip(weights, pieces, strict=True)]
        assert np.mean(means) == pytest.approx(float(expected.float().mean()))
    tested = [labels for data in shares for _, labels in data.held_out_batches("test")]
    assert torch.cat(tested).tolist() == list(range(test))
