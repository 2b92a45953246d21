"""Unbalanced classes: their weights, their sampling, and the choice of the best epoch."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from footage import TINY, metrics_of, rows_of, save, scores_of, sliding
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sklearn.utils.class_weight import compute_class_weight
from torch import nn
from torch.nn import functional as F

from bustle import losses
from bustle.data.samplers import BalancedDraws
from bustle.training.balance import class_weights, weighted
from bustle.training.metrics import TwoClassAUC
from bustle.training.module import ClipClassifier

COUNTS = st.lists(st.integers(1, 30), min_size=2, max_size=6)
LINEAR = """
import torch

def linear(classes):
    layers = torch.nn.AdaptiveAvgPool3d((2, 4, 4)), torch.nn.Flatten(), torch.nn.Linear(96, classes)
    return torch.nn.Sequential(*layers)
"""


class Hinge(nn.Module):
    def forward(self, logits, labels):
        return F.multi_margin_loss(logits, labels)


def gradient(loss_of, logits):
    return torch.autograd.grad(loss_of(logits := logits.clone().requires_grad_()), logits)[0]


@given(COUNTS)
def test_the_weights_are_scikit_learns(counts):
    labels = np.repeat(classes := np.arange(len(counts)), counts)
    expected = compute_class_weight("balanced", classes=classes, y=labels)
    assert class_weights(torch.from_numpy(labels), len(counts)).numpy() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("loss", "share"),
    [
        (losses.SeparationLoss(), 1),
        *((loss, share) for loss in (losses.SoftmaxLoss(0.1), losses.FocalLoss(), Hinge()) for share in (1, 0.3)),
    ],
)
def test_the_gradient_is_that_of_each_clips_loss_times_its_weight(loss, share):
    torch.manual_seed(0)
    logits, weights, (a, b) = torch.randn(9, 4), torch.tensor([0.4, 1, 2, 7]), torch.randint(4, (2, 9))
    labels = a if share == 1 else share * F.one_hot(a, 4) + (1 - share) * F.one_hot(b, 4)

    def clip_by_clip(own):
        terms = [(i, part, y[i]) for i in range(9) for part, y in ((share, a), (1 - share, b))]
        return sum(part * weights[y] * loss(own[i, None], y[None]) for i, part, y in terms) / 9

    found = gradient(lambda own: losses.mean_loss(loss, *weighted(own, labels, weights)), logits)
    torch.testing.assert_close(found, gradient(clip_by_clip, logits))


@given(COUNTS, st.integers(0, 99), st.integers(0, 99))
def test_an_epoch_is_shared_equally_by_the_classes_and_by_the_clips_of_each(counts, seed, epoch):
    labels = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(counts)), counts))
    draws = list(BalancedDraws(labels.tolist(), seed, epoch))
    times = np.bincount([index for index, _ in draws], minlength=len(labels))
    assert times.sum() == len(labels) and np.ptp(np.bincount(labels, times)) <= 1
    assert all(np.ptp(times[labels == label]) <= 1 for label in range(len(counts)))
    assert len(set(draws)) == len(draws), "a repeat is augmented in its own way"
    odd = range(1, len(labels), 2)
    assert list(BalancedDraws(labels.tolist(), seed, epoch, odd)) == draws[1::2], "processes share one order"


def test_each_epoch_takes_other_clips_of_the_common_class():
    draws, seen = BalancedDraws([0] * 20 + [1], seed=0), Counter()
    for epoch in range(12):
        draws.set_epoch(epoch)
        seen.update(index for index, _ in draws)
    assert len(seen) == 21


def test_the_auc_of_the_curves_is_scikit_learns_even_for_confident_logits():
    torch.manual_seed(0)
    metric, labels = TwoClassAUC(), torch.randint(2, (60,))
    logits = 30 * (torch.randn(60, 2) + F.one_hot(labels))
    for batch in zip(logits.split(7), labels.split(7), strict=True):
        metric.update(*batch)
    assert float(metric.compute()) == pytest.approx(roc_auc_score(labels, logits[:, 1] - logits[:, 0]))


@pytest.fixture
def words(footage, tmp_path):
    """Twenty clips of one class and five of the other, for a network without batch norm or dropout."""
    data = shutil.copytree(footage, tmp_path / "data", ignore=shutil.ignore_patterns("scenes.csv"))
    for file in sorted(data.glob("down/*.mp4"))[5:]:
        file.unlink()
    (tmp_path / "mine/model").mkdir(parents=True)
    (tmp_path / "mine/model/linear.yaml").write_text("_target_: one_layer.linear")
    (tmp_path / "mine/one_layer.py").write_text(LINEAR)
    descent = ["train.optimizer=sgd", "train.lr=0.01", "machine.precision=float32", "machine.device=cpu"]
    return ["train", "--data", data, "--config-dir", "mine", *TINY, *descent, "model=linear", "protocol=paper"]


@pytest.mark.slow
@pytest.mark.parametrize("balance", ["weights", "sampling"])
def test_balancing_gives_one_result_whole_in_pieces_under_ddp_and_resumed(
    bustle, words, tmp_path, monkeypatch, balance
):
    bustle(*words, "train.batch=7", "--out", "plain")
    words, step = [*words, "train.batch=7", f"train.balance={balance}"], ClipClassifier.training_step
    bustle(*words, "--out", "whole")
    bustle(*words, "--out", "shared", "machine.devices=2", "machine.step_batch=2")
    with monkeypatch.context() as patch:
        patch.setattr(ClipClassifier, "training_step", lambda s, *rest: 1 / 0 if s.current_epoch else step(s, *rest))
        bustle(*words, "--out", "resumed", code=1)
    bustle(*words, "--out", "resumed")
    plain, whole, shared, resumed = (scores_of(tmp_path / name) for name in ("plain", "whole", "shared", "resumed"))
    assert np.array_equal(resumed, whole) and shared == pytest.approx(whole, abs=1e-5)
    assert whole[:, 1].mean() > plain[:, 1].mean(), "the rare class gains"


@pytest.mark.slow
def test_a_constant_answer_does_not_win_the_best_epoch(bustle, words, tmp_path, monkeypatch):
    """The first epoch finds the rare class at the price of two mistakes. The second always answers the common one."""

    def validation_step(module, batch, _):
        answers = batch[1] * (module.current_epoch == 0)
        answers[:2] = int(module.current_epoch == 0)
        module.log("val/loss", 0.0)
        module.val_metrics.update_all(F.one_hot(answers, 2).float(), batch[1])

    monkeypatch.setattr(ClipClassifier, "validation_step", validation_step)
    plain = ["callbacks=best_epoch", "callbacks.best_epoch.monitor=val/accuracy", "callbacks.best_epoch.mode=max"]
    for out, more, epoch, balanced_accuracy in (("leading", [], 1, 0.75), ("plain", plain, 2, 0.5)):
        bustle(*words, "split.val=0.2", *more, "--out", out)
        assert json.loads((tmp_path / out / "run.json").read_text())["kept_epochs"] == [epoch]
        assert metrics_of(tmp_path / out)["val_balanced_accuracy"] == balanced_accuracy


@pytest.mark.slow
def test_a_classifier_of_frames_keeps_the_epoch_with_the_best_auc(bustle, tmp_path):
    for day in range(5):
        parts = [sliding(day, dx, frames=count) for dx, count in ((0, 16), (2, 4), (0, 4))]
        save(tmp_path / f"{day}.mp4", np.concatenate(parts))
    (tmp_path / "a.csv").write_text("path,start,end\n" + "".join(f"{day}.mp4,2,2.5\n" for day in range(5)))
    words = [
        "model=fcnn",
        "scale=small",
        "train.epochs=3",
        "train.balance=weights",
        "logger=csv",
        "wandb.mode=disabled",
    ]
    bustle("train", "--data", "a.csv", *words, "--out", run := tmp_path / "run")
    aucs = {int(row["epoch"]): float(row["val/auc"]) for row in rows_of(run / "logs/csv/metrics.csv") if row["val/auc"]}
    assert json.loads((run / "run.json").read_text())["kept_epochs"] == [max(reversed(aucs), key=aucs.get)]
