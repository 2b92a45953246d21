"""A composed config as typed, checked values. `conf/config.yaml` explains each."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bustle.data.normal import names_in
from bustle.data.preprocessing import Preprocessing
from bustle.data.splits.clips import PROTOCOLS, SplitSettings
from bustle.data.views import Views
from bustle.evaluation.events import AlarmRule
from bustle.support.errors import BustleError, require_at_least, require_choice
from bustle.training.freezing import as_encoder
from bustle.training.settings import Spec, TrainingSettings
from bustle.training.sources import KINETICS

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
    """The settings of one run. A task with settings of its own has a subclass."""

    task: str = "clip"
    task_spec: Spec = field(default_factory=dict)
    scale: str = "paper"
    modality: str = "rgb"
    protocol: str = "by_scene"
    folds: int = 1
    data: Spec = field(default_factory=dict)
    model: Spec = field(default_factory=dict)
    loss: Spec = field(default_factory=dict)
    encoder: Spec | None = None
    kinetics: Any = None
    freeze: bool = False
    head: Spec | None = None  # It becomes the model, and the model the encoder.
    detector: Spec | None = None
    windows: Windows = field(default_factory=Windows)
    alarm: AlarmRule = field(default_factory=AlarmRule)
    normal: Any = None  # A name or a list of names, which becomes a list.
    false_alarms_per_hour: float | None = None
    split: SplitSettings = field(default_factory=SplitSettings)
    clip: Preprocessing = field(default_factory=Preprocessing)
    test: Views = field(default_factory=Views)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "normal", names_in(self.normal))
        require_at_least("false_alarms_per_hour", self.false_alarms_per_hour, 1e-6)
        require_choice("modality", self.modality, (*STREAMS, "two_stream"))
        require_choice("protocol", self.protocol, PROTOCOLS)
        require_at_least("folds", self.folds, 1)
        if self.head:
            self._freeze(self.head)

    def _freeze(self, head: Spec) -> None:
        if self.encoder or not self.freeze:
            raise BustleError("head=NAME goes on a network with freeze=true, and not on a model that has an encoder.")
        # A job may run in another folder, and the encoder finds its weights from there.
        file = Path(self.pretrained).expanduser() if self.pretrained and self.pretrained != KINETICS else None
        frozen = {"encoder": as_encoder(self.model, self.clip), "model": head, "head": None}
        for name, value in (frozen | ({"pretrained": str(file.absolute())} if file and file.exists() else {})).items():
            object.__setattr__(self, name, value)
