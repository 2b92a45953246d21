"""Finding what a list file's paths are relative to. mmaction2 and pytorchvideo keep that folder in their configs."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from bustle.data.adapters.listed import dataset_root, part_named
from bustle.data.manifest import gist
from bustle.support.errors import BustleError
from bustle.support.files import subfolders


class Disk:
    """Looks paths up in any letter case, and lists each folder once: a list may have 240,000 rows."""

    def __init__(self) -> None:
        self._names: dict[str, dict[str, str]] = {}
        self._gists: dict[str, dict[str, str]] = {}
        self._folders: dict[tuple[str, str], str | None] = {}

    def _entry(self, folder: str, name: str) -> str | None:
        if folder not in self._names:
            try:
                self._names[folder] = {own: own for own in os.listdir(folder or "/")}  # noqa: PTH208
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                self._names[folder] = {}
        if name not in (names := self._names[folder]) and folder not in self._gists:
            self._gists[folder] = {gist(own): own for own in names}
        found = names.get(name) or self._gists[folder].get(gist(name))
        return found and f"{folder}/{found}"

    def find(self, base: str, path: str) -> str | None:
        """The file or folder at a path that is absolute, or relative to `base`."""
        above, slash, name = path.rstrip("/").rpartition("/")
        if (base, above + slash) not in self._folders:
            exact = os.path.normpath(Path(base, above + slash))
            self._folders[base, above + slash] = (
                exact.rstrip("/") if Path(exact).is_dir() else self.find(base, above) if above else None
            )
        folder = self._folders[base, above + slash]
        return None if folder is None else self._entry(folder, name)


def _below(folder: Path) -> list[Path]:
    """Such folders as `videos`, `videos_val` and `videos/val`."""
    inner = subfolders(folder)
    deeper = [parent for parent in inner if parent.name.casefold().startswith(("video", "rawframes", "frames", "data"))]
    return [*inner, *(own for parent in deeper for own in subfolders(parent) if part_named(own.name))]


def _candidates(file: Path, chosen: Sequence[Path]) -> Iterator[list[Path]]:
    """Sets of folders, the likeliest first."""
    tops = chosen or [file.parent, dataset_root(file.parent)]
    for folders in [list(tops)] if chosen else ([top] for top in dict.fromkeys(tops)):
        yield folders
        yield [inner for folder in folders for inner in _below(folder)]
    if not chosen:  # Paths may start where the training script was run.
        yield from ([above] for above in file.parent.parents)


def base_of(file: Path, paths: Sequence[str], chosen: Sequence[Path], disk: Disk) -> Path | None:
    """The folder in which most of a list's paths are found. `chosen` are those that the user named."""
    part, tops = part_named(file.stem), {path.partition("/")[0] for path in paths}
    for folders in _candidates(file, chosen):
        counts = {
            folder: count
            for folder in folders
            if tops & {"", ".", ".."} or any(disk.find(str(folder), top) for top in tops)
            if (count := sum(disk.find(str(folder), path) is not None for path in paths))
        }
        # Each part may number its files from 1, so another part's folder will not do. A test list may repeat val's.
        for allowed in ({part}, {""}, {"val"} if part == "test" else set()):
            own = [folder for folder in counts if not part or part_named(folder.name) in allowed or len(folders) == 1]
            best = [folder for folder in own if counts[folder] == max(map(counts.__getitem__, own))]
            if len({folder.resolve() for folder in best}) > 1 and not paths[0].startswith("/"):
                raise BustleError(f"{file}: its clips are in both {best[0]} and {best[1]}. Choose with data.videos.")
            if best:
                return best[0]
    return None
