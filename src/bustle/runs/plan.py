"""Turning a grid into jobs: each with its recipe, its clips, its split, its folder and its identity."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

from bustle.data.cache import content_key, key_of
from bustle.data.ingest import Ingest, Spread
from bustle.data.manifest import Manifest
from bustle.data.recordings import readable
from bustle.data.splits import Split
from bustle.downloads import KINETICS_X3D_M
from bustle.errors import BustleError
from bustle.runs.config import Choices, Configs
from bustle.runs.dataset import Dataset, report_skipped, require_classes
from bustle.runs.recorded import Recorded, key_of_recordings
from bustle.runs.sources import Source
from bustle.tasks.code_key import code_key
from bustle.tasks.recipe import STREAMS, Recipe


@dataclass(frozen=True)
class Cell:
    """One point of a grid, before any video is opened."""

    axes: Mapping[str, str]
    overrides: Sequence[str]
    recipe: Recipe
    source: Source
    streams: Sequence["Cell"] = ()  # For two-stream: the RGB and the flow cell that it fuses.

    @property
    def name(self) -> str:
        """Safe as a folder name on any system, and different for different axes."""
        text = ",".join(f"{key}={value}" for key, value in self.axes.items()) or "run"
        safe = re.sub(r"[^\w.,=+ -]", "_", text)
        return safe if safe == text and len(safe.encode()) < 200 else f"{safe[:60]}-{key_of(text)[:8]}"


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


def expand(configs: Configs, choices: Choices, sources: Sequence[Source], axes: Sequence[str]) -> list[Cell]:
    """Every combination. A key is an axis if it takes several values, or is listed in `axes`."""
    varied = [key for key, values in choices.items() if key in axes or len(values) > 1]
    cells: dict[tuple[str, ...], Cell] = {}

    def cell(source: Source, chosen: dict[str, str]) -> Cell:
        overrides = [f"data={source.layout}", *(f"{key}={value}" for key, value in chosen.items())]
        if (known := (source.name, *overrides)) not in cells:
            recipe = configs.recipe(overrides)
            if recipe.encoder and recipe.modality != "rgb":
                raise BustleError("This model has a frozen encoder of RGB frames, so it takes only modality=rgb.")
            named = {"data": source.name} if len(sources) > 1 or "data" in axes else {}
            named |= {key.lstrip("+"): chosen[key] for key in varied}
            fused = recipe.modality == "two_stream"
            streams = [cell(source, chosen | {"modality": stream}) for stream in STREAMS if fused]
            streams = [replace(s, axes={**s.axes, "modality": s.recipe.modality}) for s in streams]
            cells[known] = Cell(named, overrides, recipe, source, streams)
        return cells[known]

    combinations = [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]
    return [cell(source, chosen) for source in sources for chosen in combinations]


def trainings(cells: Sequence[Cell]) -> list[Cell]:
    return list({stream.name: stream for cell in cells for stream in cell.streams or [cell]}.values())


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
