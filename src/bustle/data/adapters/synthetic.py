"""Simulated footage, filmed into the cache on first use."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bustle.data.adapters.crowd11 import CLASSES
from bustle.data.cache.entries import key_of
from bustle.data.manifest import NORMAL, Incident, Manifest, Sample, of_recordings, recording
from bustle.data.masks import ImageMasks
from bustle.support.errors import unknown
from bustle.support.files import atomic, cache_root, write_text
from bustle.support.parallel import thread_map
from bustle.support.progress import track

NOTICE = "Simulated footage: these figures test the software, and say nothing about real crowds."
_SIMULATOR_VERSION = 2


@dataclass(frozen=True)
class Synthetic:
    """Every scene shows each behaviour once, so a scene's looks say nothing about the class."""

    scenes: int = 40
    frames: int = 65
    size: int = 96
    seed: int = 0

    def recognises(self, path: Path) -> bool:
        return False

    def read(self, path: Path | None = None) -> Manifest:
        root = cache_root() / "simulated" / key_of(_SIMULATOR_VERSION, self.frames, self.size, self.seed)
        clips = {}
        for behaviour, label in enumerate(CLASSES):
            for scene in range(self.scenes):
                name = f"{label}/simulated-scene{scene:03}.mp4"
                clips[Sample(name, root / name, label, f"scene{scene:03}")] = scene, behaviour
        return _filmed(clips, CLASSES, self._film)

    def _film(self, path: Path, scene: int, behaviour: int) -> np.ndarray:
        from bustle.data.simulator.camera import film

        return film(seed=self.seed, scene=scene, behaviour=behaviour, frames=self.frames, size=self.size)


@dataclass(frozen=True)
class SyntheticStreet:
    """Each scene has takes with a fight and without. The true boxes lie beside each video, in MOT's format."""

    scenes: int = 20
    takes: int = 3
    frames: int = 48
    width: int = 256
    seed: int = 0

    def recognises(self, path: Path) -> bool:
        return False

    def read(self, path: Path | None = None) -> Manifest:
        root = cache_root() / "simulated" / key_of(_SIMULATOR_VERSION, "street", self.frames, self.width, self.seed)
        clips = {}
        for label, scene, take in itertools.product(("normal", "violence"), range(self.scenes), range(self.takes)):
            name = f"{label}/simulated-scene{scene:03}-take{take}.mp4"
            clips[Sample(name, root / name, label, f"scene{scene:03}")] = scene, take, label == "violence"
        return _filmed(clips, ("normal", "violence"), self._film)

    def _film(self, path: Path, scene: int, take: int, fight: bool) -> np.ndarray:
        from bustle.data.simulator.street import film_street

        frames, boxes = film_street(
            seed=self.seed, scene=scene, take=take, fight=fight, frames=self.frames, width=self.width
        )
        rows = (
            f"{frame},{person},{x1:.1f},{y1:.1f},{x2 - x1:.1f},{y2 - y1:.1f},1,1,1\n"
            for frame, people in enumerate(boxes, 1)
            for person, (x1, y1, x2, y2) in enumerate(people, 1)
        )
        write_text(path.with_suffix(".txt"), "".join(rows))
        return frames


@dataclass(frozen=True)
class SyntheticCircle:
    """One camera. Training videos are all normal; test videos take turns at `kinds`, and have true masks."""

    train: int = 6
    test: int = 12
    kinds: Sequence[str] = ("wrong_way", "runner", "counterflow")
    frames: int = 96
    size: int = 160
    seed: int = 0

    def recognises(self, path: Path) -> bool:
        return False

    def read(self, path: Path | None = None) -> Manifest:
        from bustle.data.simulator.circle import FPS, KINDS, offence

        for kind in set(self.kinds) - set(KINDS):
            raise unknown("kind of behaviour", kind, KINDS)
        root = cache_root() / "simulated" / key_of(_SIMULATOR_VERSION, "circle", self.frames, self.size, self.seed)
        takes = [("train", 2 * take, NORMAL) for take in range(self.train)]
        takes += [("test", 2 * take + 1, self.kinds[take % len(self.kinds)]) for take in range(self.test)]
        clips = {}
        for split, take, kind in takes:
            video = root / f"simulated-take{take:03}-{kind}.mp4"
            start, end = offence(self.seed, take, self.frames)
            incidents = [Incident(start / FPS, end / FPS, kind)] * (kind != NORMAL)
            masks = ImageMasks(video.with_suffix(""), tuple(range(self.frames))) if incidents else None
            clips[recording(video.name, video, incidents, split=split, masks=masks)] = take, kind
        filmed = _filmed(clips, (), self._film, FPS)
        return of_recordings(filmed.name, filmed.samples, synthetic=True, notes=filmed.notes)

    def _film(self, path: Path, take: int, kind: str) -> np.ndarray:
        from PIL import Image

        from bustle.data.simulator.circle import film_circle

        frames, masks = film_circle(seed=self.seed, take=take, kind=kind, frames=self.frames, size=self.size)
        for index in np.flatnonzero(masks.any((1, 2))):
            with atomic(path.with_suffix("") / f"{index}.png") as partial:
                Image.fromarray(masks[index]).save(partial)
        return frames


def _filmed(
    clips: Mapping[Sample, tuple[Any, ...]], classes: Sequence[str], film: Callable[..., np.ndarray], fps: int = 0
) -> Manifest:
    def write(sample: Sample) -> None:
        from bustle import video
        from bustle.data.simulator.camera import FPS

        video.write(sample.path, film(sample.path, *clips[sample]), fps=fps or FPS, comment="Simulated by Bustle")

    missing = [sample for sample in clips if not sample.path.exists()]
    with track("Simulating footage", len(missing)) as advance:
        for _ in thread_map(write, missing):
            advance()
    return Manifest("synthetic", list(clips), classes, synthetic=True, notes=[NOTICE])
