"""A grid's results, as the tables and figures take them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bustle.runs.folder import Run
from bustle.sweep.experiment import Experiment

# The axes along which a grid only repeats its trainings, so that tables and claims pool them, and their plural names.
REPEATS = {"seed": "seeds", "split.seed": "splits", "data.split": "splits"}


@dataclass(frozen=True)
class Result:
    axes: Mapping[str, str]
    run: Run | None = None
    status: str = "done"  # Without a run: "failed" or "not run".
    dataset: str = ""  # The `data=` option, under which published values are filed.
    as_published: bool = False  # Whether data, scale, protocol and recipe are all the paper's.

    def matches(self, where: Mapping[str, Any]) -> bool:
        """An axis that this grid does not have matches anything."""
        axes = {**self.axes, "data": self.dataset}
        wanted = {key: value if isinstance(value, list) else [value] for key, value in where.items()}
        return all(key not in axes or axes[key] in map(str, values) for key, values in wanted.items())


@dataclass(frozen=True)
class Results:
    experiment: Experiment
    cells: Sequence[Result]
    notes: Sequence[str] = ()

    @property
    def axes(self) -> list[str]:
        return list(self.cells[0].axes)

    @property
    def finished(self) -> list[tuple[Result, Run]]:
        return [(cell, cell.run) for cell in self.cells if cell.run]

    @property
    def simulated(self) -> bool:
        return any(run.metrics["synthetic"] for _, run in self.finished)

    @property
    def stamp(self) -> str:
        """What every table and figure must say about the footage."""
        if not self.simulated:
            return ""
        return f"{'' if all(run.metrics['synthetic'] for _, run in self.finished) else 'partly '}simulated footage"

    def titled(self, title: str) -> str:
        return f"{title} ({self.stamp})" if self.simulated else title

    def values(self, axis: str) -> list[str]:
        return list(dict.fromkeys(cell.axes[axis] for cell in self.cells))

    def label(self, axis: str, value: str) -> str:
        plain = axis in {"data", "model", "loss", "modality", "protocol", "run", *self.experiment.variants}
        return self.experiment.labels.get(value, value if plain else f"{axis}={value}")

    @cached_property
    def _varied(self) -> set[str]:
        return {axis for axis in self.axes if len(self.values(axis)) > 1}

    @property
    def repeats(self) -> list[str]:
        """The varied axes that are pooled. The spread is taken along the first, after the mean over the others."""
        return [axis for axis in REPEATS if axis in self._varied]

    def name(self, cell: Result, without: Iterable[str] = ()) -> str:
        shown = [axis for axis in cell.axes if axis not in without and axis in self._varied]
        return ", ".join(self.label(axis, cell.axes[axis]) for axis in shown) or (
            cell.run.record["dataset"] if cell.run else ""
        )

    def named(self, where: Mapping[str, Any] | None = None) -> list[tuple[str, Run]]:
        return [(self.name(cell), run) for cell, run in self.finished if cell.matches(where or {})]

    def grouped(
        self, axes: Sequence[str], cells: Iterable[Result] | None = None
    ) -> dict[tuple[str, ...], list[Result]]:
        groups: dict[tuple[str, ...], list[Result]] = {}
        for cell in self.cells if cells is None else cells:
            groups.setdefault(tuple(cell.axes[axis] for axis in axes), []).append(cell)
        return groups

    def published(self, cell: Result, metric: str) -> float | None:
        entries = (entry for entry in self.experiment.published if cell.matches(entry.get("where", {})))
        return next((entry[metric] for entry in entries if metric in entry), None)
