"""Making the optimiser, with its parameter groups, and the scheduler of its rate."""

import math
from fnmatch import fnmatchcase
from typing import Any

from hydra.utils import instantiate
from pytorch_lightning import Trainer
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LinearLR, LRScheduler, ReduceLROnPlateau, SequentialLR

from bustle.support.errors import BustleError, unknown
from bustle.training.building import check_options, parameters_of
from bustle.training.groups import OPTIMIZERS, SCHEDULES, Spec
from bustle.training.layer_rates import by_layer
from bustle.training.settings import Training, TrainingSettings

_FOR_LIGHTNING = ("interval", "frequency", "monitor")  # A scheduler's keys that are not its arguments.


def _warmed_up(optimizer: Optimizer, total_steps: float, warmup: float, shape: Any) -> LambdaLR:
    def factor(step: int) -> float:
        done = min((step + 0.5) / total_steps, 1)  # At the middle of the step, so that no step has a rate of zero.
        return (min(done / warmup, 1) if warmup else 1) * shape(done)

    return LambdaLR(optimizer, factor)


def cosine(optimizer: Optimizer, total_steps: float, warmup: float = 0.0) -> LambdaLR:
    """Half a cosine, down to zero. The rate ramps up over the first share `warmup` of the steps."""
    return _warmed_up(optimizer, total_steps, warmup, lambda done: (1 + math.cos(math.pi * done)) / 2)


def constant(optimizer: Optimizer, total_steps: float, warmup: float = 0.0) -> LambdaLR:
    """One rate, after the same ramp."""
    return _warmed_up(optimizer, total_steps, warmup, lambda done: 1)


def _parameter_groups(parameters: dict[str, nn.Parameter], rules: list[Spec]) -> list[dict[str, Any]]:
    """Each parameter goes to the first rule that matches its name. The first group has those that none does."""
    left, groups = dict(parameters), []
    for rule in rules:
        patterns = [rule["match"]] if isinstance(rule["match"], str) else rule["match"]
        for pattern in patterns:
            if not any(fnmatchcase(name, pattern) for name in left):
                names = ", ".join([*left][:3] + [*left][3:][-3:])
                raise BustleError(f"In optimizer.groups, '{pattern}' matches no parameter. Some names: {names}.")
        matched = [name for name in left if any(fnmatchcase(name, pattern) for pattern in patterns)]
        options = {name: value for name, value in rule.items() if name != "match"}
        groups.append({"params": [left.pop(name) for name in matched], **options})
    return [{"params": list(left.values())}] * bool(left) + groups


def optimizer_spec(train: Training, options: Spec) -> Spec:
    """The optimiser's `_target_` and arguments, with `train`'s under the names by which it takes them."""
    spec = {"_target_": OPTIMIZERS.get(train.optimizer, train.optimizer), **options, "lr": train.lr}
    spec.pop("groups", None)
    taken = parameters_of(spec)
    if "momentum" in taken:
        spec["momentum"] = train.momentum
    elif "betas" in taken:
        default = taken["betas"].default
        spec.setdefault("betas", (train.momentum, *(default[1:] if isinstance(default, tuple) else [0.999])))
    elif train.momentum != Training.momentum:
        raise BustleError(f"train.momentum is set, but {spec['_target_']} takes neither momentum nor betas.")
    if "weight_decay" in taken:
        spec["weight_decay"] = train.weight_decay
    elif train.weight_decay or train.l2:
        raise BustleError(f"{spec['_target_']} takes no weight decay. Set train.weight_decay=0 train.l2=0.")
    check_options("optimizer", spec)
    return spec


def make_optimizer(module: nn.Module, train: Training, options: Spec | None = None, *, fused: bool = True) -> Optimizer:
    options = options or {}
    spec, rules = optimizer_spec(train, options), options.get("groups", [])
    if fused and train.optimizer in OPTIMIZERS and "foreach" not in spec:
        spec.setdefault("fused", True)
    groups = _parameter_groups(dict(module.named_parameters()), rules)
    if train.layer_decay != 1:
        groups = by_layer(groups, getattr(module, "network", module), train.lr, train.layer_decay)
    optimizer = instantiate(spec, _partial_=True, _convert_="all")(groups)
    for name in {name for rule in rules for name in rule} - {"match", *optimizer.defaults}:
        raise unknown("option of optimizer.groups", name, optimizer.defaults)
    return optimizer


def scheduler_spec(train: Training, options: Spec) -> Spec:
    """The scheduler's `_target_` and its own arguments."""
    spec = {"_target_": SCHEDULES.get(train.schedule, train.schedule)}
    spec |= {name: value for name, value in options.items() if name not in _FOR_LIGHTNING}
    check_options("scheduler", spec)
    if train.layer_decay != 1 and "max_lr" in spec:
        raise BustleError("scheduler.max_lr gives every layer one rate. Set train.layer_decay=1.")
    return spec


def make_schedulers(optimizer: Optimizer, train: Training, options: Spec, trainer: Trainer) -> list[dict[str, Any]]:
    """As Lightning configures them. They step with the optimiser, unless they monitor a metric or say otherwise."""
    spec = scheduler_spec(train, options)
    config = {"interval": "epoch" if "monitor" in options else "step"}
    config |= {name: options[name] for name in _FOR_LIGHTNING if name in options}
    steps = length = trainer.estimated_stepping_batches
    if math.isinf(steps) and (train.warmup or train.schedule == "cosine"):
        raise BustleError("The rate's schedule needs to know the end. Give the Trainer max_epochs or max_steps.")
    if config["interval"] == "epoch":
        length = steps / math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)
    length = length if math.isinf(length) else math.ceil(length / options.get("frequency", 1))

    taken = parameters_of(spec)
    ramp = math.ceil(train.warmup * length) if train.warmup and "warmup" not in taken else 0
    facts = dict.fromkeys(("total_steps", "T_max"), max(length - ramp, 1)) | {"warmup": train.warmup}
    asked = {name: value for name, value in facts.items() if name in taken and name not in spec}
    scheduler: LRScheduler = instantiate(spec, _partial_=True, _convert_="all")(optimizer, **asked)

    if isinstance(scheduler, ReduceLROnPlateau) != ("monitor" in options):
        raise BustleError("scheduler.monitor names the metric of a ReduceLROnPlateau. It needs one, and no other does.")
    if ramp and isinstance(scheduler, ReduceLROnPlateau):  # Both multiply the rate, so they can run side by side.
        ramp = math.ceil(train.warmup * steps)
        warm_up = LinearLR(optimizer, 1 / (ramp + 1), total_iters=ramp)
        return [{"scheduler": scheduler, **config}, {"scheduler": warm_up, "interval": "step"}]
    if ramp:
        scheduler = SequentialLR(optimizer, [LinearLR(optimizer, 1 / (ramp + 1), total_iters=ramp), scheduler], [ramp])
    return [{"scheduler": scheduler, **config}]


def configure(module: nn.Module, train: Training, settings: TrainingSettings, trainer: Trainer) -> Any:
    """What `configure_optimizers` returns."""
    # A fused optimiser unscales float16 gradients itself, which is too late for clipping.
    fused = not (trainer.gradient_clip_val and trainer.precision == "16-mixed")
    optimizer = make_optimizer(module, train, settings.optimizer, fused=fused)
    return [optimizer], make_schedulers(optimizer, train, settings.scheduler, trainer)
