"""A hash of the code behind a config's `_target_`s, read from source without importing it.

It covers the target's definition and whatever that uses, in its own file or in others of its package or folder.
Comments, docstrings, formatting and unrelated definitions do not count, so editing one loss retrains no other's runs.
"""

import ast
import functools
import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

_BUSTLE_HOME = Path(__file__).parents[2]
_NO_EFFECT_ON_RESULTS = {"bustle.support.errors", "bustle.support.parallel", "bustle.support.progress"}
_known: dict[
    object, tuple[dict[Path, bytes], dict[str, str]]
] = {}  # With the sources, which may have been edited since.


def targets_in(spec: Any) -> Iterator[str]:
    if isinstance(spec, dict):
        yield from [spec["_target_"]] if "_target_" in spec else []
        spec = list(spec.values())
    if isinstance(spec, list):
        for value in spec:
            yield from targets_in(value)


def code_hashes(targets: Iterable[str], skip: Sequence[str] = ()) -> dict[str, str]:
    """For each module that those targets reach, a hash of the definitions in use, outside the `skip` packages."""
    asked = tuple((home, target) for target in targets if (home := _home_of(target.partition(".")[0]))), tuple(skip)
    if asked in _known and all(file.is_file() and file.read_bytes() == text for file, text in _known[asked][0].items()):
        return dict(_known[asked][1])
    found, sources = dict[tuple[str, str], str](), dict[Path, bytes]()
    for home, target in asked[0]:
        _follow(home, target, found, sources, tuple(f"{name}.*" for name in (*skip, *_NO_EFFECT_ON_RESULTS)))
    texts: dict[str, list[str]] = defaultdict(list)
    for (module, _), text in sorted(found.items()):
        texts[module] += [text] * bool(text)
    hashes = {module: hashlib.sha256("".join(own).encode()).hexdigest() for module, own in texts.items() if own}
    _known[asked] = sources, hashes
    return dict(hashes)


def code_key(spec: Any) -> str:
    """One hash for all the `_target_`s in a config."""
    return hashlib.sha256(repr(code_hashes(targets_in(spec))).encode()).hexdigest()[:32]


def _home_of(package: str) -> Path | None:
    """The folder that holds a top-level module. None for an installed library, whose version is recorded instead."""
    if package == "bustle":
        return _BUSTLE_HOME
    spec = PathFinder.find_spec(package, sys.path)
    places = spec and (spec.submodule_search_locations or [spec.origin or ""])
    home = Path(next(iter(places))).parent if places else None
    return None if home is None or home.name in {"site-packages", "dist-packages"} else home


def _file_of(home: Path, module: str) -> Path | None:
    if home == _BUSTLE_HOME and not module.startswith("bustle"):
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


def _is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _defines(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return statement.name == name
    return name in _names(statement) and (
        not isinstance(statement, ast.Assign) or any(name in _names(target) for target in statement.targets)
    )


@functools.lru_cache(maxsize=8192)
def _names(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


@functools.lru_cache(maxsize=4096)
def _definition(source: bytes, name: str, module: str, package: str) -> tuple[str, list[str]]:
    """The text of what defines `name` (with no name, of the whole module), and the dotted paths that it uses."""
    body = _parse(source)
    own = [s for s in body if not _is_import(s) and (not name or _defines(s, name))]
    used = {name, "*"}.union(*map(_names, own))
    bound = (pair for statement in [*filter(_is_import, body), *own] for pair in _imports(statement, package))
    imported = [path for alias, path in bound if alias in used or not name]
    beside = [one for one in sorted(used - {name, "*"}) if any(not _is_import(s) and _defines(s, one) for s in body)]
    return "\n".join([*map(ast.unparse, own), *imported]), [*imported, *(f"{module}.{one}" for one in beside)]


def _follow(
    home: Path, dotted: str, found: dict[tuple[str, str], str], sources: dict[Path, bytes], skip: tuple[str, ...]
) -> None:
    """Add the definition at `dotted` (all of it, if it is a module), then what that definition uses."""
    if any(fnmatchcase(f"{dotted}.", pattern) for pattern in skip) or dotted.rpartition(".")[::2] in found:
        return
    home = _BUSTLE_HOME if dotted.startswith("bustle.") else home
    module, name = dotted, ""
    while (file := _file_of(home, module)) is None:
        if "." not in module:
            return
        module, _, name = module.rpartition(".")
    if (module, name := "" if name == "*" else name) in found:
        return
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    sources[file] = sources.get(file) or file.read_bytes()
    found[module, name], uses = _definition(sources[file], name, module, package)
    for path in uses:
        _follow(home, path, found, sources, skip)
