"""What the command line asks for: datasets, overrides, and where the results go."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from bustle.data.manifest import Manifest
from bustle.support.errors import BustleError
from bustle.sweep.config import Choices, Configs
from bustle.sweep.request import CellRequest
from bustle.sweep.runner import Sweep
from bustle.sweep.settings import HydraSettings
from bustle.sweep.sources import Source


class Request(CellRequest):
    """`hydra` is given by the commands that take Hydra's own settings. The others refuse them."""

    def __init__(self, arguments: Namespace, hydra: HydraSettings | None = None) -> None:
        self.hydra = hydra or HydraSettings(Configs(arguments.config_dir))
        super().__init__(self.hydra.configs, hydra.for_cells if hydra else arguments.overrides, arguments.data)

    def manifests(self, task: str = "clip", normal: Sequence[str] | None = None) -> list[Manifest]:
        """The datasets as their adapters read them. Only `data` overrides apply."""
        if other := [key for key in self.choices if key != "normal" and not key.lstrip("+").startswith("data.")]:
            raise BustleError(f"This command takes only overrides of data, not '{other[0]}'.")
        return [
            cell.source.read(cell.recipe.data, cell.recipe.normal if normal is None else normal)
            for cell in self.cells(self.sources(), {"task": [task]})
        ]

    def sweep(self, sources: Sequence[Source], defaults: Choices | None = None, axes: Sequence[str] = ()) -> Sweep:
        return Sweep(self.configs, self.cells(sources, defaults, axes), self.hydra)

    def home(self) -> Path:
        """Where results go without `--out`. Each dataset has its own folder."""
        names = [path.stem if path.is_file() else path.name for path in self.paths]
        return Path("runs", "+".join(names) or "synthetic").absolute()


def app_request(arguments: Namespace, *, multirun: bool) -> Request:
    """The request of `train` or `reproduce`."""
    hydra = HydraSettings(Configs(arguments.config_dir), arguments.overrides, multirun=multirun)
    hydra.check()
    return Request(arguments, hydra)
