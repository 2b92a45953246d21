"""Hydra's output-folder keys: where a command and its cells write, and the config under which Hydra runs a job."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from bustle.runs.store import EARLIER, RUN_ENTRIES
from bustle.support.errors import BustleError
from bustle.sweep.grid import Cell
from bustle.sweep.plan import Job
from bustle.sweep.search_path import fits_in_config
from bustle.sweep.settings import HydraSettings


@contextmanager
def keeping_hydra_config() -> Iterator[None]:
    """Puts back what `${hydra:...}` and `HydraConfig.get()` see."""
    before = HydraConfig.instance().cfg
    try:
        yield
    finally:
        HydraConfig.instance().cfg = before


def _is_set(hydra: HydraSettings, key: str) -> bool:
    section, name = key.split(".")
    return not OmegaConf.is_missing(hydra.node[section], name)


def _resolved(hydra: HydraSettings, key: str, cell: Cell, number: int = 0) -> str:
    config = hydra.configs.compose(hydra.overrides_for(cell))
    config.hydra.job.num, config.hydra.job.id = number, str(number)
    with keeping_hydra_config(), hydra.configs.explaining([]):
        HydraConfig.instance().set_config(config)
        return str(OmegaConf.select(config.hydra, key, throw_on_missing=True))


def chosen_folder(hydra: HydraSettings, out: Path | None, first_cell: Callable[[], Cell]) -> Path | None:
    """The folder that `--out` or Hydra's key for it names. `--out` goes over an experiment's."""
    key = "sweep.dir" if hydra.multirun else "run.dir"
    if not _is_set(hydra, key) or (out and not hydra.given(key)):
        return out
    folder = Path(os.path.normpath(Path(_resolved(hydra, key, first_cell())).expanduser().absolute()))
    if out and out != folder:
        raise BustleError(f"--out and hydra.{key} are the same setting, and they name different folders. Give one.")
    return folder


def cell_folders(hydra: HydraSettings, cells: Sequence[Cell], numbers: Sequence[int] = ()) -> dict[str, str]:
    """Each cell's and each stream's folder inside a sweep's, by its name. That is the default `hydra.sweep.subdir`."""
    own = _is_set(hydra, "sweep.subdir")
    numbered = zip(cells, numbers or range(len(cells)), strict=True)
    names = [os.path.normpath(_resolved(hydra, "sweep.subdir", c, n)) if own else c.name for c, n in numbered]
    paths = set(map(Path, names))
    for path in paths:
        if path.is_absolute() or not path.parts or path.parts[0] in {"..", EARLIER, *RUN_ENTRIES}:
            raise BustleError(f"hydra.sweep.subdir must name a new folder inside the sweep's, not '{path}'.")
        if names.count(str(path)) > 1 or paths.intersection(path.parents):
            raise BustleError(f"Two cells would share the folder '{path}'. hydra.sweep.subdir must tell them apart.")
    folders = {cell.name: name for cell, name in zip(cells, names, strict=True)}
    for cell in cells:
        for stream in cell.streams:
            beside = f"{folders[cell.name]},modality={stream.recipe.modality}"
            folders.setdefault(stream.name, beside if own else stream.name)
    return folders


def seen_by_hydra(hydra: HydraSettings, folder: Path) -> Path:
    """`folder`, or a stand-in if Hydra cannot hold its path and has nothing to do there."""
    node = hydra.node
    if (subdir := node.output_subdir) is not None:
        first, *_ = Path(os.path.normpath(subdir)).parts or ["."]
        if Path(subdir).is_absolute() or first in {".", "..", *RUN_ENTRIES}:
            raise BustleError(f"hydra.output_subdir must name a new folder inside the run's, not '{subdir}'.")
    if fits_in_config(folder):
        return folder
    if subdir is not None or node.job.chdir or node.job_logging.get("root") or node.callbacks:
        raise BustleError(f"Hydra cannot write or work in {folder}, since it would misread the ${{. Choose another.")
    return Path(tempfile.gettempdir())


def job_config(hydra: HydraSettings, cell: Cell, folder: Path | None) -> DictConfig:
    """The config for Hydra's job of a cell. A job with no folder, which fills the cache, leaves nothing."""
    config = hydra.configs.compose(hydra.overrides_for(cell))
    place = seen_by_hydra(hydra, folder) if folder else Path(tempfile.gettempdir())
    config.hydra.sweep.dir, config.hydra.sweep.subdir = str(place.parent), place.name
    if not folder:
        config.hydra.output_subdir, config.hydra.job.chdir, config.hydra.job_logging.root = None, False, None
    return config


def placed(job: Job, folder: Path, streams_in: Path, group: str) -> Job:
    """A single run's job with its folder, and its streams with theirs."""
    streams = [placed(stream, streams_in / stream.cell.name, streams_in, group) for stream in job.streams]
    return replace(job, folder=folder, streams=streams, group=group)


def placed_in(out: Path, jobs: Sequence[Job], folders: Mapping[str, str], group: str = "") -> list[Job]:
    """A sweep's jobs and their streams, with the folders that `cell_folders` gave them."""
    return [
        replace(
            job, folder=out / folders[job.cell.name], streams=placed_in(out, job.streams, folders, group), group=group
        )
        for job in jobs
    ]
