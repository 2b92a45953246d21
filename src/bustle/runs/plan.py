"""Turning a grid into jobs: each with its recipe, its clips, its split, its folder and its identity."""

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from bustle.data.cache import cache_root, content_key, key_of
from bustle.data.ingest import Clip, Ingest
from bustle.data.manifest import Manifest, Skipped
from bustle.data.scenes import Scenes, find_scenes
from bustle.data.splits import Split, split_clips
from bustle.errors import BustleError
from bustle.progress import say
from bustle.runs.config import Choices, Configs
from bustle.runs.sources import Source
from bustle.tasks.code_key import code_key
from bustle.tasks.recipe import STREAMS, Recipe

KINETICS_X3D_M = "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics/X3D_M.pyth"
_MOST_SKIPPED_SHOWN = 10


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
                raise BustleError("This model measures motion by itself, so it takes only modality=rgb.")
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
    path = cache_root() / "downloads" / "X3D_M.pyth"
    if not path.exists():
        from torch.hub import download_url_to_file

        say(f"Downloading {KINETICS_X3D_M}")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            download_url_to_file(KINETICS_X3D_M, str(path), progress=False)
        except OSError as error:
            raise BustleError(f"Cannot download {KINETICS_X3D_M} ({error}). Put that file at {path}.") from error
    return path


def report_skipped(skipped: Sequence[Skipped]) -> None:
    for entry in skipped[:_MOST_SKIPPED_SHOWN]:
        say(f"Left out {entry.path}: {entry.cause}.")
    if len(skipped) > _MOST_SKIPPED_SHOWN:
        say(f"Left out {len(skipped) - _MOST_SKIPPED_SHOWN} more. Each run's skipped.csv lists them all.")


def _require_classes(manifest: Manifest, where: object) -> None:
    present = {sample.label for sample in manifest.samples}
    if empty := [name for name in manifest.classes if name not in present]:
        raise BustleError(f"{where}: the class '{empty[0]}' has no usable clip.")
    if len(manifest.classes) < 2:
        raise BustleError(f"{where}: training needs two classes or more, and there is only '{manifest.classes[0]}'.")


class _Dataset:
    """A dataset whose frames are cached, with each split that is asked of it made once."""

    def __init__(self, source: Source, manifest: Manifest, clips: list[Clip]) -> None:
        report_skipped(manifest.skipped)
        self._where, self._manifest, self._clips = source.path or source.name, manifest, clips
        self._scenes: dict[int, Scenes] = {}
        self._splits: dict[object, tuple[Manifest, Split, str]] = {}

    def split_for(self, recipe: Recipe) -> tuple[Manifest, Split, str]:
        """Also gives a hash of the clips and their parts, which moving the dataset does not change."""
        if (asked := (recipe.protocol, recipe.folds, recipe.split, recipe.seed)) not in self._splits:
            least = self._manifest.paper_min_frames if recipe.protocol == "paper" else 0
            clips = [clip for clip in self._clips if clip.length.frames >= least]
            short = [
                Skipped(clip.sample.id, f"the paper leaves out clips under {least} frames")
                for clip in self._clips
                if clip.length.frames < least
            ]
            manifest = replace(
                self._manifest, samples=[clip.sample for clip in clips], skipped=[*self._manifest.skipped, *short]
            )
            _require_classes(manifest, self._where)
            if least not in self._scenes:
                self._scenes[least] = find_scenes(clips)
            split = split_clips(
                clips,
                self._scenes[least],
                protocol=recipe.protocol,
                folds=recipe.folds,
                shares=recipe.split,
                seed=recipe.seed,
            )
            report_skipped(split.skipped)
            samples = [(clip.sample.id, clip.source, clip.sample.label) for clip in clips]
            self._splits[asked] = manifest, split, key_of(samples, manifest.classes, split.scenes, split.folds)
        return self._splits[asked]


def _job(cell: Cell, dataset: _Dataset) -> Job:
    manifest, split, split_key = dataset.split_for(cell.recipe)
    if streams := [_job(stream, dataset) for stream in cell.streams]:
        return Job(cell, manifest, split, key_of([stream.identity for stream in streams]), streams=streams)
    pretrained = _pretrained_file(cell.recipe.pretrained)
    settings = asdict(cell.recipe) | {"pretrained": pretrained and content_key(pretrained)}
    for irrelevant in ("data", "machine", "wandb"):
        del settings[irrelevant]
    return Job(cell, manifest, split, key_of(settings, code_key(settings), split_key), pretrained)


def plan(cells: Sequence[Cell], before_decoding: Callable[[Sequence[Cell], Manifest], None]) -> list[Job]:
    """Read each dataset, cache its frames and split it. All bad input shows here, before any training."""

    def dataset_of(cell: Cell) -> str:
        return key_of(cell.source.name, cell.recipe.data)

    users = {dataset_of(cell): [other for other in cells if dataset_of(other) == dataset_of(cell)] for cell in cells}
    manifests = {key: cell.source.read(cell.recipe.data) for key, (cell, *_) in users.items()}
    datasets = {}
    for key, manifest in manifests.items():
        source = users[key][0].source
        _require_classes(manifest, source.path)
        ingest = Ingest(manifest, list({cell.recipe.clip for cell in users[key]}))
        if len(ingest.missing) > len(manifest.samples) / 2:
            before_decoding(users[key], manifest)
        datasets[key] = _Dataset(source, *ingest.run())
    return [_job(cell, datasets[dataset_of(cell)]) for cell in cells]
