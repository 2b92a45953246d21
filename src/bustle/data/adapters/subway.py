"""The Subway entrance and exit recordings. They have no official labels, so those come from the user's sheet."""

from dataclasses import dataclass, replace
from pathlib import Path

from bustle.data.adapters.incidents import Incidents
from bustle.data.manifest import Manifest
from bustle.data.recordings import part_of, timeline_of
from bustle.support.errors import BustleError
from bustle.support.files import is_video, listing

_CREDIT = "Subway footage by Adam, Rivlin, Shimshoni and Reinitz (PAMI 2008). The labels are from your incident sheet."


@dataclass(frozen=True)
class Subway:
    gate: str  # entrance or exit
    normal_minutes: float

    def _is_ours(self, name: str) -> bool:
        return f"subway_{self.gate}" in name.casefold()

    def recognises(self, path: Path) -> bool:
        return path.is_dir() and any(self._is_ours(entry.name) and is_video(entry) for entry in listing(path))

    def read(self, path: Path) -> Manifest:
        listed = Incidents().read(path, self._is_ours) if Incidents.sheet_at(path) else None
        if not listed or not listed.samples:
            raise BustleError(
                f"Subway has no official labels. Put an incidents.csv (path,start,end) in {path}, "
                f"with rows for the {self.gate} recording."
            )
        samples = []
        for whole in listed.samples:
            line = timeline_of(whole.path)
            if not 0 < (cut := line.index_at(60 * self.normal_minutes)) < len(line):
                raise BustleError(f"{whole.path}: data.normal_minutes must leave some of it on either side.")
            samples.append(replace(part_of(whole, 0, cut), split="train", scene="first minutes"))
            samples.append(replace(part_of(whole, cut, len(line)), split="test", scene="the rest"))
        return replace(listed, samples=samples, notes=[_CREDIT, *listed.notes], whole=True)
