"""A user's own footage: one folder a class, or a CSV of paths and labels."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from bustle.data.adapters.clip_sheets import read_clips, with_scenes
from bustle.data.manifest import Manifest, Sample, Skipped, labels_of, with_one_spelling
from bustle.data.sheets.headers import SPLITS
from bustle.support.errors import BustleError
from bustle.support.files import IMAGE_SUFFIXES, child, images_in, is_video, listing, subfolders

NOT_FOOTAGE = "it is neither a known kind of video nor a frame of a clip"
_SCENES = "scenes.csv"


def clips_in(folder: Path, known: Collection[Path] = ()) -> Iterator[Path]:
    """Video files and folders of images, at any depth."""
    for entry in listing(folder):
        if is_video(entry):
            yield entry
        elif entry.is_dir() and entry not in known and not _leads_back(entry):
            inner = list(clips_in(entry, known))
            yield from inner or ([entry] if images_in(entry) else [])


def _leads_back(folder: Path) -> bool:
    """Whether it is a link to a folder on the way to it, or above one."""
    return folder.is_symlink() and any(above.resolve().is_relative_to(folder.resolve()) for above in folder.parents)


def passed_over(folders: Iterable[Path], clips: Collection[Path]) -> list[Skipped]:
    """The files in the folders, at any depth, that are no clip, no frame of one, and no sidecar that Bustle reads."""
    used = {str(clip) for clip in clips}
    boxes = {str(clip.with_suffix(".txt")) for clip in clips}

    def others_in(folder: Path) -> Iterator[Path]:
        frames = tuple(IMAGE_SUFFIXES) if str(folder) in used else ()

        def is_other(entry: os.DirEntry[str]) -> bool:
            name = entry.name.lower()
            return entry.is_dir() or not (
                entry.path in used or entry.path in boxes or name == _SCENES or name.endswith(frames)
            )

        for entry in listing(folder, is_other):
            if not entry.is_dir():
                yield entry
            elif not _leads_back(entry):
                yield from others_in(entry)

    # A name that is not UTF-8 must be printable, and is no reason to stop.
    names = (os.fsencode(file).decode(errors="backslashreplace") for folder in folders for file in others_in(folder))
    return [Skipped(name, NOT_FOOTAGE) for name in names]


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
            return read_clips(path)
        samples, sheet = _from_folders(root := class_level(path)), None
        if scenes := child(root, _SCENES):
            samples, sheet = with_scenes(samples, scenes)
        samples = with_one_spelling(samples)
        classed = dict.fromkeys(root.joinpath(*sample.id.split("/")[: 1 + bool(sample.split)]) for sample in samples)
        strays = [Skipped(str(clip), "it is in no class folder") for clip in clips_in(root, classed)]
        return Manifest(
            path.name,
            samples,
            labels_of(samples),
            notes=sheet.notes if sheet else (),
            skipped=[*strays, *passed_over(classed, [sample.path for sample in samples])],
            sheet=sheet.reading([]) if sheet else None,
        )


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
                others = passed_over([folder], [])
                rest = f" Files passed over: {len(others)}, such as {others[0].path}." if others else ""
                raise BustleError(f"{folder}: this class is empty: it has no video and no folder of images.{rest}")
            samples += [Sample(clip.relative_to(root).as_posix(), clip, folder.name, split=split) for clip in clips]
    return samples
