"""What a task is handed to train on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bustle.data.cache.ingest import Clip
from bustle.data.manifest import Manifest
from bustle.data.splits.clips import Split
from bustle.support.code_key import targets_in
from bustle.tasks.recipe import Recipe
from bustle.training.weights import Weights

if TYPE_CHECKING:
    from bustle.training.curves import Loggers

WORK = "checkpoints"  # In a run folder, until the run is finished.


@dataclass(frozen=True)
class TrainingJob[R: Recipe]:
    """One run's settings, samples and folder."""

    recipe: R
    manifest: Manifest
    split: Split
    folder: Path
    normal: Sequence[str] | None = None  # The classes that raise no alarm.
    pretrained: Path | None = None
    loggers: "Loggers | None" = None

    @property
    def classes(self) -> list[str]:
        return list(self.manifest.classes)

    @property
    def folds(self) -> range:
        return range(len(self.split.folds))

    @property
    def device(self) -> str:
        from bustle.training.hardware import choose_device

        return choose_device(self.recipe.machine.device)

    @property
    def weights(self) -> Weights:
        """Those that the job has saved."""
        return Weights(self.folder, set(targets_in(asdict(self.recipe))))

    def clips(self, part: str, fold: int = 0) -> list[Clip]:
        """Those of "train", "val" or "test"."""
        return [self.split.clips[index] for index in self.split.members(fold, part)]

    def weights_file(self, fold: int = 0) -> Path:
        return self.folder / "weights" / f"{self.recipe.modality}-fold{fold}.safetensors"
