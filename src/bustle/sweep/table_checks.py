"""Refusing a table whose claims, figures or rows speak of what its grid does not have."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bustle.support.errors import BustleError, require_choice
from bustle.sweep.config import Configs, is_for_hydra
from bustle.sweep.experiment import CLAIM_METRICS, Experiment
from bustle.sweep.table_file import as_text, at

_CURVES = ("loss", "bce", "accuracy")


def _overrides(table: Experiment) -> Iterator[tuple[str, str]]:
    """Every override in the file, after its key there."""
    yield from (("overrides", text) for text in table.overrides)
    for axis, values in table.grid.items():
        if rows := table.variants.get(axis):
            yield from ((f"grid.{axis}.{name}", text) for name, own in rows.items() for text in own)
        else:
            yield from ((f"grid.{axis}", f"{axis}={value}") for value in values)


def _check_overrides(table: Experiment, configs: Configs) -> None:
    axis_of: dict[str, str] = {}
    for place, text in _overrides(table):
        with at(place):
            ((key, values),) = configs.parse([text]).items()
            if key == "data" or is_for_hydra(text):
                raise BustleError(f"{text} belongs {'under `datasets`' if key == 'data' else 'on the command line'}.")
            if len(values) > 1:
                raise BustleError(f"{text} has several values. Make it an axis of the grid, as a list.")
            axis = next((axis for axis in table.variants if place.startswith(f"grid.{axis}.")), key)
            if place != "overrides" and axis_of.setdefault(key, axis) != axis:
                raise BustleError(f"the axes '{axis_of[key]}' and '{axis}' both set {key}.")


def _check_where(table: Experiment, where: Mapping[str, Any], configs: Configs) -> None:
    axes = {"data": configs.options("data"), "protocol": ["paper", "by_scene"]} | table.grid
    for axis, values in where.items():
        require_choice("axis", axis, tuple(axes))
        for value in values if isinstance(values, list) else [values]:
            require_choice(f"value of {axis}", as_text(value), tuple(axes[axis]))


def _require_axis(table: Experiment, axis: str) -> None:
    if not table.grid:
        raise BustleError(f"'{axis}' must be an axis, and there is no grid.")
    require_choice("axis", axis, tuple(table.grid))


def check(table: Experiment, configs: Configs) -> None:
    with at("datasets"):
        for layout in table.datasets:
            require_choice("dataset", layout, tuple(configs.options("data")))
    _check_overrides(table, configs)
    if table.columns:
        with at("columns"):
            _require_axis(table, table.columns)
    for index, claim in enumerate(table.claims):
        with at(f"claims[{index}]"):
            _require_axis(table, claim.axis)
            require_choice("metric", claim.metric, CLAIM_METRICS)
            _check_where(table, {claim.axis: [claim.better, claim.than]}, configs)
            if claim.axis in {"protocol", "split.seed", "data.split"} or claim.better == claim.than:
                raise BustleError("a claim compares two different methods on the same test clips.")
    for index, figure in enumerate(table.figures):
        with at(f"figures[{index}]"):
            _check_where(table, figure.where, configs)
            require_choice("value", figure.value, _CURVES)
            if figure.kind == "bars" and not figure.metrics:
                raise BustleError("bars need `metrics`, such as [accuracy].")
    for index, entry in enumerate(table.published):
        with at(f"published[{index}]"):
            _check_where(table, entry.get("where", {}), configs)


@contextmanager
def blaming(file: Path, table: Experiment, given: Mapping[str, Any]) -> Iterator[None]:
    """Names the file and the key in an error about one of its overrides. `given` are the command line's."""
    try:
        yield
    except BustleError as error:
        message = str(error).partition("Did you mean")[0]
        for place, text in _overrides(table):
            key, _, value = text.lstrip("+~").partition("=")
            named = message.startswith((f"{key} ", f"{key}:")) or f"'{key}'" in message or f"{key}={value}" in message
            if key not in given and (named or f"Unknown {key} '{value}'" in message):
                raise BustleError(f"{file}: {place}: {error}") from error
        raise
