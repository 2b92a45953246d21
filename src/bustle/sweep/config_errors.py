"""The errors of Hydra, OmegaConf and YAML, as messages for the user."""

import re
from collections.abc import Callable

import yaml
from hydra.errors import MissingConfigException

from bustle.support.errors import BustleError, unknown

NO_HEADER = "An experiment's file must begin with the line `# @package _global_`."
_EXTRAS = {"submitit_local": "slurm", "submitit_slurm": "slurm"}


def missing_config(error: MissingConfigException, options_of: Callable[[str], list[str]]) -> BustleError:
    group, _, name = str(error.missing_cfg_file).rpartition("/")
    if group == "hydra/launcher" and name in _EXTRAS:
        return BustleError(f"The {name} launcher needs Bustle's `{_EXTRAS[name]}` extra.")
    return unknown(group or "config", name, options_of(group))


def in_one_line(error: Exception) -> BustleError:
    """The key, the error and its cause."""
    if isinstance(error, yaml.YAMLError):
        return BustleError(" ".join(str(error).split()))
    if own := re.search(r"BustleError raised while resolving interpolation: (.*)", str(error)):
        return BustleError(own[1])
    if "@experiment." in str(error):
        return BustleError(NO_HEADER)
    lines = [str(part).strip().partition("\n")[0].rstrip(":") for part in (error, error.__cause__) if part]
    return BustleError(": ".join(filter(None, dict.fromkeys([getattr(error, "full_key", ""), *lines]))))
