"""Planning for footage of mixed frame rates: one rate for the model, and leaving out what is too slow for it."""

from dataclasses import replace
from statistics import median_low

from bustle.data.manifest import Manifest, Skipped
from bustle.data.rates import differ, too_slow
from bustle.data.recordings import timeline_of, unreadable_among
from bustle.support.errors import BustleError
from bustle.support.progress import say
from bustle.sweep.grid import Cell
from bustle.tasks.dataset import Dataset, report_skipped
from bustle.tasks.lookup import task_of
from bustle.tasks.recipe import Recipe


def _with_fps(cell: Cell, fps: float) -> Cell:
    recipe = replace(cell.recipe, clip=replace(cell.recipe.clip, fps=fps))
    return replace(cell, recipe=recipe, streams=[_with_fps(stream, fps) for stream in cell.streams])


def at_one_rate(pairs: list[tuple[Cell, Manifest]]) -> list[Cell]:
    """Where `clip.fps` is null and the videos' rates differ, it becomes their median; but not by `protocol=paper`."""
    cells, common = [], dict[int, float | None]()
    for cell, manifest in pairs:
        if cell.recipe.protocol == "paper" or not task_of(cell.recipe).takes_frames_as_they_come(cell.recipe):
            cells.append(cell)
            continue
        if id(manifest) not in common:
            unreadable = unreadable_among(paths := list(dict.fromkeys(sample.path for sample in manifest.samples)))
            rates = [1 / timeline_of(path).step for path in paths if path not in unreadable]
            common[id(manifest)] = fps = round(median_low(rates), 3) if rates and differ(*rates) else None
            if fps:
                say(f"The videos have {min(rates):.3g} to {max(rates):.3g} fps, so all are taken at clip.fps={fps:g}.")
        cells.append(_with_fps(cell, fps) if (fps := common[id(manifest)]) else cell)
    return cells


def without_slow_footage(dataset: Dataset, recipe: Recipe) -> Dataset:
    """The dataset, less the clips or recordings in which that model could not measure motion. They are named."""
    manifest = dataset.manifest
    if manifest.recordings:
        rates = {sample: 1 / timeline_of(sample.path).step for sample in manifest.samples}
    else:
        rates = {clip.sample: clip.length.frames / clip.length.seconds for clip in dataset.clips}
    if not rates or not (fps := task_of(recipe).motion_fps(recipe, median_low(rates.values()))):
        return dataset
    if not (causes := {sample: cause for sample, rate in rates.items() if (cause := too_slow(rate, fps))}):
        return dataset

    def rest() -> Dataset:
        skipped = [Skipped(str(sample.path), cause) for sample, cause in causes.items()]
        if not (samples := [sample for sample in manifest.samples if sample not in causes]):
            raise BustleError(
                f"{dataset.where}: all the footage is too slow. {skipped[0].path}: {skipped[0].cause}. "
                f"clip.fps={min(rates.values()):.3g} trains a model at its rate."
            )
        report_skipped(skipped)
        kept = replace(manifest, samples=samples, skipped=[*manifest.skipped, *skipped])
        clips = [clip for clip in dataset.clips if clip.sample not in causes]
        return Dataset(dataset.where, kept, clips, dataset.before_decoding)

    return dataset.derived(repr(causes), rest)
