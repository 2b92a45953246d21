"""Pictures of a run's test clips, for its report. `docs/reports.md` describes the two files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bustle.support.formats import write_json
from bustle.support.progress import say

if TYPE_CHECKING:
    from bustle.data.splits.clips import Split
    from bustle.training.fit import Fitted

THUMBNAILS, OVERLAYS = Path("gallery/thumbnails.json"), Path("gallery/overlays.json")
MISTAKES = 6


def write_gallery(folder: Path, split: "Split", folds: Sequence["Fitted"]) -> None:
    """The training is over and its weights are saved, so nothing that goes wrong here may fail it."""
    from bustle.tasks.clip.gallery.pictures import (
        overlays,  # Reading a gallery needs no PyTorch.
        thumbnails,
    )

    for file, draw in ((THUMBNAILS, thumbnails), (OVERLAYS, overlays)):
        try:
            write_json(folder / file, draw(split, folds))
        except Exception as error:
            say(f"The report will have no {file.stem}. {type(error).__name__}: {error}")
