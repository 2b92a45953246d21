"""Refusing an option that would have no effect."""

from collections.abc import Sequence

from bustle.data.manifest import Manifest
from bustle.support.errors import BustleError
from bustle.support.progress import say
from bustle.sweep.grid import Cell
from bustle.tasks.lookup import task_of
from bustle.tasks.recipe import Recipe


def _unused_on(manifest: Manifest, recipe: Recipe) -> dict[str, str]:
    """Those that the data leaves nothing to do, whatever the task."""
    unused = {} if manifest.recordings else {"windows": "windows are cut only from long recordings"}
    if recipe.false_alarms_per_hour:
        unused["alarm.threshold"] = "false_alarms_per_hour sets it"
    given = all(sample.split for sample in manifest.samples) and (manifest.recordings or recipe.protocol == "by_scene")
    if recipe.folds > 1:
        unused["split.test"] = "with folds, every sample is tested"
    elif given:
        unused["split.test"] = "the data has a split of its own. Pass folds=K to leave that aside"
        if {"val", "test"} <= {sample.split for sample in manifest.samples}:
            unused["split.val"] = unused["split.test"]
        if not manifest.recordings and ("split.val" in unused or not recipe.split.val):
            unused["split.seed"] = unused["split.test"]
    if (recipe.folds > 1 or not given) and recipe.data["_target_"].startswith("bustle."):
        unused["data.split"] = "official splits need their lists, protocol=by_scene and folds=1"
        unused["data.test_on"] = unused["data.split"]
    if manifest.recordings and recipe.protocol == "paper":
        unused["protocol"] = "windows of one recording overlap, so whole recordings are held out"
    return unused


def _unused_in(cell: Cell, manifest: Manifest) -> dict[str, str]:
    """Of the keys that the user set, those without effect, each with the reason."""
    task = task_of(cell.recipe)
    unused = task.unused_options(cell.recipe, manifest, _unused_on(manifest, cell.recipe))
    return {key: why for key in cell.asked for name, why in unused.items() if f"{key}.".startswith(f"{name}.")}


def require_effects(cells: Sequence[tuple[Cell, Manifest]]) -> None:
    """Refuse an option that no cell can obey. Where only some cannot, as in a table of several models, say which."""
    unused = [(cell, _unused_in(cell, manifest)) for cell, manifest in cells]
    for key, why in {key: why for _, own in unused for key, why in own.items()}.items():
        if all(key in own for cell, own in unused if key in cell.asked):
            raise BustleError(f"{key} would have no effect: {why}. Leave it out.")
        names = [cell.name for cell, own in unused if key in own]
        say(f"{key} does not apply to {names[0]}{f' and {len(names) - 1} more' * (len(names) > 1)}: {why}.")
