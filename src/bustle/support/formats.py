"""The versions of the files that Bustle writes, and reading such files when anyone may have made them."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from bustle.support.errors import BustleError
from bustle.support.files import write_text

# Raising one takes a reader for the old version, and a new folder in tests/formats/.
FORMATS = {"run": 1, "split": 1, "table": 1, "weights": 1}

_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError, csv.Error)


def require_format(where: object, kind: str, version: object) -> None:
    if not isinstance(version, int) or version < 1:
        raise BustleError(f"{where} is damaged: it states no {kind} format.")
    if version > FORMATS[kind]:
        raise BustleError(f"{where} has {kind} format {version}, which needs a newer Bustle.")


@contextmanager
def reading(what: object, *more_damage: type[Exception]) -> Iterator[None]:
    """Anything in what is read may be missing, or of the wrong kind."""
    damage: tuple[type[Exception], ...] = (*_DAMAGE, yaml.YAMLError, *more_damage)
    try:
        yield
    except damage as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).strip().partition("\n")[0]
        raise BustleError(f"{what} is damaged: {cause.rstrip('.:')}.") from error


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        return json.loads(path.read_text(encoding="utf-8"))
