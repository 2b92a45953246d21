"""Hydra's side of Bustle: composing configs, and reading a grid's overrides."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.utils import create_config_search_path
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from bustle.support.code_key import targets_in
from bustle.support.errors import BustleError, unknown
from bustle.tasks.lookup import recipe_from
from bustle.tasks.recipe import Recipe
from bustle.training.groups import TRAINING_GROUPS
from bustle.training.settings import Spec

Choices = dict[str, list[str]]  # Each override's key, with the values it takes.
_QUIET_HYDRA = [
    *("hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.job.name=bustle"),
    *("hydra.output_subdir=null", "hydra.sweep.dir=/tmp", "hydra.sweep.subdir=."),  # It then makes no folders.
]
_EXTRAS = {"ray": "ray", "submitit_local": "slurm", "submitit_slurm": "slurm"}


def shipped(name: str) -> Path:
    """`conf` or `experiments`: inside the package in a wheel, at the top of a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parents[1] / name


def _first_line(error: Exception) -> str:
    return str(error).strip().splitlines()[0]


def is_for_hydra(override: str) -> bool:
    return override.lstrip("+~").startswith(("hydra/", "hydra."))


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
        self._files = CachingConfigRepository(self._loader.repository)
        groups = self._files.get_group_options("", ObjectType.GROUP)
        self._groups = {group: self._files.get_group_options(group) for group in groups}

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

    def _compose(self, overrides: Sequence[str], *, with_hydra: bool) -> DictConfig:
        """Hydra's own steps, but for two: reading the files anew for each cell, which is slow, and putting the working
        folder's path in the config, where a `${` in it would be taken for an interpolation."""
        parsed = OverridesParser.create().parse_overrides(list(overrides))
        self._loader.validate_sweep_overrides_legal(parsed, RunMode.RUN, from_shell=False)
        chosen = create_defaults_list(self._files, "config", parsed, prepend_hydra=with_hydra, skip_missing=False)
        # Hydra's own merge would write into the files' nodes, which the next cell needs as they were.
        parts = [self._loader._load_single_config(default, self._files).config for default in chosen.defaults]
        config = cast(DictConfig, OmegaConf.merge({}, *parts))
        OmegaConf.set_struct(config, True)
        self._loader._apply_overrides_to_config(chosen.config_overrides, config)
        return config

    def _plain(self, overrides: Sequence[str]) -> dict[str, Any]:
        config = self._compose([text for text in overrides if not is_for_hydra(text)], with_hydra=False)
        return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))

    def recipe(self, overrides: Sequence[str]) -> Recipe:
        try:
            return recipe_from(self._plain(overrides))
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

    def tasks(self) -> dict[str, Spec]:
        """Each task's `_target_` and options, by name."""
        files = [file for folder in (shipped("conf"), self.config_dir) if folder for file in folder.glob("task/*.yaml")]
        contents = {file.stem: yaml.safe_load(file.read_bytes()) or {} for file in files}
        return {name: content.get("task") or content for name, content in contents.items()}

    def trusted_targets(self) -> set[str]:
        """All the code that a config here names, in the groups that weights need."""
        files = (
            file
            for folder in filter(None, [shipped("conf"), self.config_dir])
            for file in folder.glob("*/**/*.yaml")
            if file.relative_to(folder).parts[0] in self._groups.keys() - {"data", "hydra", *TRAINING_GROUPS}
        )
        return {target for file in files for target in targets_in(yaml.safe_load(file.read_bytes()))}

    def for_launcher(self, overrides: Sequence[str]) -> DictConfig:
        """Hydra's own config, with the `hydra/...` overrides."""
        try:
            return self._compose([*_QUIET_HYDRA, *overrides], with_hydra=True)
        except MissingConfigException as error:
            group, _, name = str(error.missing_cfg_file).rpartition("/")
            if name in _EXTRAS:
                raise BustleError(f"The {name} launcher needs Bustle's `{_EXTRAS[name]}` extra.") from error
            raise unknown(group, name, error.options or []) from error
        except (HydraException, OmegaConfBaseException) as error:
            raise BustleError(_first_line(error)) from error


def _dotted_keys(config: dict[str, Any], prefix: str = "") -> list[str]:
    keys = []
    for name, value in config.items():
        keys += [prefix + name, *(_dotted_keys(value, f"{prefix}{name}.") if isinstance(value, dict) else [])]
    return keys
