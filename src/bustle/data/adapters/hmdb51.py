"""HMDB51 (Kuehne, Jhuang, Garrote, Poggio and Serre, 2011): class folders, and three split files for each class.

The scene is the class and the source video. The official splits keep a source on one side only within each class.
"""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from bustle.data.adapters.folder import passed_over
from bustle.data.adapters.listed import MISSING, list_folders
from bustle.data.manifest import Manifest, Sample, Skipped, gist, labels_of
from bustle.support.errors import BustleError
from bustle.support.files import child, is_video, listing, subfolders
from bustle.support.sheets import read_text, require_text, row_name

# The source and the class; then body parts, camera motion, people, viewpoint and quality; then the clip's number.
_NAME = re.compile(r"(.+)_[a-z]_[cn]m_np\d+_[a-z]{2}_[a-z]{3}_\d+")
_SPLIT_FILE = re.compile(r"(.+)_test_split(\d)\.txt", re.IGNORECASE)
_PARTS = {"0": "", "1": "train", "2": "test"}
_CLASSES, _CLIPS_A_CLASS = 51, 100


def source_of(stem: str) -> str:
    """`<source video>_<class>` of a clip that is named as HMDB51's are. Else empty."""
    return match[1] if (match := _NAME.fullmatch(stem)) else ""


def _is_class(folder: Path) -> bool:
    ending = f"_{folder.name.casefold()}"
    with os.scandir(folder) as entries:  # Not sorted, since another dataset's folder may be huge.
        videos = (Path(entry) for entry in entries if not entry.name.startswith(".") and is_video(Path(entry)))
        named = (source_of(video.stem).casefold().endswith(ending) for video in videos)
        return next(named, False) and all(named)


def _class_folders(videos: Path) -> list[Path]:
    others = list_folders(videos)
    return [folder for folder in subfolders(videos) if folder not in others]


def _videos_folder(path: Path) -> Path | None:
    """The folder of the class folders: `path`, or the one in it that the archive or mmaction2 makes."""
    inner = [folder for folder in subfolders(path) if re.match("hmdb|videos$", folder.name, re.IGNORECASE)]
    first = ((place, _class_folders(place)[:3]) for place in (path, *inner))
    return next((place for place, folders in first if folders and all(map(_is_class, folders))), None)


def _split_files(videos: Path) -> dict[tuple[str, str], Path]:
    """By class and number. They lie in a folder of their own, among the classes or beside the classes' folder."""
    outer = [*list_folders(videos), *list_folders(videos.parent)]
    for folder in dict.fromkeys(inner for place in outer for inner in list_folders(place)):
        files = listing(folder, lambda entry: bool(_SPLIT_FILE.fullmatch(entry.name)))
        if named := {(m[1].casefold(), m[2]): file for file in files if (m := _SPLIT_FILE.fullmatch(file.name))}:
            return named
    return {}


def _parts_in(file: Path) -> dict[str, str]:
    """Each listed video's part, which is empty if the split does not use it."""
    parts: dict[str, str] = {}
    for line, text in enumerate(read_text(file).split("\n"), 1):
        if not (row := require_text(row_name(file, line), text).strip().rsplit(None, 1)):
            continue
        if len(row) < 2 or row[1] not in _PARTS:
            raise BustleError(f"{row_name(file, line)}: expected a video's name, then 0, 1 or 2.")
        if parts.setdefault(row[0], _PARTS[row[1]]) != _PARTS[row[1]]:
            raise BustleError(f"{row_name(file, line)}: {row[0]} is listed before with another number.")
    if not parts:
        raise BustleError(f"{file} is empty.")
    return parts


def _key(name: str) -> str:
    """Equal for a clip's re-encoded copy, and after an unpacker has replaced its odd characters."""
    return re.sub(r"[\W_]", "", gist(name.rpartition(".")[0] or name))


def _samples(folder: Path) -> list[Sample]:
    if not (videos := list(filter(is_video, listing(folder)))):
        raise BustleError(f"{folder}: this class is empty.")
    label = folder.name
    return [Sample(f"{label}/{video.name}", video, label, source_of(video.stem) or video.stem) for video in videos]


@dataclass(frozen=True)
class HMDB51:
    split: int = 1

    def recognises(self, path: Path) -> bool:
        return _videos_folder(path) is not None and not child(path, "scenes.csv")  # That makes it a user's own.

    def read(self, path: Path) -> Manifest:
        if self.split not in {1, 2, 3}:
            raise BustleError(f"HMDB51's official splits are 1, 2 and 3, not {self.split}.")
        if (videos := _videos_folder(path)) is None:
            raise BustleError(f"{path}: found no class folders of HMDB51's clips. Each class is an archive to unpack.")
        folders = _class_folders(videos)
        classes = {folder: _samples(folder) for folder in folders}
        samples = [sample for own in classes.values() for sample in own]
        manifest = Manifest(
            "hmdb51", samples, labels_of(samples), skipped=passed_over(folders, [s.path for s in samples])
        )
        if files := _split_files(videos):
            manifest = self._with_official_split(manifest, classes, files)
        else:
            manifest = replace(manifest, notes=["With no testTrainMulti_7030_splits folder, it has no official split."])
        whole = len(folders) == _CLASSES and len(manifest.samples) >= 0.98 * _CLASSES * _CLIPS_A_CLASS
        part = "" if whole else f": a subset, {len(samples):,} clips in {len(folders)} of its {_CLASSES} classes"
        credit = f"HMDB51, by Kuehne, Jhuang, Garrote, Poggio and Serre (2011){part}."
        return replace(manifest, whole=whole, notes=[credit, *manifest.notes])

    def _with_official_split(
        self, manifest: Manifest, classes: dict[Path, list[Sample]], files: dict[tuple[str, str], Path]
    ) -> Manifest:
        samples, skipped, unused = [], list(manifest.skipped), 0
        for folder, own in classes.items():
            if not (file := files.get((folder.name.casefold(), str(self.split)))):
                beside = next(iter(files.values())).parent
                raise BustleError(f"{beside / folder.name}_test_split{self.split}.txt is missing.")
            on_disk = {sample.path.name: sample for sample in own}
            alike = {_key(name): name for name in on_disk}
            for name, part in (parts := _parts_in(file)).items():
                other = alike.get(_key(name), name)
                sample = on_disk.pop(name if name in on_disk or other in parts else other, None)
                unused += bool(sample and not part)
                if part and sample:
                    samples.append(replace(sample, split=part))
                elif part:
                    skipped.append(Skipped(str(folder / name), MISSING))
            skipped += [Skipped(str(s.path), f"official split {self.split} does not list it") for s in on_disk.values()]
        notes = [f"Split {self.split} uses {unused:,} of the clips for neither training nor testing."] * bool(unused)
        return replace(manifest, samples=samples, classes=labels_of(samples), skipped=skipped, notes=notes)
