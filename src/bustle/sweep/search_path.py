"""Hydra's search path for Bustle, and setting aside the global state of a caller that is a Hydra app itself."""

import copy
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, chdir, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from urllib.parse import quote, unquote

from hydra import initialize, version
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin

VERSION_BASE = "1.3"
_folders: ContextVar[tuple[Path, ...]] = ContextVar("folders", default=())
_initialising = threading.Lock()


def _file_source(provider: str, folder: str) -> ConfigSource:
    sources = (kind for kind in Plugins.instance().discover(ConfigSource) if issubclass(kind, ConfigSource))
    return next(kind for kind in sources if kind.scheme() == "file")(provider, f"file://{folder}")


@lru_cache(maxsize=512)
def _parsed(provider: str, folder: str, name: str, content: bytes) -> ConfigResult:
    return _file_source(provider, folder).load_config(name)


class FolderSource(ConfigSource):
    """A folder of configs, whose files are parsed once and not again for each cell.

    Its path is quoted as in a URL, since Hydra puts it in the config, where a `${` would start an interpolation.
    """

    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, path)
        self._files = _file_source(provider, unquote(self.path, errors="surrogateescape"))

    @staticmethod
    def scheme() -> str:
        return "bustle"

    def load_config(self, config_path: str) -> ConfigResult:
        file = Path(self._files.path, f"{config_path.removesuffix('.yaml')}.yaml")
        parsed = _parsed(self.provider, self._files.path, config_path, file.read_bytes())
        return replace(parsed, config=copy.deepcopy(parsed.config))  # Hydra merges into it.

    def is_group(self, config_path: str) -> bool:
        return self._files.is_group(config_path)

    def is_config(self, config_path: str) -> bool:
        return self._files.is_config(config_path)

    def available(self) -> bool:
        return self._files.available()

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return self._files.list(config_path, results_filter)


class BustleSearchPath(SearchPathPlugin):
    """Puts the user's folder before Bustle's, so that their files win. Another app's search path gets neither."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in reversed(_folders.get()):
            search_path.prepend("bustle", f"{FolderSource.scheme()}://{quote(str(folder), errors='surrogateescape')}")


@contextmanager
def own_hydra(folders: tuple[Path, ...]) -> Iterator[None]:
    """A Hydra that is initialised inside searches `folders`. The caller's own is back in place afterwards."""
    for plugin in (FolderSource, BustleSearchPath):
        Plugins.instance().register(plugin)
    theirs, name, base = GlobalHydra.instance().hydra, JobRuntime.instance().get("name"), version.getbase()
    token = _folders.set(folders)
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        _folders.reset(token)
        GlobalHydra.instance().hydra = theirs
        if theirs and base:
            JobRuntime.instance().set("name", name)
            version.VersionBase.instance().setbase(base)


@cache
def config_loader(folders: tuple[Path, ...]) -> ConfigLoader:
    """Hydra's loader for these folders. Unlike `hydra.compose`, it needs no global state once it is made."""
    with _initialising, own_hydra(folders):
        initialize(config_path=None, job_name="train", version_base=VERSION_BASE)
        return GlobalHydra.instance().config_loader()


def fits_in_config(path: Path) -> bool:
    """Whether Hydra can hold this path. It takes a `${` for the start of an interpolation."""
    return "${" not in str(path)


def where_hydra_can_compose() -> AbstractContextManager[None]:
    """Steps out of a working folder that Hydra cannot hold, since it records that folder in every config."""
    return nullcontext() if fits_in_config(Path.cwd()) else chdir(tempfile.gettempdir())
