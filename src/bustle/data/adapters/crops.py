"""Still pictures of groups, in one folder a class: what `bustle crops` writes, once a person has sorted it."""

import re
from pathlib import Path

from bustle.data.adapters.folder import passed_over
from bustle.data.manifest import Manifest, Sample, labels_of
from bustle.support.errors import BustleError
from bustle.support.files import images_in, is_video, listing, subfolders

UNSORTED = "_unsorted"
SCENE_ENDS = "__"
_FRAME_AND_GROUP = re.compile(r"([_\- ]+(f|frame|g|group|id|crop)?[_\- ]?\d+)+( \(\d+\))?$", re.IGNORECASE)


def _scene(stem: str) -> str:
    """What comes before `__`; else the name less its trailing numbers, as `yard` in `yard_0031_2`."""
    if SCENE_ENDS in stem:
        return stem.partition(SCENE_ENDS)[0]
    return "" if stem.isdigit() else _FRAME_AND_GROUP.sub("", stem)


class Crops:
    def _classes(self, path: Path) -> list[Path]:
        return [folder for folder in subfolders(path) if folder.name != UNSORTED]

    def recognises(self, path: Path) -> bool:
        folders = self._classes(path)
        others = (entry for folder in folders for entry in listing(folder) if entry.is_dir() or is_video(entry))
        return len(folders) > 1 and not any(others) and any(map(images_in, folders))

    def read(self, path: Path) -> Manifest:
        images = []
        for folder in self._classes(path):
            if not (own := images_in(folder)):
                raise BustleError(f"{folder}: this class is empty.")
            images += own
        scenes = [_scene(image.stem) for image in images]
        # Names such as `img_001` or `fight_17` tell no videos apart. Scenes are then inferred from the pictures.
        named = all(scenes) and len(set(scenes)) > len(self._classes(path))
        samples = [
            Sample(image.relative_to(path).as_posix(), image, image.parent.name, scene if named else "")
            for image, scene in zip(images, scenes, strict=True)
        ]
        skipped = passed_over(self._classes(path), images)
        return Manifest(path.name, samples, labels_of(samples), skipped=skipped, stills=True, crops=True)
