"""The module and the datamodule under a Trainer of the user's, and the config groups under ours."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from footage import clips_of
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from pytorch_lightning.loggers import Logger
from sklearn.metrics import balanced_accuracy_score
from torch import nn

import bustle
from bustle.data.preprocessing import Preprocessing
from bustle.support.errors import BustleError
from bustle.training.build import build
from bustle.training.curves import Loggers
from bustle.training.fit import fit
from bustle.training.metrics import BalancedAccuracy
from bustle.training.model_spec import ModelSpec
from bustle.training.settings import MachineSettings, Training, TrainingSettings

FORM, LOSS = Preprocessing(32, None, 4, None, 28), {"_target_": "bustle.losses.SoftmaxLoss"}
MODEL_SPEC = ModelSpec(["across", "down"], "rgb", FORM, {"_target_": f"{__name__}.tiny"}, LOSS)
PLAIN = replace(MODEL_SPEC, model=MODEL_SPEC.model | {"plain": True})
SETTINGS = TrainingSettings(train=Training(epochs=4, batch=8), machine=MachineSettings("cpu", threads=1))
EARLY_STOPPING = {"_target_": "pytorch_lightning.callbacks.EarlyStopping", "monitor": "val/loss"}
MIXUP = {"_target_": "bustle.data.augmentations.MixUp"}


def tiny(*, classes, plain=False):
    middle = [] if plain else [nn.BatchNorm1d(16), nn.Dropout(0.2)]
    return nn.Sequential(nn.AdaptiveAvgPool3d(2), nn.Flatten(), nn.Linear(24, 16), *middle, nn.Linear(16, classes))


@pytest.fixture(scope="module")
def parts(footage):
    clips, found = clips_of(footage, [FORM]), {}
    for part, scenes in {"train": "012345", "val": "67", "test": "89"}.items():
        own = [clip for clip in clips if clip.sample.scene[-1] in scenes]
        found[part] = MODEL_SPEC.dataset(own, [int(clip.sample.label == "down") for clip in own])
    return found


def without_val(parts):
    return {name: part for name, part in parts.items() if name != "val"}


def stock(**arguments):
    quiet = dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False)
    return Trainer(accelerator="cpu", **quiet | arguments)


class Spy(Callback):
    def __init__(self):
        self.names, self.batches, self.rates, self.norms = set(), [], [], []

    def on_train_batch_start(self, trainer, module, batch, index):
        self.batches.append(batch)

    def on_before_optimizer_step(self, trainer, module, optimizer):
        self.rates.append(optimizer.param_groups[0]["lr"])

    def on_train_batch_end(self, trainer, module, *_):
        self.norms.append(float(nn.utils.get_total_norm([one.grad for one in module.parameters()])))

    def on_train_epoch_end(self, trainer, module):
        self.names |= set(trainer.callback_metrics)


def test_fit_test_validate_and_predict_with_early_stopping_checkpoints_and_clipping(parts):
    module, data = build(MODEL_SPEC, parts, SETTINGS)
    stopping, best, spy = EarlyStopping("val/loss", 9, 2), ModelCheckpoint(monitor="val/accuracy", mode="max"), Spy()
    (trainer := stock(max_epochs=9, gradient_clip_val=0.01, callbacks=[stopping, best, spy])).fit(module, data)
    assert (trainer.current_epoch, max(spy.norms)) == (3, pytest.approx(0.01, rel=1e-3))
    assert {"train/loss", "train/accuracy", "val/loss", "val/accuracy", "val/balanced_accuracy", "lr"} <= spy.names
    assert not [name for name in spy.names if "test" in name]

    scores, (tested,) = torch.cat(trainer.predict(module, data)), trainer.test(module, data, verbose=False)
    labels = parts["test"].labels
    assert tested["test/accuracy"] == pytest.approx(float((scores.argmax(1) == labels).float().mean()))
    assert tested["test/loss"] == pytest.approx(float(nn.functional.nll_loss(scores.log(), labels)), rel=1e-5)
    (validated,) = trainer.validate(module, data, ckpt_path=best.best_model_path, verbose=False)
    assert validated["val/accuracy"] == pytest.approx(float(best.best_model_score))


def test_a_stock_trainer_gives_the_model_that_bustle_trains(parts, tmp_path):
    module, data = build(MODEL_SPEC, parts, SETTINGS)
    stock(max_epochs=4).fit(module, data)
    fitted = fit(MODEL_SPEC, parts, SETTINGS, work=tmp_path / "work")
    torch.testing.assert_close(module.network.state_dict(), fitted.classifier.network.state_dict(), atol=0, rtol=0)
    (kept,) = (row for row in fitted.history if (row["epoch"], row["part"]) == (fitted.epoch, "val"))
    assert fitted.validation == {name: kept[name] for name in ("loss", "accuracy")} | {
        "balanced_accuracy": pytest.approx(kept["accuracy"])  # The classes are of one size.
    }


@pytest.mark.parametrize("validating", [True, False])
@pytest.mark.parametrize(
    ("arguments", "steps"),
    [
        ({"fast_dev_run": True}, 1),
        ({"max_steps": 5}, 5),
        ({"max_epochs": 2, "accumulate_grad_batches": 2}, 4),
        ({"max_epochs": 3, "limit_train_batches": 2, "limit_val_batches": 1}, 6),
    ],
)
def test_the_schedule_spans_the_steps_of_any_trainer(parts, arguments, steps, validating):
    module, data = build(MODEL_SPEC, parts if validating else without_val(parts), SETTINGS)
    stock(callbacks=[spy := Spy()], **arguments).fit(module, data)
    assert spy.rates == pytest.approx(0.05 * (1 + np.cos(np.pi * (np.arange(steps) + 0.5) / steps)))


def test_overfitting_repeats_one_batch_of_both_classes(parts):
    stock(max_epochs=3, overfit_batches=1, callbacks=[spy := Spy()]).fit(*build(MODEL_SPEC, parts, SETTINGS))
    torch.testing.assert_close(spy.batches, spy.batches[:1] * 3)
    assert set(spy.batches[0][1].tolist()) == {0, 1}


@pytest.mark.parametrize(("metric", "reason"), [("test/loss", "chosen by test data"), ("val/loss", "split.val")])
def test_monitoring_the_test_set_or_a_missing_validation_set_is_refused_before_a_step(parts, metric, reason):
    module, data = build(MODEL_SPEC, without_val(parts), SETTINGS)
    with pytest.raises(BustleError, match=reason):
        stock(max_epochs=1, callbacks=[EarlyStopping(metric), spy := Spy()]).fit(module, data)
    assert not spy.batches
    with pytest.raises(BustleError, match=reason):
        build(MODEL_SPEC, without_val(parts), replace(SETTINGS, callbacks={"a": EARLY_STOPPING | {"monitor": metric}}))


def test_pieces_equal_the_whole_batch_under_accumulation_clipping_and_mixup(parts):
    def weights(step_batch):
        settings = replace(SETTINGS, augment={"mixup": MIXUP}, machine=replace(SETTINGS.machine, step_batch=step_batch))
        module, data = build(PLAIN, without_val(parts), settings)
        (trainer := stock(max_epochs=2, accumulate_grad_batches=2, gradient_clip_val=0.05)).fit(module, data)
        return module.state_dict(), trainer.callback_metrics

    torch.testing.assert_close(weights(3), weights(8))


class Recorder(Logger):
    name = version = ""

    def __init__(self):
        super().__init__()
        self.rows = []

    def log_hyperparams(self, params):
        """Unused."""

    def log_metrics(self, metrics, step=None):
        self.rows.append((step, dict(metrics)))


class PowerCut(Callback):
    at = None
    names = set()  # noqa: RUF012

    def on_train_batch_start(self, trainer, module, batch, index):
        PowerCut.names |= set(trainer.callback_metrics) | set(trainer.logged_metrics)
        if trainer.global_step == PowerCut.at:
            raise RuntimeError("power cut")


PLATEAU = {"_target_": "torch.optim.lr_scheduler.ReduceLROnPlateau", "monitor": "val/loss", "patience": 0}
STEPS = {"_target_": "torch.optim.lr_scheduler.StepLR", "step_size": 1, "interval": "epoch"}


@pytest.mark.parametrize(
    ("changes", "last_epoch"),
    [
        ({"callbacks": {"stop": EARLY_STOPPING | {"min_delta": 9, "patience": 2}}, "augment": {"mixup": MIXUP}}, 3),
        ({"trainer": {"max_steps": 8, "log_every_n_steps": 1}}, 3),
        ({"scheduler": PLATEAU | {"threshold": 0.9}, "trainer": {"val_check_interval": 1}}, 4),
        ({"scheduler": STEPS, "trainer": {"check_val_every_n_epoch": 2}}, 4),
    ],
)
def test_a_resumed_run_has_the_same_weights_and_curves_with_any_group(
    parts, tmp_path, monkeypatch, changes, last_epoch
):
    train = replace(SETTINGS.train, warmup=0.2, schedule=changes.get("scheduler", {}).get("_target_", "cosine"))
    callbacks = changes.get("callbacks", {}) | {"cut": {"_target_": f"{__name__}.PowerCut"}}
    settings = replace(SETTINGS, train=train, **changes | {"callbacks": callbacks})

    def run(name):
        fitted = fit(MODEL_SPEC, parts, settings, work=tmp_path / name / "fold0", loggers=Loggers([log := Recorder()]))
        return fitted.test.scores.tolist(), fitted.history, fitted.epoch, fitted.validation, log.rows

    _, history, *_, rows = undisturbed = run("a")
    with monkeypatch.context() as patch:
        patch.setattr(PowerCut, "at", 7)
        with pytest.raises(RuntimeError, match="power cut"):
            run("b")
    assert run("b") == undisturbed
    assert run("b") == undisturbed, "a training that has stopped stays stopped"
    assert history[-1]["epoch"] == last_epoch
    assert [row["epoch"] for _, row in rows if "train/loss" in row] == list(range(1, last_epoch + 1))
    assert len({step for step, _ in rows}) == len(rows)
    assert "val/loss" in PowerCut.names
    assert not [name for name in PowerCut.names if "test" in name]


def test_a_model_checkpoint_and_a_profile_outlast_the_training(parts, tmp_path):
    keep = {"_target_": "pytorch_lightning.callbacks.ModelCheckpoint", "save_top_k": -1}
    settings = replace(SETTINGS, callbacks={"keep": keep}, trainer={"profiler": "simple"})
    fit(MODEL_SPEC, parts, settings, work=tmp_path / "work/fold0", loggers=Loggers(folder=tmp_path / "logs"))
    assert len(list(tmp_path.glob("logs/fold0/checkpoints/*.ckpt"))) == 4
    assert "training_step" in (tmp_path / "logs/fold0/fit-profile.txt").read_text()


def test_balanced_accuracy_is_scikit_learns_also_when_a_class_is_only_predicted():
    labels, predicted = torch.tensor([0, 0, 0, 1, 1]), torch.tensor([0, 2, 1, 1, 1])
    with pytest.warns(UserWarning, match="not in y_true"):
        expected = balanced_accuracy_score(labels, predicted)
    assert float(BalancedAccuracy(3)(predicted, labels)) == pytest.approx(expected)


def test_build_obeys_or_refuses_the_settings_of_a_trainer(footage):
    small = ["model=aim", "scale=small", "clip.frames=4", "wandb.mode=disabled"]
    module, data = bustle.build(*small, "train.epochs=1", data=footage)
    with pytest.raises(BustleError, match="give your Trainer max_epochs=1"):
        stock(max_epochs=2).fit(module, data)
    (trainer := stock(max_epochs=1)).fit(module, data)
    assert trainer.current_epoch == 1
    for override in ("callbacks=early_stopping", "wandb.mode=online", "machine.devices=2"):
        with pytest.raises(BustleError, match="would have no effect"):
            bustle.build(*small, override, data=footage)
