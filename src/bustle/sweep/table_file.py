"""Reading the YAML of a table's file, so that a mistake is told with its key."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from bustle.support.errors import BustleError, unknown
from bustle.sweep.config_errors import in_one_line

_NEXT_OVERRIDE = re.compile(r"""\s+(?=[+~]*[\w./@]+=|~\w)(?=(?:[^'"]|'[^']*'|"[^"]*")*$)""")  # Outside quotes.


@contextmanager
def at(place: object) -> Iterator[None]:
    """Puts a file's or a key's name before what goes wrong inside."""
    try:
        yield
    except BustleError as error:
        raise BustleError(f"{place}: {error}") from error
    except (OmegaConfBaseException, yaml.YAMLError) as error:
        raise BustleError(f"{place}: {in_one_line(error)}") from error


def read(file: Path) -> Any:
    """OmegaConf's reading, which refuses a repeated key and takes 1e-3 for a number."""
    with file.open("rb") as stream:
        try:
            return OmegaConf.to_container(OmegaConf.load(stream))
        except OSError as error:  # Its error for a file that holds one number.
            raise BustleError(str(error)) from error


def as_text(value: Any) -> str:
    """A YAML value, as an override writes it."""
    if isinstance(value, list):
        return f"[{','.join(map(as_text, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{as_text(own)}' for key, own in value.items())}}}"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def overrides_in(value: Any) -> list[str]:
    """From a list, a line as on the command line, or a mapping."""
    if isinstance(value, dict):
        return [f"{key}={as_text(own)}" for key, own in value.items()]
    if isinstance(value, list):
        return [text for own in value for text in overrides_in(own)]
    return [] if value is None else list(filter(None, _NEXT_OVERRIDE.split(as_text(value).strip())))


def _record(kind: Any, content: dict[Any, Any], key: str) -> Any:
    known, values = {field.name: field for field in fields(kind)}, {}
    for name, value in content.items():
        if name not in known:
            raise BustleError(f"{key}{': ' * bool(key)}{unknown('key', as_text(name), known)}")
        if value is not None:
            values[name] = typed(known[name].type, value, f"{key}.{name}".lstrip("."))
    for name in (name for name, field in known.items() if field.default is field.default_factory is MISSING):
        if name not in values:
            raise BustleError(f"{key}: it needs the key '{name}'.")
    with at(key) if key else nullcontext():
        return kind(**values)


def typed(kind: Any, value: Any, key: str = "") -> Any:
    """`value` as an instance of an annotation. A single value stands for a list of one."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is list:
        each = value if isinstance(value, list) else [value]
        return [typed(inner[0], own, f"{key}[{index}]") for index, own in enumerate(each)]
    if origin is dict or is_dataclass(kind):
        if not isinstance(value, dict):
            raise BustleError(f"{key or 'The file'} must hold keys with values, not '{as_text(value)}'.")
        if origin is dict:
            return {as_text(name): typed(inner[1], own, f"{key}.{name}") for name, own in value.items()}
        return _record(kind, value, key)
    if kind in (int, float, bool) and type(value) not in (kind, int if kind is float else kind):
        wanted = {int: "a whole number", float: "a number", bool: "true or false"}[kind]
        raise BustleError(f"{key} must be {wanted}, not '{as_text(value)}'.")
    if str not in (kind, *inner):
        return value
    if isinstance(value, dict):
        raise BustleError(f"{key} must be text. Put quotes around text that has a colon.")
    return as_text(value)
