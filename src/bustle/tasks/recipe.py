"""A composed config as typed, checked values. `conf/config.yaml` explains each."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf

from bustle.data.preprocessing import ClipFormat
from bustle.data.splits.clips import PROTOCOLS, Shares
from bustle.evaluation.events import AlarmRule
from bustle.people.rules import Rules
from bustle.support.errors import BustleError, require_at_least, require_choice
from bustle.tasks.anomaly.settings import AnomalyTraining
from bustle.tasks.group.settings import GroupTraining
from bustle.training.settings import Spec, TrainingSettings

STREAMS = ("rgb", "flow")


@dataclass(frozen=True)
class Windows:
    """How clips are cut from long recordings."""

    seconds: float = 2.0
    most: int = 2000

    def __post_init__(self) -> None:
        require_at_least("windows.seconds", self.seconds, 0.1)
        require_at_least("windows.most", self.most, 2)


@dataclass(frozen=True)
class Recipe(TrainingSettings):
    task: str = "clip"
    scale: str = "paper"
    modality: str = "rgb"
    protocol: str = "by_scene"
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
    normal: Any = None
    false_alarms_per_hour: float | None = None
    split: Shares = field(default_factory=Shares)
    clip: ClipFormat = field(default_factory=ClipFormat)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("task", self.task, ("clip", "group", "anomaly"))
        if self.anomaly and self.modality != "rgb":
            raise BustleError("task=anomaly takes no modality: each of its models measures motion in its own way.")
        require_at_least("false_alarms_per_hour", self.false_alarms_per_hour, 1e-6)
        if self.group and self.group.unit == "clip" and (not self.encoder or self.clip.frames == 1):
            raise BustleError("group.unit=clip needs a model that encodes whole spans, as the default one does.")
        require_choice("modality", self.modality, (*STREAMS, "two_stream"))
        require_choice("protocol", self.protocol, PROTOCOLS)
        require_at_least("folds", self.folds, 1)


@cache
def _schema(task: str) -> DictConfig:
    """The recipe's types, writable although its dataclasses are frozen."""
    own: dict[str, Any] = {
        "group": {"people": Rules(), "group": GroupTraining()},
        "anomaly": {"anomaly": AnomalyTraining()},
    }
    schema = OmegaConf.structured(Recipe(**own.get(task, {})))
    for node in (schema, *(value for value in schema.values() if isinstance(value, DictConfig))):
        OmegaConf.set_readonly(node, False)
    return schema


def recipe_from(config: dict[str, Any]) -> Recipe:
    """A composed and resolved config, less Hydra's own part, as typed and checked values."""
    return cast(Recipe, OmegaConf.to_object(OmegaConf.merge(_schema(config["task"]), config)))
