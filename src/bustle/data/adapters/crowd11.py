"""Crowd-11 (Dupont, Tobias and Luvison, 2017): cut clips, or source videos with `preprocessing.csv`."""

import re
from pathlib import Path

from bustle.data.manifest import Manifest, Sample, Skipped
from bustle.support.errors import BustleError
from bustle.support.files import child, is_video, listing, subfolders
from bustle.support.sheets import number, read_fields, require_text, row_name, whole_number

CLASSES = (
    "Gas Free",
    "Gas Jammed",
    "Laminar Flow",
    "Turbulent Flow",
    "Crossing Flows",
    "Merging Flow",
    "Diverging Flow",
    "Static Calm",
    "Static Agitated",
    "Interacting Crowd",
    "No Crowd",
)
_CUT_CLIP = re.compile(r"(10|\d)_(\d+)_\d+_.+")
_PAPERS_CLIPS = 6146  # Of 6,272: the rest were lost online.


class Crowd11:
    def recognises(self, path: Path) -> bool:
        return _source_root(path) is not None or bool(_cut_clips(path))

    def read(self, path: Path) -> Manifest:
        root = _source_root(path)
        samples, skipped = _from_sources(root) if root else (_cut_clips(path), [])
        present = {sample.label for sample in samples}
        return Manifest(
            "crowd11",
            samples,
            [name for name in CLASSES if name in present],
            whole=len(samples) >= _PAPERS_CLIPS,
            notes=[f"Crowd-11, by Dupont, Tobias and Luvison (2017): {len(samples):,} of its 6,272 clips."],
            skipped=skipped,
            paper_min_frames=64,
        )


def _cut_clips(folder: Path) -> list[Sample]:
    videos = [entry for entry in listing(folder) if is_video(entry)] if folder.is_dir() else []
    named = [(video, match) for video in videos if (match := _CUT_CLIP.fullmatch(video.stem))]
    return [Sample(video.name, video, CLASSES[int(match[1])], str(int(match[2]))) for video, match in named]


def _source_root(path: Path) -> Path | None:
    root = path.parent if path.name.casefold() in {"voi", "preprocessing.csv"} else path
    return root if child(root, "preprocessing.csv") and child(root, "VOI") else None


def _from_sources(root: Path) -> tuple[list[Sample], list[Skipped]]:
    sheet, sources = child(root, "preprocessing.csv"), child(root, "VOI")
    assert sheet and sources
    videos = {
        f"{folder.name}/{video.name}".casefold(): video for folder in subfolders(sources) for video in listing(folder)
    }
    samples, lost = [], set()
    for row, (line, cells) in enumerate(read_fields(sheet, 11), 1):
        try:
            if len(cells) < 11:
                raise ValueError("expected 11 fields")
            name, source = (require_text(row_name(sheet, line), cells[column]) for column in (0, 8))
            label, start, end, scene = (whole_number(cells[column]) for column in (1, 2, 3, 9))
            x, y, w, h = map(number, cells[4:8])
            if not (label in range(11) and 0 <= start < end and 0 <= x < 1 and 0 <= y < 1):
                raise ValueError("the label, the frames or the box is out of range")
            if not (0 < w < 2 and 0 < h < 2):
                raise ValueError("the box is not in fractions of the frame")
        except ValueError as error:
            raise BustleError(f"{row_name(sheet, line)}: {error}.") from error
        if video := videos.get(f"{source}/{name}".casefold()):
            # (label, scene, crop) is not unique, so the row is part of the id.
            key = f"{source}/{name}#{row}"
            samples.append(Sample(key, video, CLASSES[label], str(scene), "", start, end, (x, y, w, h)))
        else:
            lost.add(str(sources / source / name))
    return samples, [Skipped(path, "this source video is missing") for path in sorted(lost)]
