"""What an experiment's config chooses, so that the command's own defaults can give way to it."""

from collections.abc import Sequence
from typing import Any, cast

import yaml
from hydra.types import RunMode
from omegaconf import DictConfig

from bustle.support.errors import BustleError
from bustle.sweep.config import Configs, is_for_hydra, leaves, plain
from bustle.sweep.config_errors import NO_HEADER

_OF_VALUES = {"task", "scale"}  # Groups whose choice also shows as a plain value.


def is_preset(configs: Configs, override: str) -> bool:
    """Whether an override chooses an experiment, a debug mode, or a group that the user appends with a plus."""
    parsed = configs.override(override)
    named = parsed.key_or_group in {"experiment", "debug"} or parsed.is_add()
    return named and configs.is_group(override) and not is_for_hydra(override)


def chosen_by(configs: Configs, presets: Sequence[str]) -> dict[str, str]:
    """The groups and the values that these presets set, as the keys and values of overrides."""
    if not presets:
        return {}
    folders = tuple(f"{configs.override(text).key_or_group}/" for text in presets)
    with configs.explaining(presets):
        listed = configs.loader.compute_defaults_list("config", configs.for_hydra(presets), RunMode.RUN)
    chosen: dict[str, Any] = {}
    for default in (default for default in listed.defaults if default.config_path.startswith(folders)):
        source = next(source for source in configs.loader.get_sources() if source.is_config(default.config_path))
        values = plain(cast(DictConfig, source.load_config(default.config_path).config), resolve=False)
        values.pop("defaults", None)
        if default.package == "experiment":
            raise BustleError(NO_HEADER)
        for group in (group for group in _OF_VALUES if not default.package and isinstance(values.get(group), str)):
            raise BustleError(
                f"{default.config_path}.yaml: choose a {group} under `defaults`, as `- override /{group}: NAME`."
            )
        chosen |= leaves(values, default.package and f"{default.package}.")
    for key, origin in listed.overrides.override_metadata.items():
        if (origin.containing_config_path or "").startswith(folders):
            chosen[key] = listed.overrides.override_choices[key]
    return {key: yaml.safe_dump(value, default_flow_style=True).partition("\n")[0] for key, value in chosen.items()}
