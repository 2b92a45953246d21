"""A user's own footage: one folder a class, or a CSV of paths and labels."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bustle.data.manifest import Manifest, Sample, Skipped, gist, labels_of, with_one_spelling
from bustle.support.errors import BustleError
from bustle.support.files import child, images_in, is_video, listing, locate, natural_order, subfolders
from bustle.support.sheets import NoSuchTable, read_columns, row_name

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_OPTIONAL = ("scene", "split", "start", "end")


def clips_in(folder: Path, passed_over: Collection[Path] = ()) -> Iterator[Path]:
    """Video files and folders of images, at any depth."""
    for entry in listing(folder):
        if is_video(entry):
            yield entry
        elif entry.is_dir() and entry not in passed_over and not _leads_back(entry):
            inner = list(clips_in(entry, passed_over))
            yield from inner or ([entry] if images_in(entry) else [])


def _leads_back(folder: Path) -> bool:
    """Whether it is a link to a folder on the way to it, or above one."""
    return folder.is_symlink() and any(above.resolve().is_relative_to(folder.resolve()) for above in folder.parents)


def videos_in(inputs: Sequence[Path]) -> list[Path]:
    """The videos that a user names, by themselves or by their folder."""
    videos = []
    for path in inputs:
        if not path.exists():
            raise BustleError(f"{path}: there is no such folder or file.")
        if not (found := [path] if path.is_file() else list(clips_in(path)) or ([path] if images_in(path) else [])):
            raise BustleError(f"{path} holds no video.")
        videos += found
    return list(dict.fromkeys(videos))


class Folder:
    def recognises(self, path: Path) -> bool:
        return path.is_file() or bool(subfolders(path))

    def read(self, path: Path) -> Manifest:
        if path.is_file():
            samples = with_one_spelling(_from_sheet(path))
            return Manifest(path.stem, samples, labels_of(samples))
        samples = with_one_spelling(_from_folders(root := class_level(path)))
        classed = {root.joinpath(*sample.id.split("/")[: 1 + bool(sample.split)]) for sample in samples}
        strays = [Skipped(str(clip), "it is in no class folder") for clip in clips_in(root, classed)]
        return Manifest(path.name, samples, labels_of(samples), skipped=strays)


def class_level(root: Path) -> Path:
    """Step into an archive's single top folder."""
    inside = subfolders(root)
    if len(inside) == 1 and inside[0].name.casefold() not in SPLITS:
        below = subfolders(inside[0])
        if below and not any(map(is_video, listing(inside[0]))) and not any(map(images_in, below)):
            return class_level(inside[0])
    return root


def _from_folders(root: Path) -> list[Sample]:
    folders = subfolders(root)
    parts = {folder: SPLITS[folder.name.casefold()] for folder in folders if folder.name.casefold() in SPLITS}
    if len(parts) < 2 and len(parts) < len(folders):
        parts = {root: ""}  # A lone `train` among other folders is a class: the vehicle.
    samples = []
    for part, split in parts.items():
        if not subfolders(part):
            raise BustleError(f"{part}: expected one folder for each class, and found none.")
        for folder in subfolders(part):
            if not (clips := list(clips_in(folder))):
                raise BustleError(f"{folder}: this class is empty: it has no video and no folder of images.")
            samples += [Sample(clip.relative_to(root).as_posix(), clip, folder.name, split=split) for clip in clips]
    sheet = child(root, "scenes.csv")
    return _with_scenes(samples, sheet) if sheet else samples


def _with_scenes(samples: list[Sample], sheet: Path) -> list[Sample]:
    scenes: dict[Path, str] = {}
    for line, row in read_columns(sheet, ["path", "scene"]):
        if gist(scenes.setdefault(locate(sheet, row["path"]), row["scene"])) != gist(row["scene"]):
            raise BustleError(f"{row_name(sheet, line)}: {row['path']} already has another scene.")
    if unnamed := [sample.id for sample in samples if sample.path not in scenes]:
        raise BustleError(f"{sheet} gives no scene for {len(unnamed)} of the clips, such as {unnamed[0]}.")
    return [replace(sample, scene=scenes[sample.path]) for sample in samples]


def _from_sheet(sheet: Path) -> list[Sample]:
    if is_video(sheet):
        raise BustleError(f"{sheet} is one video, with no labels. To learn what is normal in it, pass task=anomaly.")
    try:
        rows = read_columns(sheet, ["path", "label"], _OPTIONAL)
    except NoSuchTable as error:
        raise BustleError(f"{error} An incident sheet needs path, start and end instead.") from error
    filled = [column for column in _OPTIONAL if any(row.get(column) for _, row in rows)]
    if {"start", "end"} & set(filled):
        raise BustleError(f"{sheet} has start or end times. An incident sheet needs both columns, and no data=folder.")
    samples: dict[Path, Sample] = {}
    for line, row in rows:
        where, path, split = f"{row_name(sheet, line)}", locate(sheet, row["path"]), gist(row.get("split", ""))
        if blank := [column for column in filled if not row.get(column)]:
            raise BustleError(f"{where}: the {blank[0]} is missing, though other rows have one.")
        if split and split not in SPLITS:
            raise BustleError(f"{where}: the split must be train, val or test, not '{row['split']}'.")
        name = path.relative_to(sheet.parent) if path.is_relative_to(sheet.parent) else path
        sample = Sample(name.as_posix(), path, row["label"], row.get("scene", ""), SPLITS.get(split, ""))
        if samples.setdefault(path, sample) != sample:
            raise BustleError(f"{where}: {row['path']} is listed before with another label, scene or split.")
    return sorted(samples.values(), key=lambda sample: natural_order(sample.id))
