"""The settings that lead from detections to groups."""

from dataclasses import dataclass

from bustle.support.errors import BustleError


@dataclass(frozen=True)
class Rules:
    """The defaults are the paper's. `conf/task/group.yaml` explains each."""

    confidence: float = 0.3
    detect_every: int = 1
    gate: float = 1.0
    patience: int = 0
    together: bool = True
    reach: float = 2 / 3
    own_size: bool = False
    span: int = 10
    margin: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value >= (least := 1 if name in {"detect_every", "span"} else 0):
                raise BustleError(f"people.{name} must be at least {least}, not {value}.")
