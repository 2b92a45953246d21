"""Turning a grid's cells into jobs: each with its samples, its split and its identity."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from bustle.data.cache.entries import content_key, key_of
from bustle.data.cache.ingest import Ingest, Spread
from bustle.data.manifest import Manifest
from bustle.data.normal import described
from bustle.data.recordings import readable
from bustle.data.splits.clips import Split
from bustle.runs.identity import Ingredients
from bustle.support.errors import BustleError
from bustle.support.progress import say
from bustle.sweep.grid import Cell
from bustle.sweep.options import require_effects
from bustle.sweep.rates import at_one_rate, without_slow_footage
from bustle.tasks.base import Task
from bustle.tasks.dataset import Dataset, report_skipped, require_classes
from bustle.tasks.job import TrainingJob
from bustle.tasks.lookup import task_of
from bustle.tasks.recipe import Recipe
from bustle.tasks.recordings import key_of_recordings
from bustle.training.freezing import frozen_network
from bustle.training.sources import KINETICS, pretrained_file

BeforeDecoding = Callable[[Sequence[Cell], Manifest], None]


@dataclass(frozen=True)
class Job:
    """A cell that is ready to run."""

    cell: Cell
    manifest: Manifest
    split: Split
    identity: str  # Equal for any two jobs that would give the same result.
    normal: Sequence[str] | None = None  # The classes that raise no alarm.
    ingredients: Ingredients | None = None  # Of the identity. Two-stream has those of its streams.
    pretrained: Path | None = None
    streams: Sequence["Job"] = ()
    folder: Path = field(default_factory=Path)
    group: str = ""

    @property
    def overrides(self) -> Sequence[str]:
        return self.cell.overrides

    @property
    def task(self) -> Task[Any]:
        return task_of(self.cell.recipe)

    @property
    def training(self) -> TrainingJob[Any]:
        """What its task is handed."""
        return TrainingJob(self.cell.recipe, self.manifest, self.split, self.folder, self.normal, self.pretrained)

    @property
    def cache_key(self) -> tuple[object, ...]:
        """Equal for jobs that mostly need the same cache entries."""
        recipe = self.cell.recipe
        return id(self.split.clips), recipe.task, recipe.clip, recipe.modality, str(recipe.encoder)


def _pretrained_file(recipe: Recipe) -> Path | None:
    network = frozen_network(recipe.encoder)
    if recipe.encoder and not network and recipe.pretrained == KINETICS:  # It is meant for a grid's other models.
        return None
    if network and not recipe.pretrained:
        say("The frozen network has random weights, so this run only tries things out. Pass pretrained=kinetics.")
    return pretrained_file(recipe.pretrained, recipe.kinetics, network or recipe.model)


def _job(cell: Cell, dataset: Dataset) -> Job:
    recipe, task = cell.recipe, task_of(cell.recipe)
    samples = task.split(recipe, without_slow_footage(dataset, recipe))
    manifest, split, normal = samples.manifest, samples.split, task.normal_classes(recipe, samples.manifest)
    if streams := [_job(stream, dataset) for stream in cell.streams]:
        return Job(cell, manifest, split, key_of([stream.identity for stream in streams]), normal, streams=streams)
    if not split.members(0, "val"):
        recipe.require_no_validation()
    pretrained = _pretrained_file(recipe)
    settings = recipe.result_settings() | {"pretrained": pretrained and content_key(pretrained), "normal": normal}
    del settings["data"]  # It counts by the samples that it gives.
    data = key_of(samples.key, key_of_recordings(manifest.watched))
    ingredients = Ingredients.of(settings | task.identity(recipe, samples), task.training_code, data)
    start = None if frozen_network(recipe.encoder) else pretrained  # Else they are the encoder's.
    return Job(cell, manifest, split, ingredients.identity, normal, ingredients, start)


def _opened(cells: Sequence[Cell], listed: Manifest, before: BeforeDecoding, spread: Spread | None) -> Dataset:
    """The dataset that those cells share, less what does not decode. Clips get the frames that any of them needs."""
    where = cells[0].source.path or cells[0].source.name
    if listed.recordings:
        report_skipped((manifest := readable(listed)).skipped)
        if not manifest.samples:
            raise BustleError(f"{where}: no recording is readable.")
        return Dataset(where, manifest, before_decoding=partial(before, cells))
    require_classes(listed, where)
    formats = {form for cell in cells for form in task_of(cell.recipe).clip_formats(cell.recipe, listed)}
    ingest = Ingest(listed, list(formats))
    if len(ingest.missing) > len(listed.samples) / 2:
        before(cells, listed)
    manifest, clips = ingest.run(spread)
    report_skipped(manifest.skipped)
    return Dataset(where, manifest, clips)


def plan(cells: Sequence[Cell], before_decoding: BeforeDecoding, spread: Spread | None = None) -> list[Job]:
    """Read each dataset, cache its frames and split it. All bad input shows here, before any training."""

    def dataset_of(cell: Cell) -> str:
        return key_of(cell.source.name, cell.recipe.data, cell.recipe.normal)

    users = defaultdict(list)
    for cell in cells:
        users[dataset_of(cell)].append(cell)
    listed = {key: cell.source.read(cell.recipe.data, cell.recipe.normal) for key, (cell, *_) in users.items()}
    pairs = [(cell, listed[dataset_of(cell)]) for cell in cells]
    require_effects(pairs)
    alarms = [described(own.classes, task_of(c.recipe).normal_classes(c.recipe, own)) for c, own in pairs]
    for line in dict.fromkeys(alarms):
        say(line)
    cells = at_one_rate(pairs)
    users = defaultdict(list, {key: [cell for cell in cells if dataset_of(cell) == key] for key in users})
    datasets = {key: _opened(users[key], manifest, before_decoding, spread) for key, manifest in listed.items()}
    return [_job(cell, datasets[dataset_of(cell)]) for cell in cells]
