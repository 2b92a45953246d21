"""A user's footage for `task=anomaly`: ordinary footage alone, or `normal/` beside `abnormal/`."""

import math
from collections.abc import Sequence
from pathlib import Path

from bustle.data.adapters.folder import Folder, class_level, clips_in, passed_over
from bustle.data.manifest import Incident, Manifest, of_recordings, recording
from bustle.data.normal import is_among, labels_without_alarm, sounds_like_a_class
from bustle.data.sheets.headers import SPLITS
from bustle.support.errors import BustleError
from bustle.support.files import images_in, is_video, subfolders

WHOLE_VIDEOS = "The labels are those of whole videos, so every frame of an abnormal one counts as abnormal."


def _is_sorted(root: Path) -> bool:
    """Whether the folders are classes, and not days or places."""
    names = [folder.name for folder in subfolders(root)]
    below = [inner.name for part in subfolders(root) if part.name.casefold() in SPLITS for inner in subfolders(part)]
    return any(map(sounds_like_a_class, [*names, *below]))


class NormalFootage:
    def recognises(self, path: Path) -> bool:
        return False  # It looks like any folder of clips, so the task decides.

    def read(self, path: Path, *, normal: Sequence[str] | None = None) -> Manifest:
        if is_video(path):
            return of_recordings(path.stem, [recording(path.name, path)])
        named = bool(normal) and any(is_among(folder.name, normal or []) for folder in subfolders(class_level(path)))
        if path.is_file() or named or _is_sorted(class_level(path)):
            return self._from_classes(Folder().read(path), path, normal)
        clips = list(clips_in(path)) or [path] * bool(images_in(path))
        samples = [recording(clip.relative_to(path).as_posix(), clip) for clip in clips]
        return of_recordings(
            path.name,
            samples,
            notes=["No folder is called abnormal, so all footage counts as normal."],
            skipped=passed_over([path], clips),
        )

    @staticmethod
    def _from_classes(clips: Manifest, path: Path, asked: Sequence[str] | None) -> Manifest:
        if not (normal := labels_without_alarm(clips.classes, asked)):
            raise BustleError(f"{path}: which of {', '.join(clips.classes)} is normal? Pass normal=NAME.")
        samples = []
        for clip in clips.samples:
            incidents = [] if clip.label in normal else [Incident(0, math.inf)]
            samples.append(recording(clip.id, clip.path, incidents, scene=clip.scene or clip.id, split=clip.split))
        labelled = any(sample.incidents for sample in samples)
        return of_recordings(
            clips.name,
            samples,
            notes=[*clips.notes, *[WHOLE_VIDEOS] * labelled],
            sheet=clips.sheet,
            skipped=clips.skipped,
            normal_labels=normal,
        )
