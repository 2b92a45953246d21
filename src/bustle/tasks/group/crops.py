"""The paper's training set, made from labelled clips: a balanced number of crops of groups.

In a normal clip every group is normal. In any other, only the busiest group of each span gets the clip's label;
the rest may be bystanders, and are left out.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bustle.data.cache.detections import for_each_clip
from bustle.data.cache.entries import create_entry, entry_path, is_cached, open_entry
from bustle.data.cache.ingest import Clip
from bustle.data.manifest import Manifest, Sample
from bustle.people.spans import Span
from bustle.support.errors import BustleError
from bustle.tasks.group.people import People
from bustle.tasks.group.settings import GroupRecipe

if TYPE_CHECKING:
    from bustle.video import Frame

_MOTION_SIDE = 128
_PEOPLE_IN_AN_ACT = 2  # Without grouping, this many of the busiest get the label.


def _candidates(span: Span) -> list[dict[str, Any]]:
    """The span's groups, busiest first."""
    if not span.groups:
        return []
    grey = np.stack([step.frame.rgb((_MOTION_SIDE,) * 2)[..., 1] for step in span.steps]).astype(np.int16)
    change, found = np.abs(np.diff(grey, axis=0)).sum(0), []
    for name, steps in span.groups.items():
        middle, (x, y, w, h) = list(steps)[len(steps) // 2], (_MOTION_SIDE * v for v in span.box_xywh(name))
        inside = change[int(y) : int(y + h) + 1, int(x) : int(x + w) + 1]
        first, last, still = (span.steps[index].frame.index for index in (0, -1, middle))
        found.append(
            {
                "group": name,
                # One walker changes as many of their pixels as a fighter does, so numbers count too.
                "activity": float(inside.mean()) * len(steps[middle].members) ** 0.5,
                "moving": [first, last + 1, span.box_xywh(name)],
                "still": [still, still + 1, span.box_xywh(name, middle)],
            }
        )
    return sorted(found, key=lambda candidate: -candidate["activity"])


def crops_in(recipe: GroupRecipe, classes: Sequence[str], clips: Sequence[Clip], scenes: Sequence[str]) -> list[Sample]:
    """A sample for each group in each span: one frame, or the whole span. Those left out have no label."""
    people, fps, still = People.of(recipe, classes), recipe.clip.fps, recipe.clip.frames == 1

    def entry_of(clip: Clip) -> Path:
        return entry_path("crops", people.key(clip), fps, recipe.clip.filled_fps)

    def mine(clip: Clip, frames: Iterator["Frame"]) -> None:
        with create_entry(entry_of(clip)) as entry:
            for span in people.finder.spans(clip, recipe.clip.filled(frames), people.rules, fps):
                entry.append(json.dumps(_candidates(span)).encode())

    for_each_clip("Finding groups", [clip for clip in clips if not is_cached(entry_of(clip))], mine, entry_of)
    samples, labelled = [], 1 if people.rules.together else _PEOPLE_IN_AN_ACT
    for clip, scene in zip(clips, scenes, strict=True):
        whole = clip.sample
        with open_entry(entry_of(clip)) as entry:
            for span in range(len(entry)):
                for rank, found in enumerate(json.loads(entry[span])):
                    start, end, (x, y, w, h) = found["still" if still else "moving"]
                    label = whole.label if whole.label == people.normal or rank < labelled else ""
                    name = f"{whole.id}#f{found['still'][0]}-g{found['group']}"
                    samples.append(Sample(name, whole.path, label, scene, whole.split, start, end, (x, y, w, h)))
    return samples


def balanced(samples: Sequence[Sample], classes: Sequence[str], most: int) -> list[Sample]:
    """Equally many of each class, evenly spread over the footage."""
    by_class = {name: [sample for sample in samples if sample.label == name] for name in classes}
    for name, own in by_class.items():
        if not own:
            raise BustleError(f"The detector found nobody in the clips of '{name}'.")
    count = min(max(most // len(classes), 1), *map(len, by_class.values()))
    return [own[index * len(own) // count] for own in by_class.values() for index in range(count)]


def crop_manifest(manifest: Manifest, samples: Sequence[Sample], most: int) -> Manifest:
    chosen = balanced(samples, manifest.classes, most)
    note = (
        f"The samples are {len(chosen):,} crops, model-labelled from their clips' labels: a detector found the people, "
        "and the busiest took the label."
    )
    return replace(manifest, samples=chosen, notes=[*manifest.notes, note], crops=True, paper_min_frames=0)
