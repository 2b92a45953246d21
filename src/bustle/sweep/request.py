"""From overrides and `--data` paths to composed cells.

A command's defaults lie under an experiment's choices, and the user's overrides over both.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from bustle.support.errors import BustleError
from bustle.sweep.config import Choices, Configs, is_for_hydra
from bustle.sweep.grid import Cell, combinations, expand
from bustle.sweep.presets import chosen_by, is_preset
from bustle.sweep.sources import CROPS, FOR_ANOMALIES, SIMULATED, Finder, Source
from bustle.tasks.lookup import task_of
from bustle.tasks.recipe import Recipe


def _for_task(recipe: Recipe, source: Source) -> tuple[str, Mapping[str, str]]:
    """The layout in which a recipe's task reads a source, and the defaults that go with it."""
    task = task_of(recipe)
    return task.layouts.get(source.layout, source.layout), {} if source.path else task.simulated_defaults


def _for_data(sources: Sequence[Source]) -> Choices:
    """The defaults that suit these datasets. Real footage gets the paper's scale; simulated, the small one."""
    defaults = {"task": ["anomaly"]} if all(source.layout in FOR_ANOMALIES for source in sources) else {}
    defaults |= {"model": ["glbrf"]} if all(source.layout == CROPS for source in sources) else {}
    return defaults | {"scale": ["paper" if any(source.path for source in sources) else "small"]}


class CellRequest:
    """The user's overrides and paths. `choices` holds the overrides but for `data=`, whose values are `layouts`."""

    def __init__(self, configs: Configs, overrides: Sequence[str], paths: Sequence[Path]) -> None:
        for override in filter(is_for_hydra, overrides):
            raise BustleError(f"{override}: only train, reproduce and prepare take Hydra's own settings.")
        self.configs, self.paths = configs, paths
        self.finder = Finder(configs, paths)
        self.choices = configs.parse(overrides)
        self.layouts = self.choices.pop("data", [])

    def _presets(self, choices: Choices) -> list[dict[str, str]]:
        return combinations({key: own for key, own in choices.items() if is_preset(self.configs, f"{key}={own[0]}")})

    def _chosen_by(self, presets: dict[str, str]) -> dict[str, str]:
        chosen = chosen_by(self.configs, [f"{key}={value}" for key, value in presets.items()])
        if self.layouts or (self.paths and chosen.get("data") in SIMULATED):  # The user has named other data.
            chosen.pop("data", None)
        return chosen

    def over(self, settings: Choices) -> Self:
        """This request with further overrides, which give way to its own and to what its experiments choose."""
        taken = {key for presets in self._presets(self.choices) for key in self._chosen_by(presets)}
        both = copy.copy(self)
        both.choices = {key: values for key, values in settings.items() if key not in taken} | self.choices
        return both

    def named_layouts(self) -> list[str]:
        """The layouts that `data=` names, or else those of the experiments, if each names one."""
        named = [self._chosen_by(presets).get("data", "") for presets in self._presets(self.choices)]
        return self.layouts or list(dict.fromkeys(named if all(named) else []))

    def sources(self) -> list[Source]:
        return self.finder.forced(layouts) if (layouts := self.named_layouts()) else self.finder.detected()

    def _suit_task(
        self, preset: dict[str, str], source: Source, chosen: dict[str, str]
    ) -> tuple[Source, dict[str, str]]:
        overrides = [f"data={source.layout}", *(f"{key}={value}" for key, value in chosen.items())]
        try:
            recipe = self.configs.recipe(overrides)
        except BustleError as fault:  # A value may belong to the layout that the task reads. Else `expand` fails too.
            try:
                recipe = self.configs.recipe(list(filter(self.configs.is_group, overrides)))
            except BustleError:
                raise fault from None
        layout, defaults = _for_task(recipe, source)
        return replace(source, layout=layout), {key: defaults[key] for key in defaults if key not in preset} | chosen

    def cells(
        self,
        sources: Sequence[Source],
        defaults: Choices | None = None,
        axes: Sequence[str] = (),
        point: Choices | None = None,
    ) -> list[Cell]:
        """Every combination. `defaults` and `axes` are the command's, and `point` holds a search's values."""
        asked, grids = self.choices | (point or {}), []
        for presets in self._presets(asked):
            preset = self._chosen_by(presets)
            own = self.finder.forced([preset["data"]]) if "data" in preset else sources
            under = _for_data(own) | (defaults or {})
            kept = [key for key in under if key not in preset or key in axes]
            choices = {key: [preset[key]] if key in preset else under[key] for key in kept}
            grids.append((preset, own, choices | asked | {key: [value] for key, value in presets.items()}))
        named = [*axes, *(key for key in asked if len(asked[key]) > 1), *(point or {})]
        named += ["data"] if any(len(own) > 1 for _, own, _ in grids) else []
        return [
            replace(cell, asked=[key.lstrip("+~") for key in (*asked, *preset)])
            for preset, own, choices in grids
            for cell in expand(self.configs, choices, own, named, partial(self._suit_task, preset))
        ]


def cells_for(overrides: Sequence[str], paths: Sequence[Path] = (), config_dir: Path | None = None) -> list[Cell]:
    """The cells that `bustle train` composes for these overrides and `--data` paths."""
    request = CellRequest(Configs(config_dir), overrides, paths)
    return request.cells(request.sources())
