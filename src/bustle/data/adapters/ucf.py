"""UCF11, UCF50, UCF101 and the 3DCNN paper's 15 classes of UCF101.

Clips of one group share actor and background, so the group is the scene. The label comes from the folder:
file names spell some classes differently.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from bustle.data.manifest import Manifest, Sample, Skipped, labels_of
from bustle.support.errors import BustleError
from bustle.support.files import child, is_video, listing, subfolders
from bustle.support.sheets import read_text

UCF15_CLASSES = (
    *("BaseballPitch", "Basketball", "BenchPress", "Biking", "Billiards", "BreastStroke", "CleanAndJerk"),
    *("Diving", "Drumming", "Fencing", "GolfSwing", "HighJump", "HorseRace", "HorseRiding", "HulaHoop"),
)
_FLAT_NAME = re.compile(r"v_.+_g(\d\d)_c\d\d", re.IGNORECASE)
_UCF11_GROUP = re.compile(r"v_.+_(\d\d)", re.IGNORECASE)
_LISTS = "ucfTrainTestlist"
_UCF50_CREDIT = "UCF50, by Reddy and Shah (2012)"
_UCF101_CREDIT = "UCF101, by Soomro, Zamir and Shah (2012)"


def group_of(stem: str) -> str:
    """`v_<Class>_g<group>` of a clip that is named as UCF50's and UCF101's are. Else empty."""
    return stem.rpartition("_")[0] if _FLAT_NAME.fullmatch(stem) else ""


def _flat_clips(folder: Path) -> list[tuple[Path, str]]:
    """A class folder's clips, with their groups, as UCF50 and UCF101 keep them."""
    named = listing(folder, lambda entry: entry.name[:2].lower() == "v_")
    return [(v, match[1]) for v in named if is_video(v) and (match := _FLAT_NAME.fullmatch(v.stem))]


def _nested_clips(folder: Path) -> list[tuple[Path, str]]:
    """The same for UCF11, where each group has a folder."""
    groups = [(group, match[1]) for group in subfolders(folder) if (match := _UCF11_GROUP.fullmatch(group.name))]
    return [(video, number) for group, number in groups for video in listing(group) if is_video(video)]


def _class_folders(path: Path, *, nested: bool) -> list[Path]:
    """The class folders in `path`, or in the one folder that an archive unpacks to."""
    clips = _nested_clips if nested else _flat_clips
    folders = [folder for folder in subfolders(path) if folder.name.casefold() != _LISTS.casefold()]
    if any(map(clips, folders[:3])):
        return folders
    return _class_folders(folders[0], nested=nested) if len(folders) == 1 else []


def _samples(folders: list[Path], *, nested: bool) -> list[Sample]:
    samples = []
    for folder in folders:
        if not (clips := _nested_clips(folder) if nested else _flat_clips(folder)):
            raise BustleError(f"{folder}: this class is empty.")
        samples += [
            Sample(video.relative_to(folder.parent).as_posix(), video, folder.name, f"{folder.name}/{group}")
            for video, group in clips
        ]
    return samples


def _manifest(name: str, credit: str, samples: list[Sample], classes: int, clips: int) -> Manifest:
    """`clips` is the size of the release, give or take the few files that copies of it lack."""
    labels = labels_of(samples)
    whole = len(labels) == classes and len(samples) >= 0.98 * clips
    part = "" if whole else f": a subset, {len(samples):,} clips in {len(labels)} of its {classes} classes"
    return Manifest(name, samples, labels, whole=whole, notes=[f"{credit}{part}."])


def _lists(root: Path) -> Path | None:
    """The split lists lie beside the videos' folder, inside it, or in their own archive's folder."""
    places = [root, root.parent, *(f for f in subfolders(root.parent) if "split" in f.name.casefold())]
    return next(filter(None, (child(place, _LISTS) for place in places)), None)


def _is_ucf101(folders: list[Path]) -> bool:
    """UCF50 names its files alike, so the folder's name decides, then the lists and the number of classes."""
    root = folders[0].parent
    if "50" in root.name or "101" in root.name:
        return "101" in root.name
    return len(folders) > 50 or _lists(root) is not None


class UCF11:
    def recognises(self, path: Path) -> bool:
        return bool(_class_folders(path, nested=True))

    def read(self, path: Path) -> Manifest:
        samples = _samples(_class_folders(path, nested=True), nested=True)
        return _manifest("ucf11", "UCF11, by Liu, Luo and Shah (2009)", samples, 11, 1600)


class UCF50:
    def recognises(self, path: Path) -> bool:
        return bool(folders := _class_folders(path, nested=False)) and not _is_ucf101(folders)

    def read(self, path: Path) -> Manifest:
        folders = _class_folders(path, nested=False)
        manifest = _manifest("ucf50", _UCF50_CREDIT, _samples(folders, nested=False), 50, 6676)
        if manifest.whole or not folders or "50" in folders[0].parent.name:
            return manifest
        unsure = f"Part of {_UCF50_CREDIT}, or of {_UCF101_CREDIT}. A 50 or 101 in the folder's name would say which."
        return replace(manifest, notes=[unsure])


@dataclass(frozen=True)
class UCF101:
    split: int = 1

    def recognises(self, path: Path) -> bool:
        return bool(folders := _class_folders(path, nested=False)) and _is_ucf101(folders)

    def read(self, path: Path) -> Manifest:
        folders = _class_folders(path, nested=False)
        return self._with_official_split(
            _manifest("ucf101", _UCF101_CREDIT, _samples(folders, nested=False), 101, 13320)
        )

    def _with_official_split(self, manifest: Manifest) -> Manifest:
        if self.split not in {1, 2, 3}:
            raise BustleError(f"UCF101's official splits are 1, 2 and 3, not {self.split}.")
        if not manifest.samples:
            return manifest
        if (lists := _lists(manifest.samples[0].path.parents[1])) is None:
            return replace(manifest, notes=[*manifest.notes, f"With no {_LISTS} folder, it has no official split."])
        sides: dict[str, str] = {}
        for side in ("train", "test"):
            name = f"{side}list{self.split:02}.txt"
            if (sheet := child(lists, name)) is None:
                raise BustleError(f"{lists / name} is missing.")
            sides |= dict.fromkeys(re.findall(r"v_\w+_g\d\d_c\d\d", read_text(sheet).casefold()), side)
        samples = [replace(s, split=sides.get(s.path.stem.casefold(), "")) for s in manifest.samples]
        unlisted = [
            Skipped(str(s.path), f"official split {self.split} does not list it") for s in samples if not s.split
        ]
        return replace(manifest, samples=[sample for sample in samples if sample.split], skipped=unlisted)


@dataclass(frozen=True)
class UCF15(UCF101):
    def recognises(self, path: Path) -> bool:
        return super().recognises(path) and len(self._folders(path)) > 1

    def read(self, path: Path) -> Manifest:
        credit = f"The 3DCNN paper's 15 classes of {_UCF101_CREDIT}"
        samples = _samples(self._folders(path), nested=False)
        return self._with_official_split(_manifest("ucf15", credit, samples, 15, 2050))

    @staticmethod
    def _folders(path: Path) -> list[Path]:
        wanted = {name.casefold() for name in UCF15_CLASSES}
        return [folder for folder in _class_folders(path, nested=False) if folder.name.casefold() in wanted]
