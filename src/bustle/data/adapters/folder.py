"""A user's own footage: one folder a class, or a CSV of paths and labels."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bustle.data.manifest import Manifest, Sample, Skipped, labels_of, with_one_spelling
from bustle.errors import BustleError
from bustle.files import child, images_in, is_video, listing, natural_order, subfolders
from bustle.sheets import read_columns

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def clips_in(folder: Path) -> Iterator[Path]:
    """Video files and folders of images, at any depth."""
    for entry in listing(folder):
        if is_video(entry):
            yield entry
        elif entry.is_dir() and not folder.resolve().is_relative_to(entry.resolve()):
            inner = list(clips_in(entry))
            yield from inner or ([entry] if images_in(entry) else [])


class Folder:
    def recognises(self, path: Path) -> bool:
        return path.is_file() or bool(subfolders(path))

    def read(self, path: Path) -> Manifest:
        if path.is_file():
            samples = with_one_spelling(_from_sheet(path))
            return Manifest(path.stem, samples, labels_of(samples))
        samples = with_one_spelling(_from_folders(root := _class_level(path)))
        classed = {sample.path for sample in samples}
        strays = [Skipped(str(clip), "it is in no class folder") for clip in clips_in(root) if clip not in classed]
        return Manifest(path.name, samples, labels_of(samples), skipped=strays)


def _class_level(root: Path) -> Path:
    """Step into an archive's single top folder."""
    inside = subfolders(root)
    if len(inside) == 1 and inside[0].name.casefold() not in _SPLITS:
        below = subfolders(inside[0])
        if below and not any(map(is_video, listing(inside[0]))) and not any(map(images_in, below)):
            return _class_level(inside[0])
    return root


def _from_folders(root: Path) -> list[Sample]:
    folders = subfolders(root)
    parts = {folder: _SPLITS[folder.name.casefold()] for folder in folders if folder.name.casefold() in _SPLITS}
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


def _locate(sheet: Path, written: str) -> Path:
    """A path from a sheet. Windows, where many are typed, takes either slash and ignores letter case."""
    path = Path(os.path.normpath(sheet.parent / written.replace("\\", "/")))
    if path.exists():
        return path
    found = Path(path.anchor)
    for part in path.parts[1:]:
        if not (found / part).exists() and found.is_dir():
            alike = [entry.name for entry in found.iterdir() if entry.name.casefold() == part.casefold()]
            part = alike[0] if len(alike) == 1 else part
        found /= part
    return found


def _with_scenes(samples: list[Sample], sheet: Path) -> list[Sample]:
    scenes: dict[Path, str] = {}
    for line, row in read_columns(sheet, ["path", "scene"]):
        if scenes.setdefault(_locate(sheet, row["path"]), row["scene"]).casefold() != row["scene"].casefold():
            raise BustleError(f"{sheet}, line {line}: {row['path']} already has another scene.")
    if unnamed := [sample.id for sample in samples if sample.path not in scenes]:
        raise BustleError(f"{sheet} gives no scene for {len(unnamed)} of the clips, such as {unnamed[0]}.")
    return [replace(sample, scene=scenes[sample.path]) for sample in samples]


def _from_sheet(sheet: Path) -> list[Sample]:
    rows = read_columns(sheet, ["path", "label"])
    filled = [column for column in ("scene", "split", "start", "end") if any(row.get(column) for _, row in rows)]
    if {"start", "end"} & set(filled):
        raise BustleError(f"{sheet} has start or end times, but each row must be a whole clip. Cut the clips first.")
    samples: dict[Path, Sample] = {}
    for line, row in rows:
        where, path, split = f"{sheet}, line {line}", _locate(sheet, row["path"]), row.get("split", "").casefold()
        if blank := [column for column in filled if not row.get(column)]:
            raise BustleError(f"{where}: the {blank[0]} is missing, though other rows have one.")
        if split and split not in _SPLITS:
            raise BustleError(f"{where}: the split must be train, val or test, not '{row['split']}'.")
        name = path.relative_to(sheet.parent) if path.is_relative_to(sheet.parent) else path
        sample = Sample(name.as_posix(), path, row["label"], row.get("scene", ""), _SPLITS.get(split, ""))
        if samples.setdefault(path, sample) != sample:
            raise BustleError(f"{where}: {row['path']} is listed before with another label, scene or split.")
    return sorted(samples.values(), key=lambda sample: natural_order(sample.id))
