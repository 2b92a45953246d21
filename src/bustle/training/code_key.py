"""A hash of the code behind a config's `_target_`s, read from source without importing it.

It covers the target's definition and whatever that uses, in its own file or in others of its package or folder.
Comments, docstrings, formatting and unrelated definitions do not count, so editing one loss retrains no other's runs.
"""

import ast
import functools
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from bustle.data.cache.entries import key_of

_BUSTLE_HOME = Path(__file__).parents[2]
_NO_EFFECT_ON_RESULTS = {"bustle.support.errors", "bustle.support.parallel", "bustle.support.progress"}


def targets_in(spec: Any) -> Iterator[str]:
    if isinstance(spec, dict):
        yield from [spec["_target_"]] if "_target_" in spec else []
        spec = list(spec.values())
    if isinstance(spec, list):
        for value in spec:
            yield from targets_in(value)


def code_key(spec: Any) -> str:
    found: dict[tuple[str, str], list[str]] = {}
    for target in targets_in(spec):
        if home := _home_of(target.partition(".")[0]):
            _follow(home, target, found)
    return key_of(sorted(found.items()))


def _home_of(package: str) -> Path | None:
    """The folder that holds a top-level module. None for an installed library, whose version is recorded instead."""
    if package == "bustle":
        return _BUSTLE_HOME
    spec = PathFinder.find_spec(package, sys.path)
    places = spec and (spec.submodule_search_locations or [spec.origin or ""])
    home = Path(next(iter(places))).parent if places else None
    return None if home is None or home.name in {"site-packages", "dist-packages"} else home


def _file_of(home: Path, module: str) -> Path | None:
    if module in _NO_EFFECT_ON_RESULTS or (home == _BUSTLE_HOME and not module.startswith("bustle")):
        return None
    base = home.joinpath(*module.split("."))
    return next((file for file in (base / "__init__.py", base.with_suffix(".py")) if file.is_file()), None)


@functools.lru_cache(maxsize=256)
def _parse(source: bytes) -> list[ast.stmt]:
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return tree.body


def _imports(node: ast.AST, package: str) -> Iterator[tuple[str, str]]:
    """(the name bound, the dotted path it stands for)."""
    for statement in ast.walk(node):
        if isinstance(statement, ast.Import):
            yield from ((alias.asname or alias.name.partition(".")[0], alias.name) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            above = package.rsplit(".", statement.level - 1)[:1] if statement.level else []
            module = ".".join(filter(None, [*above, statement.module]))
            yield from ((alias.asname or alias.name, f"{module}.{alias.name}") for alias in statement.names)


def _defines(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return statement.name == name
    return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(statement)) and (
        not isinstance(statement, ast.Assign) or any(name in _names(target) for target in statement.targets)
    )


def _names(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _follow(home: Path, dotted: str, found: dict[tuple[str, str], list[str]]) -> None:
    """Add the definition at `dotted` (all of it, if it is a module), then what that definition uses."""
    home = _BUSTLE_HOME if dotted.startswith("bustle.") else home
    module, name = dotted, ""
    while (file := _file_of(home, module)) is None:
        if "." not in module or module in _NO_EFFECT_ON_RESULTS:
            return
        module, _, name = module.rpartition(".")
    name = "" if name == "*" else name
    if (module, name) in found:
        return
    body = _parse(file.read_bytes())
    is_import = lambda statement: isinstance(statement, ast.Import | ast.ImportFrom)  # noqa: E731
    own = [s for s in body if not is_import(s) and (not name or _defines(s, name))]
    found[module, name] = [ast.unparse(statement) for statement in own]

    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    used = {name, "*"}.union(*map(_names, own))
    for statement in [*filter(is_import, body), *own]:
        for bound, path in _imports(statement, package):
            if bound in used or not name:
                found[module, name].append(path)
                _follow(home, path, found)
    for other in sorted(used - {name, "*"}):
        if any(not is_import(statement) and _defines(statement, other) for statement in body):
            _follow(home, f"{module}.{other}", found)
