"""Dividing recordings into training, validation and test footage, and into single frames."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bustle.data.cache.entries import content_key
from bustle.data.cache.ingest import Clip
from bustle.data.cache.thumbnails import Length
from bustle.data.manifest import ABNORMAL, NORMAL, Sample
from bustle.data.recordings import (
    abnormal_frames,
    frame_range,
    normal_stretches,
    seconds_of,
    timeline_of,
    whole_name,
)
from bustle.data.splits import repair
from bustle.data.splits.by_time import cut_by_time, in_time
from bustle.data.splits.clips import OWN_SPLIT, VAL_IS_TEST, Shares
from bustle.data.windows import TOLERANCE
from bustle.support.errors import BustleError

_VALIDATION = 0.2  # Unless `split.val` gives another share.
_TIME_BLOCKS = 10
BY_TIME = "Too few recordings to hold any out whole, so they are cut by time."


def _dealt(samples: Sequence[Sample], shares: dict[str, float], seed: int, learns_incidents: bool) -> list[Sample]:
    """Deal whole scenes: first one for each part, so that incidents go where they are needed; then by time."""
    labels, seconds = defaultdict[str, set[str]](set), defaultdict[str, float](float)
    for sample in samples:
        labels[sample.scene] |= {incident.label for incident in sample.incidents}
        seconds[sample.scene] += seconds_of(sample)
    left = [list(labels)[index] for index in np.random.default_rng(seed).permutation(len(labels))]
    parts: dict[str, str] = {}
    for part in shares:
        if left:
            wanted = learns_incidents or part == "test"
            left.remove(scene := next((scene for scene in left if bool(labels[scene]) == wanted), left[0]))
            parts[scene] = part
    for scene in sorted(left, key=lambda scene: not labels[scene]):
        alike = [other for other in parts if bool(labels[other]) == bool(labels[scene])]
        filled = {part: sum(seconds[other] for other in alike if parts[other] == part) for part in shares}
        learned = set().union(*(labels[other] for other in parts if parts[other] == "train"))
        needed = learns_incidents and labels[scene] - learned
        parts[scene] = "train" if needed else min(shares, key=lambda p: (filled[p] + seconds[scene] / 2) / shares[p])
    return [replace(sample, split=parts[sample.scene]) for sample in samples]


def _with_every_class(
    samples: Sequence[Sample], names: Sequence[str], length_in: Callable[[Sample], int]
) -> list[Sample]:
    """Move whole scenes, if need be, so that every class is trained on and as many as possible are tested."""
    scenes = {scene: index for index, scene in enumerate(dict.fromkeys(sample.scene for sample in samples))}
    classes = sorted({NORMAL, *(incident.label for sample in samples for incident in sample.incidents)})
    holds, seconds = np.zeros((len(scenes), len(classes)), bool), np.zeros(len(scenes))
    part = np.zeros(len(scenes), int)
    for sample in samples:
        scene, line = scenes[sample.scene], timeline_of(sample.path)
        spans = [(*frame_range(incident, line), incident.label) for incident in sample.incidents]
        labels = {label for start, end, label in spans if start < (sample.end or 0) and end > sample.start}
        calm = any((s.end or 0) - s.start >= length_in(s) for s in normal_stretches(sample, TOLERANCE))
        holds[scene] |= np.isin(classes, [*labels, *[NORMAL] * calm])
        seconds[scene] += seconds_of(sample)
        part[scene] = names.index(sample.split)
    part = repair.held_out(part, holds, seconds, names)
    return [replace(sample, split=names[part[scenes[sample.scene]]]) for sample in samples]


def with_parts(
    samples: Sequence[Sample],
    shares: Shares,
    seed: int,
    *,
    learns_incidents: bool,
    length_in: Callable[[Sample], int] = lambda recording: 1,
) -> tuple[list[Sample], list[str]]:
    """Each recording with its part, and notes. Only a detector that learns from normal footage may cut one.

    `length_in` gives a window's length in a recording's frames: less normal time than that gives no normal clip.
    """

    def dealt(some: Sequence[Sample], sizes: dict[str, float]) -> list[Sample]:
        parted = _dealt(some, sizes, seed, learns_incidents)
        return _with_every_class(parted, list(sizes), length_in) if learns_incidents else parted

    val = shares.val or min(_VALIDATION, (1 - shares.test) / 2)
    wanted = {"train": 1 - shares.test - val, "test": shares.test, "val": val}
    notes = [OWN_SPLIT] * all(sample.split for sample in samples)
    if not learns_incidents:
        samples = [s if s.split or not abnormal_frames(s).all() else replace(s, split="test") for s in samples]
    given, undecided = [s for s in samples if s.split], [s for s in samples if not s.split]
    if len({sample.scene for sample in undecided}) > 1:
        given += dealt(undecided, wanted)
    elif undecided and learns_incidents:
        raise BustleError("Training needs two recordings or more, since none may lie on both sides of the split.")
    elif undecided:
        given, notes = given + cut_by_time(undecided, wanted, given), [BY_TIME]
    if not any(sample.split == "test" for sample in given):
        given = [replace(sample, split="test") if sample.split == "val" else sample for sample in given]
        notes += [VAL_IS_TEST] * (OWN_SPLIT in notes)

    train, others = [s for s in given if s.split == "train"], [s for s in given if s.split != "train"]
    if not any(sample.split == "val" for sample in others):
        rest = {"train": wanted["train"], "val": val}
        if len({sample.scene for sample in train}) > 1:
            train = dealt(train, rest)
        elif not learns_incidents:
            train = [part for sample in train for part in in_time(sample, rest)]
    if not train or not any(sample.split == "test" for sample in others):
        raise BustleError("The split needs footage to test on, besides footage of every class to train on.")
    return [*train, *others], notes


def in_blocks(samples: Sequence[Sample], least_scenes: int) -> tuple[list[Sample], list[str]]:
    """The recordings and notes. With too few scenes, each recording becomes several blocks of time."""
    if len({sample.scene for sample in samples}) >= least_scenes:
        return list(samples), []
    blocks = {f"block{number + 1}": 1.0 for number in range(max(least_scenes, _TIME_BLOCKS))}
    return [replace(part, split=s.split) for s in samples for part in in_time(s, blocks)], [BY_TIME]


def as_clip(sample: Sample) -> Clip:
    assert sample.end
    length = Length(sample.end - sample.start, seconds_of(sample), *timeline_of(sample.path).shape)
    return Clip(sample, f"{content_key(sample.path)}:{sample.start}-{sample.end}", length)


def frame_clips(sample: Sample, normal_stride: int = 1) -> list[Clip]:
    """One clip for each frame."""
    line, content, name = timeline_of(sample.path), content_key(sample.path), whole_name(sample)
    length, clips = Length(1, line.step, *line.shape), []
    for index, abnormal in enumerate(abnormal_frames(sample).tolist(), sample.start):
        if abnormal or index % normal_stride == 0:
            label = ABNORMAL if abnormal else NORMAL
            frame = Sample(f"{name}#{index}", sample.path, label, sample.scene, sample.split, index, index + 1)
            clips.append(Clip(frame, f"{content}:{index}-{index + 1}", length))
    return clips
