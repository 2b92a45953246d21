"""Composing Bustle's configs with Hydra, and reading overrides."""

import copy
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

import yaml
from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from bustle.support.code_key import targets_in
from bustle.support.errors import BustleError, unknown
from bustle.sweep import resolvers
from bustle.sweep.config_errors import in_one_line, missing_config
from bustle.sweep.search_path import config_loader, where_hydra_can_compose
from bustle.tasks.lookup import recipe_from
from bustle.tasks.recipe import Recipe
from bustle.training.freezing import FROZEN_NETWORK
from bustle.training.settings import Spec

Choices = dict[str, list[str]]  # Each override's key, with the values it takes.
_IN_WEIGHTS = {"model", "loss", "encoder", "head", "detector", "task"}
_IN_DEFAULTS = {"+experiment", "+debug"}  # Hydra users write these with a plus as often as without.
resolvers.register()


def shipped(name: str) -> Path:
    """`conf` or `experiments`: inside the package in a wheel, at the top of a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parents[1] / name


def is_for_hydra(override: str) -> bool:
    return override.lstrip("+~").startswith(("hydra/", "hydra."))


def leaves(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A nested config's values by their dotted keys."""
    found: dict[str, Any] = {}
    for name, value in config.items():
        key = f"{prefix}{name}"
        found |= leaves(value, f"{key}.") if isinstance(value, dict) and value else {key: value}
    return found


def plain(config: DictConfig, *, resolve: bool = True) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=resolve))


