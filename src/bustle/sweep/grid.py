"""A grid's cells: each combination of overrides, with its recipe and its folder's name."""

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from bustle.data.cache.entries import key_of
from bustle.support.errors import BustleError
from bustle.sweep.config import Choices, Configs
from bustle.sweep.sources import Source
from bustle.tasks.lookup import task_of
from bustle.tasks.recipe import STREAMS, Recipe
from bustle.training.freezing import frozen_network
from bustle.training.sources import KINETICS

Adapt = Callable[[Source, dict[str, str]], tuple[Source, dict[str, str]]]


def _joined(value: str) -> str:
    names = re.fullmatch(r"\[((?:[^\W\d]\w*,?)*)\]", value)
    return names[1].replace(",", "+") or "none" if names else value


@dataclass(frozen=True)
class Cell:
    """One point of a grid, before any video is opened."""

    axes: Mapping[str, str]
    overrides: Sequence[str]
    recipe: Recipe
    source: Source
    streams: Sequence["Cell"] = ()  # For two-stream: the RGB and the flow cell that it fuses.
    asked: Sequence[str] = ()  # The keys that the user set, in overrides or in an experiment.

    @property
    def name(self) -> str:
        """The axes as a folder's name that is safe on any system. A list of options, `[a,b]`, becomes `a+b`."""
        text = ",".join(f"{key}={_joined(value)}" for key, value in self.axes.items()) or "run"
        safe = re.sub(r"[^\w.,=+ -]", "_", text)
        return safe if safe == text and len(safe.encode()) < 200 else f"{safe[:60]}-{key_of(text)[:8]}"


def combinations(choices: Choices) -> list[dict[str, str]]:
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def _for_freezing(recipe: Recipe) -> dict[str, str]:
    """The choices that `freeze=true` brings with it, until they are made."""
    if recipe.freeze and not task_of(recipe).freezes:
        raise BustleError(f"freeze would have no effect: task={recipe.task} trains no pretrained network.")
    if recipe.freeze and not recipe.encoder:
        return {"head": "linear"}
    if not frozen_network(recipe.encoder):
        return {}
    if not recipe.pretrained and recipe.scale != "small":
        raise BustleError("freeze=true would freeze random weights. Pass pretrained=kinetics, or a file of weights.")
    # Like the other frozen encoders, the makers' network is the same at every scale.
    return {"scale": "paper"} if (recipe.pretrained, recipe.scale) == (KINETICS, "small") else {}


def _require_rgb(recipe: Recipe) -> None:
    form = recipe.clip
    if recipe.encoder and recipe.modality != "rgb":
        raise BustleError("This model has a frozen encoder of RGB frames, so it takes only modality=rgb.")
    if (form.mean_and_std or form.aspect != 1) and recipe.modality != "rgb":
        raise BustleError("A model with its own clip.mean, clip.std or clip.aspect takes only modality=rgb.")


def expand(
    configs: Configs, choices: Choices, sources: Sequence[Source], axes: Sequence[str], adapt: Adapt = lambda *own: own
) -> list[Cell]:
    """Every combination, as `adapt` completes it. A key is an axis if it takes several values, or is in `axes`."""
    varied = [key for key, values in choices.items() if key in axes or len(values) > 1]
    cells: dict[tuple[str, ...], Cell] = {}

    def cell(source: Source, chosen: dict[str, str]) -> Cell:
        overrides = [f"data={source.layout}", *(f"{key}={value}" for key, value in chosen.items())]
        if (known := (source.name, *overrides)) not in cells:
            recipe = configs.recipe(overrides)
            if (frozen := _for_freezing(recipe)) and not ("scale" in frozen and "scale" in varied):
                return cell(source, chosen | frozen)
            _require_rgb(recipe)
            named = {"data": source.name} if len(sources) > 1 or "data" in axes else {}
            named |= {key.lstrip("+"): chosen[key] for key in varied}
            fused = recipe.modality == "two_stream"
            streams = [cell(source, chosen | {"modality": stream}) for stream in STREAMS if fused]
            streams = [replace(s, axes={**s.axes, "modality": s.recipe.modality}) for s in streams]
            cells[known] = Cell(named, overrides, recipe, source, streams)
        return cells[known]

    return [cell(*adapt(source, chosen)) for source in sources for chosen in combinations(choices)]


def trainings(cells: Sequence[Cell]) -> list[Cell]:
    return list({stream.name: stream for cell in cells for stream in cell.streams or [cell]}.values())
