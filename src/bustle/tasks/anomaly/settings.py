"""The `anomaly` settings. `conf/task/anomaly.yaml` explains each."""

from dataclasses import dataclass, field

from bustle.support.errors import BustleError, require_at_least, require_choice
from bustle.tasks.recipe import Recipe


@dataclass(frozen=True)
class AnomalyTraining:
    supervised: bool = False
    search: bool = False
    image: str = "slopes"
    pixels: int = 360 * 240
    fps: float = 15.0
    frames: int = 20_000
    smoothing: int = 7
    false_alarm_share: float = 0.01

    def __post_init__(self) -> None:
        for name, least in (("pixels", 32 * 32), ("fps", 0.1), ("frames", 10), ("smoothing", 0)):
            require_at_least(f"anomaly.{name}", getattr(self, name), least)
        require_choice("anomaly.image", self.image, ("slopes", "strokes"))
        if not 0 < self.false_alarm_share < 1:
            raise BustleError(f"anomaly.false_alarm_share must lie between 0 and 1, not {self.false_alarm_share}.")


@dataclass(frozen=True)
class AnomalyRecipe(Recipe):
    anomaly: AnomalyTraining = field(default_factory=AnomalyTraining)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.modality != "rgb":
            raise BustleError("task=anomaly takes no modality: each of its models measures motion in its own way.")
