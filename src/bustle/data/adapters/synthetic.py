"""Simulated footage, filmed into the cache on first use."""

from dataclasses import dataclass
from pathlib import Path

from bustle.data.adapters.crowd11 import CLASSES
from bustle.data.cache import cache_root, key_of
from bustle.data.manifest import Manifest, Sample
from bustle.parallel import thread_map
from bustle.progress import track

NOTICE = "Simulated footage: these figures test the software, and say nothing about real crowds."
_SIMULATOR_VERSION = 1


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
        if missing := [sample for sample in clips if not sample.path.exists()]:
            with track("Simulating crowds", len(missing)) as advance:
                for _ in thread_map(lambda sample: self._film(sample.path, *clips[sample]), missing):
                    advance()
        return Manifest("synthetic", list(clips), CLASSES, synthetic=True, notes=[NOTICE])

    def _film(self, path: Path, scene: int, behaviour: int) -> None:
        from bustle import video
        from bustle.data.simulator.camera import FPS, film

        frames = film(seed=self.seed, scene=scene, behaviour=behaviour, frames=self.frames, size=self.size)
        video.write(path, frames, fps=FPS, comment="Simulated by Bustle")
