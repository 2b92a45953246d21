"""The `group` settings. `conf/task/group.yaml` explains each."""

from dataclasses import dataclass, field

from bustle.people.rules import Rules
from bustle.support.errors import BustleError, require_at_least, require_choice
from bustle.tasks.recipe import Recipe

FINETUNED = "bustle.models.glbrf.GLBRF"


@dataclass(frozen=True)
class GroupTraining:
    unit: str = "crop"
    crops: int = 2000
    normal: str | None = None

    def __post_init__(self) -> None:
        require_choice("group.unit", self.unit, ("crop", "clip"))
        require_at_least("group.crops", self.crops, 4)


@dataclass(frozen=True)
class GroupRecipe(Recipe):
    people: Rules = field(default_factory=Rules)
    group: GroupTraining = field(default_factory=GroupTraining)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.detector:
            raise BustleError("task=group needs a detector.")
        if self.model.get("_target_") == FINETUNED and self.clip.frames > 1:
            raise BustleError("GLBRF judges single pictures, so clip.frames must be 1. people.span sets its vote.")
        if self.group.unit == "clip" and (not self.encoder or self.clip.frames == 1):
            raise BustleError("group.unit=clip needs a model that encodes whole spans, as the default one does.")
