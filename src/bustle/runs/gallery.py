"""Pictures of a run's test clips, for its report."""

from collections.abc import Sequence
from pathlib import Path

from bustle.data.splits import Split
from bustle.tasks.fit import Fitted


def write_gallery(folder: Path, split: Split, folds: Sequence[Fitted]) -> None:
    pass
