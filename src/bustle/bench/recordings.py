"""Long recordings with an incident sheet, spliced from labelled clips: `python -m bustle.bench.recordings CLIPS OUT`.

No scene is in two parts. Normal time is spliced from clips too, so a cut says nothing about an incident.
"""

import argparse
import datetime
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl

from bustle import video
from bustle.data.adapters.folder import Folder
from bustle.data.manifest import Sample
from bustle.data.normal import sounds_normal
from bustle.data.splits import partition
from bustle.support.parallel import thread_map

_FPS, _SHAPE, _INCIDENT_SHARE = 10, (270, 480), 0.019
_PARTS = ("train", "train", "val", "test")


def _splice(
    path: Path, calm: Sequence[Sample], incidents: Sequence[Sample], seconds: float, seed: int
) -> list[tuple[int, int, str]]:
    """Gives each incident's frames and label. Normal clips come round again; no incident does."""
    rng, frames_of = np.random.default_rng(seed), cache(lambda clip: video.read(clip.path, shape=_SHAPE, fps=_FPS))
    total, shuffled = round(seconds * _FPS), [incidents[index] for index in rng.permutation(len(incidents))]
    fits = np.cumsum([len(frames_of(clip)) for clip in shuffled]) <= _INCIDENT_SHARE * total
    waiting = shuffled[: max(int(fits.sum()), 1)]
    due = ((np.arange(len(waiting)) + rng.uniform(0.1, 0.7, len(waiting))) * total / len(waiting)).tolist()
    rows = []

    def frames() -> Iterator[np.ndarray]:
        done = 0
        while done < total:
            clip = calm[int(rng.integers(len(calm)))]
            if due and done >= due[0]:
                due.pop(0)
                clip = waiting.pop()
                rows.append((done, done + len(frames_of(clip)), clip.label))
            yield from frames_of(clip)
            done += len(frames_of(clip))

    video.write(path, frames(), fps=_FPS, crf=23, comment="Spliced by Bustle")
    return rows


def build(clips: Path, out: Path, minutes: float = 60, seed: int = 0) -> Path:
    samples = Folder().read(clips).samples
    scenes = [sample.scene or sample.id for sample in samples]
    dealt = partition.by_group([sample.label for sample in samples], scenes, [1 / len(_PARTS)] * len(_PARTS), seed)

    def one(number: int) -> list[list[object]]:
        own = [sample for sample, part in zip(samples, dealt, strict=True) if part == number]
        calm, name = [sample for sample in own if sounds_normal(sample.label)], f"recording{number + 1}.mp4"
        rows = _splice(out / name, calm, [s for s in own if s not in calm], 60 * minutes, seed + number)
        times = [[datetime.timedelta(seconds=frame / _FPS) for frame in row[:2]] for row in rows]
        return [[name, *span, row[2], _PARTS[number]] for span, row in zip(times, rows, strict=True)]

    out.mkdir(parents=True)
    book = openpyxl.Workbook()
    for heading in (["Incidents"], [], ["Path", "Start", "End", "Label", "Split"]):
        book.active.append(heading)
    for rows in thread_map(one, range(len(_PARTS))):
        for row in rows:
            book.active.append(row)
    book.save(sheet := out / "incidents.xlsx")
    return sheet


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    print(build(**vars(parser.parse_args())))
