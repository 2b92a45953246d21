"""A table as a file in `experiments/` describes it: its grid, its published values and its claims."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from bustle.support.errors import BustleError, require_at_least, require_choice, unknown
from bustle.support.files import listing, subfolders
from bustle.sweep.config import shipped
from bustle.sweep.table_file import at, overrides_in, read, typed

FIGURE_KINDS = ("confusion", "tsne", "curves", "roc", "charts", "grid", "bars", "frames")
DRAWN_ON_FRAMES = ("labels", "answers", "people", "groups", "votes")
CLAIM_METRICS = ("accuracy", "balanced_accuracy", "auc")


@dataclass
class Claim:
    """That cells with `axis=better` are more accurate than the same cells with `axis=than`."""

    axis: str
    better: str
    than: str
    metric: str = "accuracy"  # One of CLAIM_METRICS.


@dataclass
class Figure:
    title: str
    kind: str  # One of FIGURE_KINDS.
    where: dict[str, list[str]] = field(default_factory=dict)
    metrics: list[str] = field(default_factory=list)  # What bars show. A grid shows the first, or accuracy.
    value: str = "loss"  # What curves show: loss, bce or accuracy.
    file: str = ""  # For charts: the file under each run's tables/ whose charts to draw. Empty for all.
    draw: str = "labels"  # What frames show: one of DRAWN_ON_FRAMES.
    count: int = 2  # Of frames, for each class.

    def __post_init__(self) -> None:
        if self.kind not in FIGURE_KINDS:
            raise unknown("kind of figure", self.kind, FIGURE_KINDS)
        require_choice("draw", self.draw, DRAWN_ON_FRAMES)
        require_at_least("count", self.count, 1)


@dataclass
class Experiment:
    title: str = "Results"
    paper: str = ""
    datasets: list[str] = field(default_factory=list)  # The paper's, as `data=` options.
    overrides: list[str] = field(default_factory=list)
    grid: dict[str, list[Any]] = field(default_factory=dict)
    variants: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # For an axis of names: each's overrides.
    columns: str | None = None  # The axis that runs across the table.
    metrics: list[str] = field(default_factory=lambda: ["accuracy"])  # With none, there is no main table.
    labels: dict[str, str] = field(default_factory=dict)  # How the paper writes the axes' values.
    published: list[dict[str, Any]] = field(default_factory=list)  # Each has `where`, then values by metric.
    cited: dict[str, float] = field(default_factory=dict)  # From other work, in the first of the metrics.
    published_confusion: dict[str, list[int]] = field(default_factory=dict)
    model_sizes: str = ""  # If given, the title of a table of the networks' sizes.
    layers: str = ""  # If given, the title of a table of each network's layers.
    claims: list[Claim] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)  # Files under each run's tables/ to show.
    notes: list[str] = field(default_factory=list)

    @property
    def by_dataset(self) -> bool:
        """Whether the dataset is an axis."""
        return len(self.datasets) > 1 or bool(self.cited)

    @property
    def quotes(self) -> bool:
        """Whether published values stand beside the measured ones."""
        return bool(self.paper or self.published or self.cited)


def _files_in(folder: Path) -> list[Path]:
    return [file for file in listing(folder) if file.suffix in {".yaml", ".yml"}] if folder.is_dir() else []


def catalogue(config_dir: Path | None = None) -> dict[str, Path]:
    """Each table's name, which is its path under `experiments/`, and its file. A user's file wins."""
    ours, own = shipped("experiments"), config_dir and config_dir / "experiments"
    folders = subfolders(ours)
    files = {f"{folder.name}/{file.stem}": file for folder in folders for file in _files_in(folder)}
    if own and own.resolve() != ours.resolve():
        found = (file for folder in (own, *subfolders(own)) for file in _files_in(folder))
        files |= {file.relative_to(own).with_suffix("").as_posix(): file for file in found}
    return files


def is_users_own(file: Path) -> bool:
    return not file.is_relative_to(shipped("experiments"))


def _with_variants(content: dict[str, Any]) -> dict[str, Any]:
    """An axis that maps names to overrides keeps only its names in `grid`."""
    if "variants" in content:
        raise BustleError("variants: name them under an axis of `grid`, each with its overrides.")
    grid, variants = typed(dict[str, Any], content.get("grid") or {}, "grid"), {}
    for axis, values in grid.items():
        if values in (None, [], {}):
            raise BustleError(f"grid.{axis}: it has no values.")
        if isinstance(values, dict):
            if axis in {"data", "modality", "seed"}:
                raise BustleError(f"grid.{axis}: an axis of named overrides needs another name, such as `method`.")
            variants[axis], grid[axis] = {name: overrides_in(own) for name, own in values.items()}, list(values)
        grid[axis] = list(dict.fromkeys(typed(list[str], grid[axis], f"grid.{axis}")))
    return content | {"grid": grid, "variants": variants, "overrides": overrides_in(content.get("overrides"))}


def _published(entry: dict[str, Any], key: str) -> dict[str, Any]:
    where = dict[str, list[str]]
    return {name: typed(where if name == "where" else float, own, f"{key}.{name}") for name, own in entry.items()}


def load(file: Path) -> Experiment:
    with at(file):
        content = typed(dict[str, Any], read(file))
        if not content:
            raise BustleError("it is empty.")
        table = typed(Experiment, _with_variants(content))
        return replace(table, published=[_published(own, f"published[{n}]") for n, own in enumerate(table.published)])


def select(name: str, config_dir: Path | None = None) -> dict[str, Experiment]:
    """One table, one paper's tables, or all."""
    files = catalogue(config_dir)
    chosen = [name] if name in files else [table for table in files if name in {"all", table.partition("/")[0]}]
    if not chosen:
        mistake = unknown("table", name, {"all", *files, *(table.partition("/")[0] for table in files)})
        raise BustleError(f"{mistake} A table of your own is DIR/experiments/NAME.yaml, with --config-dir DIR.")
    return {table: load(files[table]) for table in chosen}


def where_to_get(layout: str) -> str:
    return yaml.safe_load((shipped("experiments") / "datasets.yaml").read_bytes()).get(layout, "")
