"""The training's config groups: each setting has one home, and is obeyed or refused."""

from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from bustle.support.errors import BustleError
from bustle.sweep.config import Configs
from bustle.tasks.anomaly.own_loss import fit_own_loss
from bustle.training.build import check_settings
from bustle.training.curves import Loggers
from bustle.training.optimization import make_optimizer, make_schedulers


@pytest.fixture(scope="module")
def recipe():
    configs = Configs()
    return lambda *words: configs.recipe(["model=aim", "scale=small", *words])


def test_two_spellings_of_a_choice_give_one_config(recipe):
    by_group, by_key = (
        recipe("optimizer=adam", "scheduler=constant"),
        recipe("train.optimizer=adam", "train.schedule=constant"),
    )
    assert asdict(by_group) == asdict(by_key)
    assert (by_group.train.optimizer, by_group.train.schedule, recipe().train.optimizer) == (
        "adam",
        "constant",
        "adamw",
    )
    assert recipe("augment=none") == recipe("clip.augment=false")
    assert recipe("trainer.max_epochs=3", "train.epochs=3") == recipe("train.epochs=3")


@pytest.mark.parametrize(
    ("words", "pointer"),
    [
        ("trainer.max_epochs=3", "Set train.epochs=3"),
        ("optimizer.lr=0.5", "Set train.lr=0.5"),
        ("+optimizer.betas=[0.5,0.9]", "Set train.momentum=0.5"),
        ("scheduler.warmup=0.5", "Set train.warmup=0.5"),
        ("trainer.precision=16", "machine.precision"),
        ("trainer.devices=2", "machine.devices"),
        ("optimizer=adam train.optimizer=sgd", "only one of them"),
        ("scheduler=step train.schedule=cosine", "only one of them"),
        ("train.optimizer=adma", "Did you mean 'adam'"),
        ("+trainer.gradient_clip=1", "Did you mean 'trainer.gradient_clip_val'"),
        ("trainer.gradient_clip_algorithm=value", "trainer.gradient_clip_val"),
        ("trainer.limit_train_batches=1.5", "limit_train_batches"),
        ("+optimizer.nesterov=true", "optimizer.nesterov"),
        ("+scheduler.gamma=0.1", "scheduler.gamma"),
        ("+optimizer._target_=torch.optim.Adagrad train.momentum=0.5", "neither momentum nor betas"),
        ("+optimizer._target_=torch.optim.Rprop", "train.weight_decay=0"),
        ("callbacks=early_stopping callbacks.early_stopping.monitor=test/loss", "test data"),
        ("callbacks=early_stopping +callbacks.early_stopping.patienc=1", "Did you mean"),
        ("scheduler=plateau scheduler.monitor=test/loss", "test data"),
        ("+augment._target_=a.B", "under a name"),
        ("augment=mixup augment.mixup.alpha=0", "alpha must be above 0"),
    ],
)
def test_an_option_that_cannot_be_obeyed_is_refused_with_the_one_to_use(recipe, words, pointer):
    with pytest.raises(BustleError, match=pointer):
        check_settings(recipe(*words.split()), "rgb")


def test_a_runs_identity_has_what_changes_its_result_and_nothing_else(recipe):
    usual = recipe().result_settings()
    shown = "trainer.profiler=simple", "trainer.enable_progress_bar=true", "logger=csv", "machine.threads=3"
    assert recipe(*shown, "wandb.mode=disabled").result_settings() == usual
    for words in ("trainer.gradient_clip_val=1", "augment.flip=false", "callbacks=early_stopping", "debug=profiler"):
        assert recipe(words).result_settings() != usual
    first, second = recipe("augment=[mixup,cutmix]"), recipe("augment=[cutmix,mixup]")
    assert first.augmentations == ["crop", "flip", "mixup", "cutmix"]
    assert first.result_settings() != second.result_settings()
    assert [recipe(word).debug for word in ("seed=0", "trainer.fast_dev_run=true")] == [None, "fast_dev_run"]


def test_parameter_groups_and_an_outside_optimiser_get_trains_settings(recipe):
    rules = "optimizer.groups=[{match:'*.bias',weight_decay:0},{match:'1.*',lr:0.5}]"
    own = recipe("+optimizer._target_=torch.optim.RMSprop", "train.momentum=0.7", rules)
    network = nn.Sequential(nn.Linear(1, 2), nn.Linear(2, 3))
    optimizer = make_optimizer(network, own.train, own.optimizer)
    assert (type(optimizer), own.train.optimizer) == (torch.optim.RMSprop, "torch.optim.RMSprop")
    found = [
        ([p.numel() for p in g["params"]], g["lr"], g["weight_decay"], g["momentum"]) for g in optimizer.param_groups
    ]
    assert found == [([2], 0.004, 0.05, 0.7), ([2, 3], 0.004, 0, 0.7), ([6], 0.5, 0.05, 0.7)]
    for rule, message in (({"match": "head"}, "matches no parameter"), ({"match": "*", "rate": 1}, "'rate'")):
        with pytest.raises(BustleError, match=message):
            make_optimizer(network, own.train, {"groups": [rule]})


def test_an_outside_scheduler_follows_the_warm_up_and_is_told_the_steps_that_are_left(recipe):
    own = recipe("+scheduler._target_=torch.optim.lr_scheduler.CosineAnnealingLR", "train.warmup=0.5")
    optimizer = make_optimizer(nn.Linear(1, 1), train := replace(own.train, lr=1))
    (config,) = make_schedulers(optimizer, train, own.scheduler, SimpleNamespace(estimated_stepping_batches=6))
    rates = []
    for _ in range(6):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step(), config["scheduler"].step()
    assert (config["interval"], rates) == ("step", pytest.approx([0.25, 0.5, 0.75, 1, 0.75, 0.25]))


def test_the_cascades_auto_encoder_takes_the_same_groups():
    class Line(nn.Linear):
        def loss(self, batch):
            return self(batch).mean()  # Its gradient by the bias is 1.

    words = "optimizer=sgd train.lr=1 train.momentum=0 train.epochs=2 scheduler=step scheduler.step_size=1"
    own = Configs().recipe(["model=cascade", *words.split(), "trainer.gradient_clip_val=0.5"])
    line, rows = Line(1, 1), []
    logger = SimpleNamespace(log_metrics=lambda row, step: rows.append(row), save=lambda: None)
    start = line.bias.item()
    fit_own_loss(line, torch.zeros(4, 1), own, "cpu", Loggers([logger]))
    assert line.bias.item() == pytest.approx(start - 0.5 - 0.05, abs=1e-5)
    assert [row["train/loss"] for row in rows] == pytest.approx([start, start - 0.5], abs=1e-5)
