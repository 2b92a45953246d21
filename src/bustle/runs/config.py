"""Hydra's side of Bustle: composing configs, expanding a grid, and launching its jobs."""

import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from bustle.errors import BustleError, unknown
from bustle.people.rules import Rules
from bustle.tasks.code_key import targets_in
from bustle.tasks.recipe import AnomalyTraining, GroupTraining, Recipe, Spec

Choices = dict[str, list[str]]  # Each override's key, with the values it takes.
_QUIET_HYDRA = ["hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.output_subdir=null"]


def shipped(name: str) -> Path:
    """`conf` or `experiments`: inside the package in a wheel, at the top of a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parents[1] / name


def _first_line(error: Exception) -> str:
    return str(error).strip().splitlines()[0]


@dataclass(frozen=True)
class _Numbered:
    """What Hydra calls for each job. Jobs carry paths, which cannot pass through overrides, so they go by number."""

    jobs: Sequence[Any]
    entry: Callable[[Any], Any]

    def __call__(self, _: DictConfig) -> Any:
        return self.entry(self.jobs[HydraConfig.get().job.num])


class Configs:
    """Bustle's configs, and those in a user's folder, whose Python files become importable."""

    def __init__(self, config_dir: Path | None = None) -> None:
        version.setbase("1.3")
        search_path = create_config_search_path(str(shipped("conf")))
        if config_dir:
            if not config_dir.is_dir():
                raise BustleError(f"{config_dir}: there is no such folder of configs.")
            search_path.prepend("user", f"file://{config_dir}")
            sys.path.insert(0, str(config_dir))
        self.config_dir = config_dir
        self._loader = ConfigLoaderImpl(search_path)
        self._groups = {group: self._loader.get_group_options(group) for group in self._loader.list_groups("")}

    def options(self, group: str) -> list[str]:
        return self._groups[group]

    def added_options(self, group: str) -> list[str]:
        """Those that the user's folder brings."""
        return [name for name in self._groups.get(group, []) if not (shipped("conf") / group / f"{name}.yaml").exists()]

    def parse(self, overrides: Sequence[str]) -> Choices:
        choices = {}
        for text in overrides:
            try:
                override = OverridesParser.create().parse_override(text)
                if override.is_sweep_override():
                    values = list(override.sweep_string_iterator())
                else:
                    values = [override.get_value_element_as_str()]
            except (HydraException, ValueError) as error:
                raise BustleError(
                    f"Cannot read '{text}' as an override. Write name=value, and give data with --data PATH."
                ) from error
            choices[override.get_key_element()] = list(dict.fromkeys(values))
            for value in values if override.key_or_group in self._groups else []:
                if value not in self._groups[override.key_or_group]:
                    raise unknown(override.key_or_group, value, self._groups[override.key_or_group])
        return choices

    def _compose(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        return self._loader.load_configuration("config", list(overrides), mode, from_shell=False)

    def _plain(self, overrides: Sequence[str]) -> dict[str, Any]:
        config = self._compose(overrides)
        own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        return cast(dict[str, Any], OmegaConf.to_container(own, resolve=True))

    def recipe(self, overrides: Sequence[str]) -> Recipe:
        try:
            plain = self._plain(overrides)
            return cast(Recipe, OmegaConf.to_object(OmegaConf.merge(_schema(plain["task"]), plain)))
        except (HydraException, OmegaConfBaseException) as error:
            raise self._explain(overrides, error) from error

    def _explain(self, overrides: Sequence[str], error: Exception) -> BustleError:
        keys = [text.partition("=")[0] for text in overrides]
        if "Could not override" in str(error):
            groups = [text for key, text in zip(keys, overrides, strict=True) if key in self._groups]
            known = _dotted_keys(self._plain(groups))
            for key in keys:
                if key not in known and not key.startswith(("+", "~", "hydra")):
                    return unknown("option", key, known)
        where = getattr(error, "full_key", None)
        return BustleError(f"{where}: {_first_line(error)}" if where else _first_line(error))

    def spec(self, group: str, option: str) -> Spec:
        return self._plain([f"{group}={option}"])[group]

    def trusted_targets(self) -> set[str]:
        """All the code that a config here names, but for datasets and loggers, which no weights need."""
        files = (
            file
            for folder in filter(None, [shipped("conf"), self.config_dir])
            for file in folder.glob("*/**/*.yaml")
            if file.relative_to(folder).parts[0] in self._groups.keys() - {"data", "logger", "hydra"}
        )
        return {target for file in files for target in targets_in(yaml.safe_load(file.read_bytes()))}

    def launch(self, jobs: Sequence[Any], entry: Callable[[Any], Any], launcher: Sequence[str]) -> list[Any]:
        """Call `entry` on each job, through the launcher that the `hydra/...` overrides choose."""
        if not jobs:
            return []
        with tempfile.TemporaryDirectory() as scratch:
            config = self._compose([*_QUIET_HYDRA, *launcher, f"hydra.sweep.dir='{scratch}'"], RunMode.MULTIRUN)
            context = HydraContext(config_loader=self._loader, callbacks=Callbacks(config))
            engine = Plugins.instance().instantiate_launcher(context, _Numbered(jobs, entry), config)
            return [result.return_value for result in engine.launch([job.overrides for job in jobs], 0)]


def _schema(task: str) -> DictConfig:
    """The recipe's types, writable although its dataclasses are frozen."""
    own: dict[str, Any] = {
        "group": {"people": Rules(), "group": GroupTraining()},
        "anomaly": {"anomaly": AnomalyTraining()},
    }
    schema = OmegaConf.structured(Recipe(**own.get(task, {})))
    for node in (schema, *(value for value in schema.values() if isinstance(value, DictConfig))):
        OmegaConf.set_readonly(node, False)
    return schema


def _dotted_keys(config: dict[str, Any], prefix: str = "") -> list[str]:
    keys = []
    for name, value in config.items():
        keys += [prefix + name, *(_dotted_keys(value, f"{prefix}{name}.") if isinstance(value, dict) else [])]
    return keys
