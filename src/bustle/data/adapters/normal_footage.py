"""A user's footage for `task=anomaly`: ordinary footage alone, or `normal/` beside `abnormal/`."""

import math
from dataclasses import replace
from pathlib import Path

from bustle.data.adapters.folder import SPLITS, Folder, class_level, clips_in
from bustle.data.manifest import NORMAL, Incident, Manifest, of_recordings, recording
from bustle.data.normal import sounds_normal
from bustle.support.errors import BustleError
from bustle.support.files import images_in, is_video, subfolders

WHOLE_VIDEOS = "The labels are those of whole videos, so every frame of an abnormal one counts as abnormal."
_ABNORMAL_NAMES = {"abnormal", "anomaly", "anomalies", "anomalous"}


def _is_sorted(root: Path) -> bool:
    """Whether the folders are classes, and not days or places."""
    names = [folder.name for folder in subfolders(root)]
    below = [inner.name for part in subfolders(root) if part.name.casefold() in SPLITS for inner in subfolders(part)]
    return any(sounds_normal(name) or name.casefold() in _ABNORMAL_NAMES for name in [*names, *below])


class NormalFootage:
    def recognises(self, path: Path) -> bool:
        return False  # It looks like any folder of clips, so the task decides.

    def read(self, path: Path) -> Manifest:
        if is_video(path):
            return of_recordings(path.stem, [recording(path.name, path)])
        if path.is_file() or _is_sorted(class_level(path)):
            return self._from_classes(Folder().read(path), path)
        clips = list(clips_in(path)) or [path] * bool(images_in(path))
        samples = [recording(clip.relative_to(path).as_posix(), clip) for clip in clips]
        return of_recordings(
            path.name, samples, notes=["No folder is called abnormal, so all footage counts as normal."]
        )

    @staticmethod
    def _from_classes(clips: Manifest, path: Path) -> Manifest:
        if not any(map(sounds_normal, clips.classes)):
            raise BustleError(f"{path}: none of {', '.join(clips.classes)} is called {NORMAL}. Rename the one that is.")
        samples = []
        for clip in clips.samples:
            incidents = [] if sounds_normal(clip.label) else [Incident(0, math.inf)]
            samples.append(recording(clip.id, clip.path, incidents, scene=clip.scene or clip.id, split=clip.split))
        labelled = any(sample.incidents for sample in samples)
        return replace(of_recordings(clips.name, samples), notes=[WHOLE_VIDEOS] * labelled, skipped=clips.skipped)
