"""What the command line asks for: datasets, overrides, and where the results go."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bustle.data.manifest import Manifest
from bustle.support.errors import BustleError
from bustle.sweep.config import Choices, Configs, is_for_hydra
from bustle.sweep.grid import expand
from bustle.sweep.runner import Sweep
from bustle.sweep.sources import CIRCLE, CROPS, FOLDER, FOOTAGE, FOR_ANOMALIES, STREET, SYNTHETIC, Finder, Source

# Each task has its own simulated footage, and for anomalies a folder is footage and not classes of clips.
_LAYOUTS = {("group", SYNTHETIC): STREET, ("anomaly", SYNTHETIC): CIRCLE, ("anomaly", FOLDER): FOOTAGE}


class Request:
    def __init__(self, arguments: Namespace) -> None:
        self.configs = Configs(arguments.config_dir)
        self.paths: list[Path] = arguments.data
        self.finder = Finder(self.configs, self.paths)
        self._launcher = [text for text in arguments.overrides if is_for_hydra(text)]
        self.choices = self.configs.parse([text for text in arguments.overrides if text not in self._launcher])
        self.layouts = self.choices.pop("data", [])

    def sources(self) -> list[Source]:
        return self.finder.forced(self.layouts) if self.layouts else self.finder.detected()

    def manifests(self, task: str = "clip", normal: Sequence[str] | None = None) -> list[Manifest]:
        """The datasets as their adapters read them. Only `data` overrides apply."""
        if other := [key for key in self.choices if key != "normal" and not key.lstrip("+").startswith("data.")]:
            raise BustleError(f"This command takes only overrides of data, not '{other[0]}'.")
        return [
            cell.source.read(cell.recipe.data, cell.recipe.normal if normal is None else normal)
            for cell in self.sweep(self.sources(), {"task": [task]}).cells
        ]

    def sweep(self, sources: Sequence[Source], defaults: Choices | None = None, axes: Sequence[str] = ()) -> Sweep:
        """The user's overrides go over `defaults`. Real footage gets the paper's scale; simulated, the small one."""
        choices = {"scale": ["paper" if self.paths else "small"]} | (defaults or {}) | self.choices
        if all(source.layout == CROPS for source in sources):
            choices = {"model": ["glbrf"]} | choices
        if all(source.layout in FOR_ANOMALIES for source in sources):
            choices = {"task": ["anomaly"]} | choices
        task = self.configs.recipe([f"{key}={choices[key][0]}" for key in ("task", "model") if key in choices]).task
        sources = [replace(source, layout=_LAYOUTS.get((task, source.layout), source.layout)) for source in sources]
        if task == "group" and not self.paths:
            choices = {"detector": ["mot"]} | choices
        return Sweep(self.configs, expand(self.configs, choices, sources, axes), self._launcher)

    def home(self) -> Path:
        """Where results go without `--out`. Each dataset has its own folder."""
        names = [path.stem if path.is_file() else path.name for path in self.paths]
        return Path("runs", "+".join(names) or "synthetic").absolute()
