"""The `hydra.*` side of a command. Each key is obeyed or refused."""

import importlib.util
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.types import IntervalSweep
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig

from bustle.support.errors import BustleError
from bustle.sweep.config import Choices, Configs, is_for_hydra, leaves, plain
from bustle.sweep.grid import Cell
from bustle.sweep.presets import chosen_by, is_preset

GRID, OPTUNA = (f"hydra_plugins.bustle_sweepers.{name}Sweeper" for name in ("Grid", "Optuna"))
_FOR_SWEEPS = ("sweep.dir", "sweep.subdir", "sweeper")
_FOR_JOBS = (
    *("launcher", "mode", "output", "output_subdir", "callbacks", "verbose", "job_logging", "hydra_logging"),
    *("job.name", "job.chdir", "job.env_set", "job.env_copy", "job.config"),
)
_ADVICE = {"searchpath": " Give your own configs with --config-dir."}


class HydraSettings:
    """Splits a command's overrides into Hydra's own, the cells', and with Optuna those that span its `space`."""

    def __init__(self, configs: Configs, overrides: Sequence[str] = (), *, multirun: bool = False) -> None:
        self.configs = configs
        self.own = list(filter(is_for_hydra, overrides))
        self.asked = [text for text in overrides if not is_for_hydra(text)]
        for text in (text for text in self.own if configs.override(text).is_sweep_override()):
            raise BustleError(f"{text}: Hydra's own settings cannot be swept. To give it as text, write \"key='1,2'\".")
        self._flagged = multirun
        self.callbacks: Any = Callback()  # A sweeper puts those of its multirun here.
        self.folder: Path | None = None  # The command's, for a launcher's settings that use ${hydra.sweep.dir}.

    def with_overrides(self, *own: str) -> "HydraSettings":
        changed = HydraSettings(self.configs, [*self.asked, *self.own, *own], multirun=self._flagged)
        changed.callbacks, changed.folder = self.callbacks, self.folder
        return changed

    @cached_property
    def _presets(self) -> Choices:
        return self.configs.parse([text for text in self.asked if is_preset(self.configs, text)])

    @cached_property
    def node(self) -> DictConfig:
        """The `hydra` node, under the experiments that all cells share."""
        shared = [f"{key}={value}" for key, (value, *more) in self._presets.items() if not more]
        return self.configs.compose([*shared, *self.own]).hydra

    def given(self, *keys: str) -> list[str]:
        """The command line's overrides of these keys under `hydra`, or of anything inside them."""
        paths = {text: self.configs.override(text).key_or_group[len("hydra.") :] + "." for text in self.own}
        return [text for text in self.own if paths[text].replace("/", ".").startswith(tuple(f"{k}." for k in keys))]

    def require_only(self, *keys: str) -> None:
        obeyed = self.given(*keys)
        for text in (text for text in self.own if text not in obeyed):
            advice = "".join(advice for key, advice in _ADVICE.items() if text in self.given(key))
            raise BustleError(f"{text}: this command has no use for that setting of Hydra's.{advice}")

    def check(self) -> None:
        """Refuses what `train` or `reproduce` would otherwise ignore."""
        self.require_only("run.dir", *_FOR_SWEEPS, *_FOR_JOBS)
        if not self.multirun:
            for text in self.given(*_FOR_SWEEPS):
                raise BustleError(f"{text} is for a sweep. Add -m.")
            return
        for text in self.given("run.dir"):
            raise BustleError(f"{text} is for a single run. A sweep's folder is hydra.sweep.dir, or --out.")
        for key, values in self._presets.items():
            for text in (f"{key}={value}" for value in values if len(values) > 1):
                if any(map(is_for_hydra, chosen_by(self.configs, [text]))):
                    raise BustleError(f"{text} changes Hydra's own settings, so it cannot be one of several.")
        if self.given("mode") and self.node.mode == RunMode.RUN:
            raise BustleError("hydra.mode=RUN is for a single run, and this command is a sweep.")
        if self.node.sweeper["_target_"] not in (GRID, OPTUNA):
            raise BustleError("That sweeper cannot plan Bustle's cells. Choose hydra/sweeper=grid or optuna.")
        if self.searches and not importlib.util.find_spec("optuna"):
            raise BustleError("hydra/sweeper=optuna needs Bustle's `optuna` extra.")

    @property
    def multirun(self) -> bool:
        return self._flagged or self.node.mode == RunMode.MULTIRUN

    @property
    def searches(self) -> bool:
        return self.multirun and self.node.sweeper["_target_"] == OPTUNA

    @cached_property
    def basic_launcher(self) -> DictConfig:
        return ConfigStore.instance().load("hydra/launcher/basic.yaml").node

    @property
    def launches(self) -> bool:
        """Whether the launcher is one that works outside this process."""
        return self.node.launcher["_target_"] != self.basic_launcher["_target_"]

    @property
    def may_choose_launcher(self) -> bool:
        return self.node.runtime.choices["hydra/launcher"] == "auto"

    @property
    def logs(self) -> bool:
        """Whether the user has asked for Python's logging, which is otherwise kept quiet."""
        return bool(self.node.verbose or self.node.job_logging.get("root"))

    @cached_property
    def _with_params(self) -> list[str]:
        """`hydra.sweeper.params`, and over them the command line."""
        with self.configs.explaining([]):
            params = leaves(plain(self.node.sweeper).get("params") or {}) if self.multirun else {}
        lines = [*(f"{key}={'null' if value is None else value}" for key, value in params.items()), *self.asked]
        return list({self.configs.override(text).get_key_element(): text for text in lines}.values())

    @property
    def space(self) -> list[str]:
        return [text for text in self._with_params if self.searches and self.configs.override(text).is_sweep_override()]

    @property
    def first_point(self) -> Choices:
        """The first value of each key in `space`."""
        return {key: values[:1] for key, values in self.landmarks.items()}

    @property
    def landmarks(self) -> Choices:
        """For each key in `space`: all of its choices, or the two ends of its interval or range."""
        found = {}
        for text in self.space:
            key, sweep = (override := self.configs.override(text)).get_key_element(), override.value()
            if isinstance(sweep, IntervalSweep):
                found[key] = [str(sweep.start), str(sweep.end)]
            else:
                values = self.configs.parse([text])[key]
                found[key] = [values[0], values[-1]] if override.is_range_sweep() else values
        return found

    @property
    def for_cells(self) -> list[str]:
        return [text for text in self._with_params if text not in self.space]

    def overrides_for(self, cell: Cell) -> list[str]:
        """All that Hydra needs to compose a cell's job."""
        # Nobody expects the command's own defaults in ${hydra.job.override_dirname}.
        named = {*cell.axes, *(self.configs.override(text).key_or_group for text in self._with_params)}
        defaults = [key for text in cell.overrides if (key := self.configs.override(text).key_or_group) not in named]
        left_out = [*self.node.job.config.override_dirname.exclude_keys, *defaults]
        added = [f"hydra.job.config.override_dirname.exclude_keys={left_out}"]
        if self.node.verbose and not self.node.job_logging.get("root"):
            added.append("hydra/job_logging=stdout")
        return [*cell.overrides, *self.own, *added]
