"""Turning a grid into jobs: each with its recipe, its clips, its split, its folder and its identity."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from bustle.data.cache.entries import content_key, key_of
from bustle.data.cache.ingest import Ingest, Spread
from bustle.data.manifest import Manifest
from bustle.data.recordings import readable
from bustle.data.splits.clips import Split
from bustle.runs.dataset import Dataset, report_skipped, require_classes
from bustle.runs.recorded import Recorded, key_of_recordings
from bustle.support.downloads import KINETICS_X3D_M
from bustle.support.errors import BustleError
from bustle.sweep.grid import Cell
from bustle.training.code_key import code_key


@dataclass(frozen=True)
class Job:
    cell: Cell
    manifest: Manifest
    split: Split
    identity: str  # Equal for any two jobs that would give the same result.
    pretrained: Path | None = None
    streams: Sequence["Job"] = ()
    folder: Path = field(default_factory=Path)
    group: str = ""

    @property
    def overrides(self) -> Sequence[str]:
        return self.cell.overrides


def _pretrained_file(name: str | None) -> Path | None:
    if name != "kinetics":
        if name and not Path(name).expanduser().is_file():
            raise BustleError(f"pretrained={name}: there is no such file.")
        return Path(name).expanduser().absolute() if name else None
    return KINETICS_X3D_M.fetch()


def _job(cell: Cell, dataset: Dataset | Recorded) -> Job:
    manifest, split, split_key = dataset.for_recipe(cell.recipe).split_for(cell.recipe)
    if streams := [_job(stream, dataset) for stream in cell.streams]:
        return Job(cell, manifest, split, key_of([stream.identity for stream in streams]), streams=streams)
    pretrained = _pretrained_file(cell.recipe.pretrained)
    settings = asdict(cell.recipe) | {"pretrained": pretrained and content_key(pretrained)}
    if cell.recipe.group:
        from bustle.tasks.group.people import People

        people = People.of(cell.recipe, manifest.classes)
        # The detector counts by what it found: crops are in the split already.
        settings["detector"] = None if manifest.crops else [people.key(clip) for clip in split.clips]
    for irrelevant in ("data", "machine", "logger", "wandb"):
        del settings[irrelevant]
    return Job(
        cell,
        manifest,
        split,
        key_of(settings, code_key(settings), split_key, key_of_recordings(manifest.watched)),
        pretrained,
    )


def plan(
    cells: Sequence[Cell], before_decoding: Callable[[Sequence[Cell], Manifest], None], spread: Spread | None = None
) -> list[Job]:
    """Read each dataset, cache its frames and split it. All bad input shows here, before any training."""

    def dataset_of(cell: Cell) -> str:
        return key_of(cell.source.name, cell.recipe.data)

    users = defaultdict(list)
    for cell in cells:
        users[dataset_of(cell)].append(cell)
    manifests = {key: cell.source.read(cell.recipe.data) for key, (cell, *_) in users.items()}
    datasets: dict[str, Dataset | Recorded] = {}
    for key, manifest in manifests.items():
        source = users[key][0].source
        if manifest.recordings:
            report_skipped((manifest := readable(manifest)).skipped)
            datasets[key] = Recorded(source.path or source.name, manifest, partial(before_decoding, users[key]))
            continue
        require_classes(manifest, source.path)
        ingest = Ingest(
            manifest, list({cell.recipe.clip for cell in users[key] if manifest.crops or not cell.recipe.group})
        )
        if len(ingest.missing) > len(manifest.samples) / 2:
            before_decoding(users[key], manifest)
        manifest, clips = ingest.run(spread)
        report_skipped(manifest.skipped)
        datasets[key] = Dataset(source.path or source.name, manifest, clips)
    return [_job(cell, datasets[dataset_of(cell)]) for cell in cells]
