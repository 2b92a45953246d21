"""From a table's file to its cells."""

from collections.abc import Sequence
from dataclasses import replace

from bustle.support.errors import require_choice
from bustle.sweep.config import Choices
from bustle.sweep.experiment import Experiment
from bustle.sweep.grid import Cell, combinations
from bustle.sweep.request import CellRequest
from bustle.sweep.sources import Source


def narrowed(table: Experiment, overrides: Sequence[str]) -> tuple[Experiment, list[str]]:
    """The table with only the variants that overrides such as `method=a,b` choose, and the other overrides."""
    grid, others = dict(table.grid), []
    for text in overrides:
        axis, _, value = text.partition("=")
        if axis not in table.variants:
            others.append(text)
            continue
        grid[axis] = [value] if value in table.variants[axis] else list(dict.fromkeys(value.split(",")))
        for name in grid[axis]:
            require_choice(axis, name, tuple(table.variants[axis]))
    return replace(table, grid=grid), others


def _settings(request: CellRequest, table: Experiment, variants: dict[str, str]) -> Choices:
    return request.configs.parse([text for axis, name in variants.items() for text in table.variants[axis][name]])


def overruled(request: CellRequest, table: Experiment) -> list[str]:
    """A note for each variant that the command line has made into something other than its name says."""
    notes = []
    for axis, name in [(one, name) for one in table.variants for name in table.grid[one]]:
        own = _settings(request, table, {axis: name})
        used = request.over(own).choices
        if lost := [f"{key}={values[0]}" for key, values in own.items() if used.get(key) != values]:
            notes.append(f"{table.labels.get(name, name)}: the command line replaced its {' and '.join(lost)}.")
    return notes


def _named(cell: Cell, variants: dict[str, str], spelling: dict[tuple[str, str], str]) -> Cell:
    data = {"data": cell.axes["data"]} if "data" in cell.axes else {}
    axes = data | variants | {axis: spelling.get((axis, value), value) for axis, value in cell.axes.items()}
    return replace(cell, axes=axes, streams=[_named(stream, variants, spelling) for stream in cell.streams])


def cells_of(request: CellRequest, table: Experiment, sources: Sequence[Source], *, users_own: bool) -> list[Cell]:
    """Every cell. What a user's own file sets is like an override of theirs: it is obeyed or refused."""
    configs, axes = request.configs, {axis: own for axis, own in table.grid.items() if axis not in table.variants}
    shared = configs.parse(table.overrides)
    if table.columns in axes and not users_own:
        axes[table.columns] = [*axes[table.columns], *configs.added_options(table.columns)]
    defaults = ({"protocol": ["paper"]} if table.paper else {}) | shared | axes
    # Hydra rewrites the command line's `true` as `True`, and claims and labels go by the file's spelling.
    spelling = {(a, configs.override(f"{a}={v}").get_value_element_as_str()): v for a in axes for v in axes[a]}
    cells = []
    for variants in combinations({axis: table.grid[axis] for axis in table.variants}):
        own = request.over((shared if users_own else {}) | _settings(request, table, variants))
        if users_own:
            own.choices = own.choices | axes | request.choices
        found = own.cells(sources, defaults, [*axes, *["data"] * table.by_dataset])
        cells += [_named(cell, variants, spelling) for cell in found]
    order = list(dict.fromkeys(cell.source.name for cell in cells))
    return sorted(cells, key=lambda cell: order.index(cell.source.name)) if table.variants else cells
