"""UCSD Ped1 and Ped2: folders of numbered frames, a MATLAB file of abnormal ranges, and masks for some clips."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bustle.data.manifest import Incident, Manifest, Sample, Skipped, of_recordings, recording
from bustle.data.masks import ImageMasks, number_in
from bustle.data.recordings import runs_in
from bustle.support.errors import BustleError
from bustle.support.files import child, images_in, subfolders
from bustle.support.sheets import read_text
from bustle.support.timeline import DEFAULT_FPS

_CLIPS = {1: 34 + 36, 2: 16 + 12}
_RANGE = r"([0-9]{1,9})(?:\s*:\s*([0-9]{1,9}))?"
_CREDIT = "UCSD Anomaly Detection Dataset, made and labelled by Mahadevan, Li, Bhalodia and Vasconcelos (CVPR 2010)."


def _ranges(labels: Path) -> list[list[tuple[int, int]]]:
    """For each test clip in turn. They count from 1, and include their ends."""
    code = re.sub(r"%.*", "", read_text(labels))
    lists = re.findall(r"gt_frame\s*=\s*\[([^\]]*)\]", code)
    return [[(int(a), int(b or a)) for a, b in re.findall(_RANGE, text)] for text in lists]


def _clips(folder: Path | None) -> list[Path]:
    return [clip for clip in subfolders(folder) if re.fullmatch(r"(?i)(train|test)[0-9]+", clip.name)] if folder else []


def _test_clip(clip: Path, ranges: list[tuple[int, int]]) -> Sample:
    # By the files' own numbers, so that a deleted frame shifts no label.
    numbers = np.array([number_in(image) for image in images_in(clip)], int)
    abnormal = np.zeros(len(numbers), bool)
    for first, last in ranges:
        abnormal |= (numbers >= first) & (numbers <= last)
    incidents = [Incident(start / DEFAULT_FPS, end / DEFAULT_FPS) for start, end in runs_in(abnormal)]
    folder = child(clip.parent, f"{clip.name}_gt")
    masks = folder and ImageMasks(folder, tuple(numbers.tolist()))
    return recording(f"Test/{clip.name}", clip, incidents, split="test", masks=masks)


@dataclass(frozen=True)
class UCSD:
    ped: int = 1

    def _labels(self, path: Path) -> Path | None:
        test = child(child(path, f"UCSDped{self.ped}") or path, "Test")
        return test and child(test, f"UCSDped{self.ped}.m")

    def recognises(self, path: Path) -> bool:
        return self._labels(path) is not None

    def read(self, path: Path) -> Manifest:
        if (labels := self._labels(path)) is None:
            raise BustleError(f"{path}: found no Test/UCSDped{self.ped}.m. `bustle download ucsd` gets the dataset.")
        ranges, skipped = _ranges(labels), []
        training = _clips(child(labels.parents[1], "Train"))
        samples = [recording(f"Train/{clip.name}", clip, split="train") for clip in training]
        for clip in _clips(labels.parent):
            if 1 <= (number := number_in(clip)) <= len(ranges):
                samples.append(_test_clip(clip, ranges[number - 1]))
            else:
                skipped.append(Skipped(str(clip), f"{labels.name} has no line for it"))
        whole = len(samples) == _CLIPS[self.ped]
        notes = [
            _CREDIT if whole else f"{_CREDIT} This is not the whole set, so results compare with no published ones."
        ]
        return of_recordings(f"ucsd_ped{self.ped}", samples, whole=whole, notes=notes, skipped=skipped)
