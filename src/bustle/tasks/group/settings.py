"""The `group` settings. `conf/task/group.yaml` explains each."""

from dataclasses import dataclass

from bustle.support.errors import require_at_least, require_choice


@dataclass(frozen=True)
class GroupTraining:
    unit: str = "crop"
    crops: int = 2000
    normal: str | None = None

    def __post_init__(self) -> None:
        require_choice("group.unit", self.unit, ("crop", "clip"))
        require_at_least("group.crops", self.crops, 4)
