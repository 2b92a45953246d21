"""The typed, checked settings of a training. `conf/training.yaml` explains each."""

from dataclasses import dataclass, field
from typing import Any

from bustle.support.errors import BustleError, require_at_least, require_choice

Spec = dict[str, Any]  # A `_target_` and its arguments.


@dataclass(frozen=True)
class Training:
    epochs: int = 200
    batch: int = 16
    optimizer: str = "sgd"
    lr: float = 0.1
    momentum: float = 0.9
    weight_decay: float = 0.0
    l2: float = 0.0
    schedule: str = "cosine"
    warmup: float = 0.0

    def __post_init__(self) -> None:
        require_choice("train.optimizer", self.optimizer, ("sgd", "adam", "adamw"))
        require_choice("train.schedule", self.schedule, ("cosine", "constant"))
        for name, least in (("epochs", 1), ("batch", 2), ("lr", 0), ("weight_decay", 0), ("l2", 0), ("warmup", 0)):
            require_at_least(f"train.{name}", getattr(self, name), least)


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
    """All that fitting a network takes, whatever the task."""

    seed: int = 0
    pretrained: str | None = None
    train: Training = field(default_factory=Training)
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