class Configs:
    """Bustle's configs, and those in a user's folder, whose Python files become importable."""

    def __init__(self, config_dir: Path | None = None) -> None:
        if config_dir:
            if not config_dir.is_dir():
                raise BustleError(f"{config_dir}: there is no such folder of configs.")
            sys.path.insert(0, str(config_dir))
        self.config_dir = config_dir
        self.folders = (config_dir.absolute(), shipped("conf")) if config_dir else (shipped("conf"),)
        self.override, self._composed = cache(self._override), cache(self._without_hydra)
        self._recipes: dict[tuple[str, ...], Recipe] = {}

    @cached_property
    def loader(self) -> ConfigLoader:
        return config_loader(self.folders)

    @cached_property
    def _groups(self) -> set[str]:
        return set(self.loader.list_groups(""))

    def options(self, group: str) -> list[str]:
        return self.loader.get_group_options(group)

    def added_options(self, group: str) -> list[str]:
        """A group's options that the user's folder brings."""
        return [name for name in self.options(group) if not (shipped("conf") / group / f"{name}.yaml").exists()]

    def _override(self, text: str) -> Override:
        try:
            normal = text[1:] if text.partition("=")[0] in _IN_DEFAULTS else text
            return OverridesParser.create(self.loader).parse_overrides([normal])[0]
        except (HydraException, ValueError) as error:
            raise BustleError(
                f"Cannot read '{text}' as an override. Write name=value, and give data with --data PATH."
            ) from error

    def is_group(self, text: str) -> bool:
        """Whether an override chooses from a config group."""
        override = self.override(text)
        return override.key_or_group.partition("/")[0] in self._groups and not isinstance(override.value(), dict)

    def parse(self, overrides: Sequence[str]) -> Choices:
        choices = {}
        for text in overrides:
            if (override := self.override(text)).is_interval_sweep():
                raise BustleError(f"{text}: a grid needs a list or a range. An interval needs hydra/sweeper=optuna.")
            swept = override.is_sweep_override()
            values = list(override.sweep_string_iterator()) if swept else [override.get_value_element_as_str()]
            if not values:
                raise BustleError(f"{text} gives no value.")
            choices[override.get_key_element()] = list(dict.fromkeys(values))
            if self.is_group(text) and not is_for_hydra(text):
                options = self.options(override.key_or_group)
                for name in (name for value in values for name in value.strip("[]").split(",")):
                    if name not in {*options, "", "null"} and "/" not in name:
                        raise unknown(override.key_or_group, name, options)
        return choices

    def for_hydra(self, overrides: Sequence[str]) -> list[str]:
        """The overrides as Hydra takes them: `group=null` chooses nothing from a group."""
        lines = [self.override(text).input_line or text for text in overrides]
        return [f"~{t[:-5].lstrip('+~')}" if t.endswith("=null") and self.is_group(t) else t for t in lines]

    def _load(self, overrides: Sequence[str]) -> DictConfig:
        lines = self.for_hydra(overrides)
        try:
            with where_hydra_can_compose():
                return self.loader.load_configuration("config", lines, RunMode.RUN, from_shell=False)
        except KeyError as error:
            raise BustleError(f"hydra.job.env_copy names {error}, which is not in the environment.") from error

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        """The whole config, with Hydra's own part."""
        with self.explaining(overrides):
            return self._load(overrides)

    def _without_hydra(self, overrides: Sequence[str]) -> DictConfig:
        with open_dict(config := self._load(overrides)):
            del config["hydra"]
        return config

    def values(self, overrides: Sequence[str]) -> dict[str, Any]:
        """The resolved config. Composing is slow, so cells that differ only in plain values share one composition."""
        own = [text for text in overrides if not is_for_hydra(text)]
        groups = tuple(filter(self.is_group, own))
        changes = [self.override(text) for text in own if text not in groups]
        with self.explaining(own):
            if all(one.type is OverrideType.CHANGE and not (one.package or one.is_sweep_override()) for one in changes):
                config = copy.deepcopy(self._composed(groups))
                with suppress(OmegaConfBaseException):  # Hydra says below what is wrong.
                    for change in changes:
                        OmegaConf.update(config, change.key_or_group, change.value())
                    return plain(config)
            return plain(self._without_hydra(own))

    def recipe(self, overrides: Sequence[str]) -> Recipe:
        if (key := tuple(overrides)) not in self._recipes:
            with self.explaining(overrides):
                recipe = recipe_from(self.values(overrides))
            self._require_scale(recipe.scale, overrides)
            self._recipes[key] = recipe
        return self._recipes[key]

    def _require_scale(self, scale: str, overrides: Sequence[str]) -> None:
        """A model that needs a tuning to be small needs one to be medium too, or it would stay at full size."""
        if scale == "medium":
            model = self.compose(list(filter(self.is_group, overrides))).hydra.runtime.choices.model
            if model in self.options("tuning/small") and model not in (sized := self.options("tuning/medium")):
                raise BustleError(f"model={model} has no scale=medium, which is for {', '.join(sized)}.")

    def spec(self, group: str, option: str) -> Spec:
        return self.values([f"{group}={option}"])[group]

    @contextmanager
    def explaining(self, overrides: Sequence[str]) -> Iterator[None]:
        """Turns the errors of Hydra and OmegaConf into one line for the user."""
        try:
            yield
        except MissingConfigException as error:
            raise missing_config(error, self.options) from error
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            for key in (text.partition("=")[0] for text in overrides if not self.is_group(text)):
                if f"Could not override '{key}'" in str(error):
                    keys = leaves(plain(self.compose(list(filter(self.is_group, overrides))), resolve=False))
                    known = {*keys, *(name.rpartition(".")[0] for name in keys), *self._groups} - {""}
                    raise unknown("option", key, [k for k in known if is_for_hydra(k) == is_for_hydra(key)]) from error
            raise in_one_line(error) from error

    def tasks(self) -> dict[str, Spec]:
        """Each task's `_target_` and options, by name."""
        files = [file for folder in reversed(self.folders) for file in folder.glob("task/*.yaml")]
        contents = {file.stem: yaml.safe_load(file.read_bytes()) or {} for file in files}
        return {name: content.get("task") or content for name, content in contents.items()}

    def trusted_targets(self) -> set[str]:
        """The code that weights may name: what a config here gives as a model, loss, encoder, detector or task."""
        targets = {FROZEN_NETWORK}
        for folder in self.folders:
            for file in folder.glob("*/**/*.yaml"):
                content = file.read_bytes()
                if b"_target_" in content and isinstance(config := yaml.safe_load(content), dict):
                    header = re.search(rb"(?m)^#\s*@package +(\w+)", content)
                    package = header[1].decode() if header else file.relative_to(folder).parts[0]
                    nodes = config if package == "_global_" else {package: config}
                    targets.update(targets_in([nodes.get(key) for key in _IN_WEIGHTS]))
        return targets
