"""Reading the training's config groups, so that each setting has one home. It imports no PyTorch."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from bustle.support.errors import BustleError, require_choice

if TYPE_CHECKING:
    from bustle.training.settings import Training

Spec = dict[str, Any]  # A `_target_` and its arguments.

OPTIMIZERS = {"sgd": "torch.optim.SGD", "adam": "torch.optim.Adam", "adamw": "torch.optim.AdamW"}
SCHEDULES = {name: f"bustle.training.optimization.{name}" for name in ("cosine", "constant")}
READER_STEPS = ("crop", "flip")  # Of `augment`. They are done while a clip is decoded.
DEBUG_FLAGS = ("fast_dev_run", "overfit_batches")
DISPLAY_FLAGS = {"profiler", "enable_progress_bar", "enable_model_summary", "log_every_n_steps"}
VALIDATION_FLAGS = {"limit_val_batches", "val_check_interval", "check_val_every_n_epoch", "num_sanity_val_steps"}
NO_VALIDATION = "there is no validation set. Set one aside, as in split.val=0.2."

_HOMES = {  # Of the Trainer's arguments that Bustle sets itself.
    "accelerator": "Set machine.device",
    "precision": "Set machine.precision",
    **dict.fromkeys(("devices", "strategy", "num_nodes", "use_distributed_sampler"), "For DDP, set machine.devices"),
    "callbacks": "Choose them with callbacks=NAME",
    "logger": "Choose one with logger=NAME or wandb.mode",
    "default_root_dir": "Pass --out",
    **dict.fromkeys(("enable_checkpointing", "barebones"), "A run always keeps its curves and its last checkpoints"),
    **dict.fromkeys(("limit_predict_batches", "inference_mode"), "A run always scores all its test clips"),
    **dict.fromkeys(("enable_autolog_hparams", "model_registry"), "A run's folder holds its config and weights"),
}


def _given(spec: Mapping[str, Any]) -> Spec:
    """Without nulls, which leave an argument at its default."""
    return {name: value for name, value in spec.items() if value is not None and name != "_partial_"}


def _move_home(group: str, spec: Spec, name: str, home: str, value: object) -> None:
    """Drop a key that repeats another setting, and refuse one that contradicts it."""
    if (own := spec.pop(name, value)) != value:
        raise BustleError(f"{group}.{name} is {own}, but its home is {home}, which is {value}. Set {home}={own}.")


def _chosen(group: str, spec: Spec, key: str, name: str, shipped: Mapping[str, str]) -> tuple[str, Spec]:
    """The choice that `key` and the group's `_target_` agree on, and the group's other options."""
    spec.pop("default", None)
    if (target := spec.get("_target_")) is None:
        require_choice(key, name, tuple(shipped))
        return name, spec
    if shipped.get(name, name) != target:
        raise BustleError(f"{key} is {name}, but {group} is {target}. Set only one of them.")
    for short, own in shipped.items():
        if own == target:
            return short, {option: value for option, value in spec.items() if option != "_target_"}
    return target, spec


def optimizer(spec: Spec, train: "Training") -> tuple[str, Spec]:
    spec = _given(spec)
    for name in ("lr", "momentum", "weight_decay"):
        _move_home("optimizer", spec, name, f"train.{name}", getattr(train, name))
    if isinstance(betas := spec.get("betas"), list | tuple) and betas:
        _move_home("optimizer", {"betas[0]": betas[0]}, "betas[0]", "train.momentum", train.momentum)
    listed = spec.get("groups", [])
    if not isinstance(listed, list) or not all(isinstance(group, dict) and "match" in group for group in listed):
        raise BustleError("optimizer.groups is a list, such as [{match: '*.bias', weight_decay: 0}].")
    return _chosen("optimizer", spec, "train.optimizer", train.optimizer, OPTIMIZERS)


def scheduler(spec: Spec, train: "Training") -> tuple[str, Spec]:
    spec = _given(spec)
    _move_home("scheduler", spec, "warmup", "train.warmup", train.warmup)
    require_choice("scheduler.interval", spec.get("interval", "step"), ("step", "epoch"))
    return _chosen("scheduler", spec, "train.schedule", train.schedule, SCHEDULES)


def trainer(spec: Spec, train: "Training") -> Spec:
    spec = _given(spec)
    _move_home("trainer", spec, "max_epochs", "train.epochs", train.epochs)
    for name in _HOMES.keys() & spec.keys():
        raise BustleError(f"trainer.{name} cannot be set. {_HOMES[name]}.")
    if "gradient_clip_algorithm" in spec and not spec.get("gradient_clip_val"):
        raise BustleError("trainer.gradient_clip_algorithm does nothing without trainer.gradient_clip_val.")
    if 0 in (spec.get("limit_train_batches"), spec.get("max_steps")):
        raise BustleError("With trainer.limit_train_batches or trainer.max_steps at 0, nothing would be trained.")
    return spec


def named_targets(group: str, spec: Spec, switches: Collection[str] = ()) -> Spec:
    """A group that holds several `_target_`s, each under a name. `switches` are true or false instead."""
    if "_target_" in spec:  # A second such file would replace the first without a trace.
        raise BustleError(f"In a config of {group}, put the _target_ under a name: `mine: {{_target_: ...}}`.")
    for name, value in (spec := _given(spec)).items():
        if name in switches and not isinstance(value, bool):
            raise BustleError(f"{group}.{name} must be true or false, not {value}.")
        if name not in switches and not (isinstance(value, dict) and "_target_" in value):
            raise BustleError(f"{group}.{name} has no _target_. Choose {group}={name}, if there is such a config.")
    return spec


def only_displays(callback: Spec) -> bool:
    target = callback["_target_"]
    return target.startswith("pytorch_lightning.") and target.endswith(("ProgressBar", "ModelSummary"))


def require_monitorable(who: str, metric: str, no_validation: str = "") -> None:
    """Refuse a test metric, and a validation metric if `no_validation` says why there is none."""
    if metric.startswith("test"):
        raise BustleError(
            f"{who} is {metric}, but nothing may be chosen by test data: its figures would no longer say how the "
            "model does on new footage. Monitor val/loss or val/accuracy, with split.val=0.2."
        )
    if metric.startswith("val/") and no_validation:
        raise BustleError(f"{who} is {metric}, but {no_validation}")
