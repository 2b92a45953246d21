"""A composed config as typed, checked values. `conf/config.yaml` explains each."""

from dataclasses import dataclass, field
from typing import Any

from bustle.data.clip_format import ClipFormat
from bustle.data.splits import PROTOCOLS, Shares
from bustle.errors import BustleError, unknown
from bustle.people.rules import Rules

Spec = dict[str, Any]  # A `_target_` and its arguments.
STREAMS = ("rgb", "flow")


def _require_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise unknown(name, value, choices)


def _require_at_least(name: str, value: float | None, least: float) -> None:
    if value is not None and not value >= least:
        raise BustleError(f"{name} must be at least {least}, not {value}.")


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
        _require_choice("train.optimizer", self.optimizer, ("sgd", "adam", "adamw"))
        _require_choice("train.schedule", self.schedule, ("cosine", "constant"))
        for name, least in (("epochs", 1), ("batch", 2), ("lr", 0), ("weight_decay", 0), ("l2", 0), ("warmup", 0)):
            _require_at_least(f"train.{name}", getattr(self, name), least)


@dataclass(frozen=True)
class MachineWishes:
    """None leaves the choice to `bustle.tasks.machine`."""

    device: str | None = None
    precision: str | None = None
    threads: int | None = None
    workers: int | None = None
    step_batch: int | None = None
    compile: bool | None = None
    devices: int = 1

    def __post_init__(self) -> None:
        _require_choice("machine.device", self.device or "cpu", ("cpu", "cuda", "mps"))
        _require_choice("machine.precision", self.precision or "float32", ("float32", "bfloat16", "float16"))
        for name, least in (("threads", 1), ("workers", 0), ("step_batch", 2), ("devices", 1)):
            _require_at_least(f"machine.{name}", getattr(self, name), least)


@dataclass(frozen=True)
class Tracking:
    mode: str = "offline"
    project: str = "bustle"
    entity: str | None = None

    def __post_init__(self) -> None:
        _require_choice("wandb.mode", self.mode, ("offline", "online", "disabled"))


@dataclass(frozen=True)
class GroupTraining:
    unit: str = "crop"
    crops: int = 2000
    normal: str | None = None

    def __post_init__(self) -> None:
        _require_choice("group.unit", self.unit, ("crop", "clip"))
        _require_at_least("group.crops", self.crops, 4)


@dataclass(frozen=True)
class AnomalyTraining:
    supervised: bool = False
    search: bool = False
    pixels: int = 360 * 240
    fps: float = 15.0
    frames: int = 20_000
    smoothing: int = 7
    false_alarm_share: float = 0.01

    def __post_init__(self) -> None:
        for name, least in (("pixels", 32 * 32), ("fps", 0.1), ("frames", 10), ("smoothing", 0)):
            _require_at_least(f"anomaly.{name}", getattr(self, name), least)
        if not 0 < self.false_alarm_share < 1:
            raise BustleError(f"anomaly.false_alarm_share must lie between 0 and 1, not {self.false_alarm_share}.")


@dataclass(frozen=True)
class Windows:
    """How clips are cut from long recordings."""

    seconds: float = 2.0
    most: int = 2000

    def __post_init__(self) -> None:
        _require_at_least("windows.seconds", self.seconds, 0.1)
        _require_at_least("windows.most", self.most, 2)


@dataclass(frozen=True)
class AlarmRule:
    """How scores become events."""

    threshold: float = 0.5
    min_seconds: float = 0.0
    cool_down_seconds: float = 3.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            _require_at_least(f"alarm.{name}", value, 0)
        if self.threshold > 1:
            raise BustleError(f"alarm.threshold must lie between 0 and 1, not {self.threshold}.")


@dataclass(frozen=True)
class Recipe:
    task: str = "clip"
    scale: str = "paper"
    modality: str = "rgb"
    protocol: str = "by_scene"
    seed: int = 0
    folds: int = 1
    data: Spec = field(default_factory=dict)
    model: Spec = field(default_factory=dict)
    loss: Spec = field(default_factory=dict)
    encoder: Spec | None = None
    detector: Spec | None = None
    people: Rules | None = None
    group: GroupTraining | None = None
    anomaly: AnomalyTraining | None = None
    windows: Windows = field(default_factory=Windows)
    alarm: AlarmRule = field(default_factory=AlarmRule)
    false_alarms_per_hour: float | None = None
    pretrained: str | None = None
    split: Shares = field(default_factory=Shares)
    clip: ClipFormat = field(default_factory=ClipFormat)
    train: Training = field(default_factory=Training)
    machine: MachineWishes = field(default_factory=MachineWishes)
    logger: Spec | None = None
    wandb: Tracking = field(default_factory=Tracking)

    def __post_init__(self) -> None:
        _require_choice("task", self.task, ("clip", "group", "anomaly"))
        if self.anomaly and self.modality != "rgb":
            raise BustleError("task=anomaly takes no modality: each of its models measures motion in its own way.")
        _require_at_least("false_alarms_per_hour", self.false_alarms_per_hour, 1e-6)
        if self.group and self.group.unit == "clip" and (not self.encoder or self.clip.frames == 1):
            raise BustleError("group.unit=clip needs a model that encodes whole spans, as the default one does.")
        _require_choice("modality", self.modality, (*STREAMS, "two_stream"))
        _require_choice("protocol", self.protocol, PROTOCOLS)
        _require_at_least("seed", self.seed, 0)
        _require_at_least("folds", self.folds, 1)
        if self.train.batch < 2 * self.machine.devices:
            raise BustleError(
                f"train.batch is {self.train.batch}, and is shared out: each of the {self.machine.devices} devices "
                "needs two clips or more."
            )
