"""From `--data` paths and `data=` names to the datasets that a sweep runs on."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import yaml
from hydra.errors import HydraException
from hydra.utils import instantiate

from bustle.data.manifest import Adapter, Manifest, require_samples
from bustle.data.normal import without_normal_incidents
from bustle.support.errors import BustleError
from bustle.support.files import subfolders
from bustle.sweep.config import Configs, shipped
from bustle.training.settings import Spec

SYNTHETIC, STREET, FOLDER, CROPS = "synthetic", "synthetic_street", "folder", "crops"
CIRCLE, FOOTAGE, INCIDENTS, LISTS = "synthetic_circle", "footage", "incidents", "lists"
SIMULATED = {SYNTHETIC, STREET, CIRCLE}
USERS_OWN = {FOLDER, CROPS, FOOTAGE, INCIDENTS, LISTS}
FAMILIES = {"ucsd": ["ucsd_ped1", "ucsd_ped2"], "subway": ["subway_entrance", "subway_exit"]}
FOR_ANOMALIES = {CIRCLE, FOOTAGE, "hajj", "hajjv2", *FAMILIES["ucsd"], *FAMILIES["subway"]}
_ONLY_BY_NAME = {*SIMULATED, *FAMILIES, FOLDER, "ucf15"}  # A subset would be found wherever its whole is.
_BEFORE_LISTS = ("hmdb51", "ucf101", "ucf50", "ucf11", "crowd11")
_BY_LISTS = ("kinetics", LISTS)  # These say what the folders below them are.


@dataclass(frozen=True)
class Source:
    name: str  # In tables and folder names.
    layout: str  # The `data=` option.
    path: Path | None = None

    def read(self, spec: Spec, normal: Sequence[str] | None = None) -> Manifest:
        """The dataset, in which no incident has a `normal` label."""
        try:
            read = instantiate(spec).read
            manifest = read(self.path, **({"normal": normal} if "normal" in inspect.signature(read).parameters else {}))
        except HydraException as error:
            raise BustleError(f"data={self.layout}: {error.__cause__ or error}") from error
        require_samples(manifest, self.path)
        return replace(without_normal_incidents(manifest, normal), name=self.name)


class Finder:
    def __init__(self, configs: Configs, paths: Sequence[Path]) -> None:
        for path in paths:
            if not path.exists():
                raise BustleError(f"{path}: there is no such folder or file.")
        self._configs, self._paths = configs, list(dict.fromkeys(paths))
        self._adapter = cache(self._make_adapter)

    def _make_adapter(self, layout: str) -> Adapter:
        """A layout's adapter. A shipped file stands alone, and composing a config for each would take seconds."""
        file, own = Path("data", f"{layout}.yaml"), self._configs.config_dir
        if own and (own / file).exists():
            return instantiate(self._configs.spec("data", layout))
        return instantiate(yaml.safe_load((shipped("conf") / file).read_bytes()))

    def _places(self, layout: str, path: Path) -> list[Path]:
        """`path` itself, or else those folders in it that have the layout."""
        recognises = self._adapter(layout).recognises
        if layout == CROPS and not recognises(path):
            return []  # A class of frame folders looks the same from one level up.
        return [path] if recognises(path) else [folder for folder in subfolders(path) if recognises(folder)]

    def find(self, layout: str) -> list[Source]:
        if layout in SIMULATED:
            return [Source(SYNTHETIC, layout)]
        if layout in FAMILIES:
            return [source for member in FAMILIES[layout] for source in self.find(member)]
        return _named([(layout, place) for path in self._paths for place in self._places(layout, path)])

    def forced(self, layouts: Sequence[str]) -> list[Source]:
        """The datasets that the user named. All must be there."""
        if self._paths and set(layouts) <= SIMULATED:
            raise BustleError("data=synthetic makes its own footage. Leave out either it or --data.")
        sources = []
        for layout in layouts:
            found = self.find(layout)
            if not found and len(layouts) == 1 and layout not in FAMILIES:
                found = _named([(layout, path) for path in self._paths])
            if not found:
                raise BustleError(f"Found no dataset for data={layout}. Pass --data with its folder.")
            sources += found
        return sources

    def _by_lists(self, path: Path) -> str | None:
        """The layout of a folder's lists, unless it is a public dataset that they were made from."""
        layout = next((layout for layout in _BY_LISTS if self._adapter(layout).recognises(path)), None)
        return None if layout == LISTS and any(self._adapter(own).recognises(path) for own in _BEFORE_LISTS) else layout

    def detected(self) -> list[Source]:
        """Whatever the paths hold: a known layout, a root folder of several, or else a user's own footage."""
        if not self._paths:
            return self.find(SYNTHETIC)
        layouts = [layout for layout in self._configs.options("data") if layout not in _ONLY_BY_NAME]
        found = []
        for path in self._paths:
            if listed := self._by_lists(path):
                found.append((listed, path))
                continue
            places = [(layout, place) for layout in layouts for place in self._places(layout, path)]
            # Class folders of clips named as Crowd-11's are one dataset, not one for each class.
            unlisted = [layout for layout, _ in places if layout not in _BY_LISTS]
            if len(set(unlisted)) < len(unlisted):
                places = []
            found += _one_reading_each(places) or [(FOLDER, path)]
        return _named(found)


def _one_reading_each(places: list[tuple[str, Path]]) -> list[tuple[str, Path]]:
    """A public dataset goes before a user's own layout, and the members of a family may share their folder."""
    families = {member: family for family, members in FAMILIES.items() for member in members}
    first: dict[Path, str] = {}
    for layout, place in sorted(places, key=lambda pair: pair[0] in USERS_OWN - {CROPS}):
        first.setdefault(place, families.get(layout, layout))
    return [(layout, place) for layout, place in places if first[place] == families.get(layout, layout)]


def _named(found: list[tuple[str, Path]]) -> list[Source]:
    names = [(path.stem if path.is_file() else path.name) if layout in USERS_OWN else layout for layout, path in found]
    return [
        Source(f"{name}-{names[:index].count(name) + 1}" if names.count(name) > 1 else name, layout, path)
        for index, (name, (layout, path)) in enumerate(zip(names, found, strict=True))
    ]
