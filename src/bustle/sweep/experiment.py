"""A paper's table as `experiments/` describes it: its grid, its published values and its claims."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from bustle.support.errors import BustleError, require_at_least, require_choice, unknown
from bustle.support.files import listing, subfolders
from bustle.sweep.config import shipped

CLAIM_METRICS = ("accuracy", "balanced_accuracy")
FIGURE_KINDS = ("confusion", "tsne", "curves", "roc", "charts", "grid", "bars", "frames")
DRAWN_ON_FRAMES = ("labels", "answers", "people", "groups", "votes")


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


def catalogue() -> dict[str, Path]:
    """`paper/table` -> its file."""
    papers = subfolders(shipped("experiments"))
    return {f"{paper.name}/{file.stem}": file for paper in papers for file in listing(paper) if file.suffix == ".yaml"}


def load(file: Path) -> Experiment:
    try:
        merged = OmegaConf.merge(OmegaConf.structured(Experiment), yaml.safe_load(file.read_bytes()))
        experiment = cast(Experiment, OmegaConf.to_object(merged))
    except (OmegaConfBaseException, yaml.YAMLError) as error:
        raise BustleError(f"{file}: {error}") from error
    return replace(experiment, grid={axis: list(map(str, values)) for axis, values in experiment.grid.items()})


def select(name: str) -> dict[str, Experiment]:
    """One table, one paper's tables, or all."""
    files = catalogue()
    chosen = [table for table in files if name in {"all", table, table.partition("/")[0]}]
    if not chosen:
        raise unknown("table", name, {"all", *files, *(table.partition("/")[0] for table in files)})
    return {table: load(files[table]) for table in chosen}


def where_to_get(layout: str) -> str:
    return yaml.safe_load((shipped("experiments") / "datasets.yaml").read_bytes()).get(layout, "")
