"""AI Hub's abnormal-behaviour CCTV videos, each with an XML file beside it.

An event spans most of its video, so the labels come from the people's actions instead. The videos are cut
into short pieces by frame number; nothing is copied.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from bustle.data.manifest import NORMAL, Manifest, Sample, Skipped, labels_of
from bustle.data.recordings import runs_in
from bustle.support.files import is_video, listing
from bustle.support.sheets import read_text

_MOST_FRAMES = 10**7


def _videos(folder: Path) -> Iterator[tuple[Path, Path | None]]:
    entries = listing(folder) if folder.is_dir() else []
    sheets = {entry.stem.casefold(): entry for entry in entries if entry.name.lower().endswith(".xml")}
    for entry in entries:
        if is_video(entry):
            yield entry, sheets.get(entry.stem.casefold())
        elif not entry.is_symlink():
            yield from _videos(entry)


def _pieces(chosen: np.ndarray, length: int, least: int) -> list[tuple[int, int]]:
    """Each run of chosen frames, in even pieces of at most `length`."""
    pieces = []
    for start, end in runs_in(chosen):
        cuts = np.linspace(start, end, -((start - end) // length) + 1).astype(int).tolist()
        pieces += [piece for piece in itertools.pairwise(cuts) if piece[1] - piece[0] >= least]
    return pieces


@dataclass(frozen=True)
class AIHub:
    actions: Sequence[str] = ("pushing", "pulling", "kicking", "punching", "throwing", "piercing", "threaten")
    label: str = "violence"
    piece_frames: int = 60
    clearance_frames: int = 30

    def recognises(self, path: Path) -> bool:
        sheet = next((sheet for _, sheet in _videos(path) if sheet), None)
        return sheet is not None and "<eventname>" in read_text(sheet)

    def read(self, path: Path) -> Manifest:
        samples, skipped = [], []
        for video, sheet in _videos(path):
            try:
                if sheet is None:
                    raise ValueError("there is no XML file beside it")
                name, scene = video.relative_to(path).as_posix(), video.stem.partition("_")[0]
                samples += [
                    Sample(f"{name}#{a}-{b}", video, label, scene, "", a, b) for label, a, b in self._cut(sheet)
                ]
            except (ElementTree.ParseError, ValueError) as error:
                skipped.append(Skipped(str(sheet or video), str(error)))
        credit = "Abnormal behaviour CCTV video, from AI Hub (National Information Society Agency, Korea)."
        return Manifest("aihub", samples, labels_of(samples), notes=[credit], skipped=skipped)

    def _cut(self, sheet: Path) -> list[tuple[str, int, int]]:
        root = ElementTree.fromstring(read_text(sheet).lstrip())
        if not 0 < (frames := int(root.findtext("header/frames", "0"))) <= _MOST_FRAMES:
            raise ValueError("header/frames is missing or out of range")
        acting, near_action = np.zeros((2, frames), bool)
        for action in root.iter("action"):
            for span in action.iter("frame"):
                start, last = (max(int(span.findtext(edge, "")), 0) for edge in ("start", "end"))
                end = last + 1
                acting[start:end] |= action.findtext("actionname", "").strip().casefold() in self.actions
                near_action[max(start - self.clearance_frames, 0) : end + self.clearance_frames] = True
        active, calm = _pieces(acting, self.piece_frames, 10), _pieces(~near_action, self.piece_frames, 10)
        # Most of a video is calm. Take about as much of it as there is action, from all through the video.
        calm = calm[:: max(len(calm) // max(len(active), 5), 1)]
        return [*((self.label, *piece) for piece in active), *((NORMAL, *piece) for piece in calm)]
