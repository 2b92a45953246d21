"""The typed, checked settings of a training. `conf/training.yaml` explains each."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from bustle.support.errors import BustleError, require_at_least, require_choice
from bustle.training import groups
from bustle.training.groups import Spec


@dataclass(frozen=True)
class Training:
    epochs: int = 200
    batch: int = 16
    optimizer: str = "sgd"  # A name, or the `_target_` of the `optimizer` group.
    lr: float = 0.1
    momentum: float = 0.9
    weight_decay: float = 0.0
    l2: float = 0.0
    schedule: str = "cosine"  # A name, or the `_target_` of the `scheduler` group.
    warmup: float = 0.0
    balance: str | None = None
    layer_decay: float = 1.0

    def __post_init__(self) -> None:
        for name, least in (("epochs", 1), ("batch", 2), ("lr", 0), ("weight_decay", 0), ("l2", 0)):
            require_at_least(f"train.{name}", getattr(self, name), least)
        if self.balance is not None:
            require_choice("train.balance", self.balance, ("weights", "sampling"))
        if not 0 <= self.momentum < 1:
            raise BustleError(f"train.momentum must be at least 0 and below 1, not {self.momentum}.")
        if not 0 < self.layer_decay <= 1:
            raise BustleError(f"train.layer_decay must be above 0 and at most 1, not {self.layer_decay}.")
        if not 0 <= self.warmup <= 1:
            raise BustleError(f"train.warmup is a share of all steps, so at least 0 and at most 1, not {self.warmup}.")

    def for_samples(self, count: int) -> "Training":
        """With `l2` turned into weight decay for a training set of that size."""
        return replace(self, weight_decay=self.weight_decay + self.l2 / count, l2=0.0)


@dataclass(frozen=True)
class MachineSettings:
    """None leaves the choice to `bustle.training.hardware`."""

    device: str | None = None
    precision: str | None = None
    threads: int | None = None
    workers: int | None = None
    step_batch: int | None = None
    compile: bool | None = None
    devices: int = 1

    def __post_init__(self) -> None:
        require_choice("machine.device", self.device or "cpu", ("cpu", "cuda", "mps"))
        require_choice("machine.precision", self.precision or "float32", ("float32", "bfloat16", "float16"))
        for name, least in (("threads", 1), ("workers", 0), ("step_batch", 2), ("devices", 1)):
            require_at_least(f"machine.{name}", getattr(self, name), least)


@dataclass(frozen=True)
class Tracking:
    mode: str = "offline"
    project: str = "bustle"
    entity: str | None = None

    def __post_init__(self) -> None:
        require_choice("wandb.mode", self.mode, ("offline", "online", "disabled"))


@dataclass(frozen=True)
class TrainingSettings:
    """All that fitting a network takes, whatever the task. Each setting ends up in one place only."""

    seed: int = 0
    pretrained: str | None = None
    train: Training = field(default_factory=Training)
    optimizer: Spec = field(default_factory=dict)
    scheduler: Spec = field(default_factory=dict)
    augment: Spec = field(default_factory=dict)
    callbacks: Spec = field(default_factory=dict)
    trainer: Spec = field(default_factory=dict)
    debug: str | None = None  # Set if the run only tries things out. Its figures are not results.
    machine: MachineSettings = field(default_factory=MachineSettings)
    logger: Spec | None = None
    wandb: Tracking = field(default_factory=Tracking)

    def __post_init__(self) -> None:
        require_at_least("seed", self.seed, 0)
        if self.train.batch < 2 * self.machine.devices:
            raise BustleError(
                f"train.batch is {self.train.batch}, and is shared out: each of the {self.machine.devices} devices "
                "needs two clips or more."
            )
        optimizer_name, optimizer = groups.optimizer(self.optimizer, self.train)
        schedule_name, scheduler = groups.scheduler(self.scheduler, self.train)
        trainer = groups.trainer(self.trainer, self.train)
        settled = {
            "train": replace(self.train, optimizer=optimizer_name, schedule=schedule_name),
            "optimizer": optimizer,
            "scheduler": scheduler,
            "trainer": trainer,
            "augment": groups.named_targets("augment", self.augment, switches=groups.READER_STEPS),
            "callbacks": groups.named_targets("callbacks", self.callbacks),
            "debug": self.debug or next((name for name in groups.DEBUG_FLAGS if trainer.get(name)), None),
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)
        for key, metric in self._monitors().items():
            groups.require_monitorable(key, metric)

    def _monitors(self) -> dict[str, str]:
        specs = {"scheduler": self.scheduler} | {f"callbacks.{name}": spec for name, spec in self.callbacks.items()}
        return {f"{key}.monitor": str(spec["monitor"]) for key, spec in specs.items() if spec.get("monitor")}

    def require_no_validation(self, why: str = groups.NO_VALIDATION) -> None:
        """Refuse the settings that need a validation set. Call it when the split turns out to have none."""
        for key, metric in self._monitors().items():
            groups.require_monitorable(key, metric, no_validation=why)
        for name in groups.VALIDATION_FLAGS.intersection(self.trainer):
            raise BustleError(f"trainer.{name} is set, but {why}")

    @property
    def augmentations(self) -> list[str]:
        """The names of all that `augment` does: none if it is off, and `["crop", "flip"]` by default."""
        return [name for name, step in self.augment.items() if step]

    @property
    def transforms(self) -> dict[str, Spec]:
        """What `augment` adds to the crop and the flip, in order. Empty by default."""
        return {name: step for name, step in self.augment.items() if name not in groups.READER_STEPS}

    def result_settings(self) -> dict[str, Any]:
        """The settings that can change a result, with a subclass's own: a run's identity."""
        settings = {name: value for name, value in asdict(self).items() if name not in ("machine", "logger", "wandb")}
        # Steps and callbacks act in order, which a hash of sorted keys would lose.
        return settings | {
            "trainer": {name: value for name, value in self.trainer.items() if name not in groups.DISPLAY_FLAGS},
            "augment": [[name, step] for name, step in self.augment.items() if step],
            "callbacks": [spec for spec in self.callbacks.values() if not groups.only_displays(spec)],
        }
