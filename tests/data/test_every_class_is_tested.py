"""Splits against brute force: every class is trained on, and as many are tested as any split could test."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bustle.data.cache.ingest import Clip
from bustle.data.cache.thumbnails import Length
from bustle.data.manifest import Incident, Sample, recording
from bustle.data.recordings import abnormal_frames
from bustle.data.splits import partition
from bustle.data.splits.clips import OWN_SPLIT, Shares, deal, split_clips
from bustle.data.splits.recordings import with_parts
from bustle.data.splits.scenes import Scenes
from bustle.data.windows import cut_windows
from bustle.support.errors import BustleError

SEEDS = st.integers(0, 99)


def scenes_with(least_classes):
    return st.lists(st.sets(st.sampled_from("abcd"), min_size=least_classes, max_size=3), min_size=2, max_size=6)


def classes_in(held, parts, *wanted):
    return {label for labels, part in zip(held, parts, strict=True) if part in wanted for label in labels}


def most_testable(held):
    every = set().union(*held)
    splits = (parts for parts in product((0, 1), repeat=len(held)) if classes_in(held, parts, 0) == every)
    return max(len(classes_in(held, parts, 1)) for parts in splits)


def clips_in(held, seed):
    rng = np.random.default_rng(seed)
    rows = [
        (label, str(i)) for i, labels in enumerate(held) for label in sorted(labels) for _ in range(rng.integers(1, 5))
    ]
    return [label for label, _ in rows], [scene for _, scene in rows]


@settings(max_examples=120)
@given(scenes_with(1), st.sampled_from([0, 0.2]), SEEDS)
def test_scenes_are_split_to_test_as_many_classes_as_any_split_can(held, val, seed):
    labels, scenes = clips_in(held, seed)
    (parts,) = deal(labels, scenes, 1, Shares(0.2, val), seed)
    assert len(set(zip(scenes, parts, strict=True))) == len(held)
    assert classes_in(labels, parts, "train") == set(labels)
    assert len(classes_in(labels, parts, "test")) == most_testable(held)
    greedy = partition.by_group(labels, scenes, [1 - 0.2 - val, 0.2, val][: 2 + bool(val)], seed)
    if classes_in(labels, greedy, 0) == set(labels) and len(classes_in(labels, greedy, 1)) == most_testable(held):
        assert parts == [("train", "test", "val")[part] for part in greedy]


@given(st.lists(st.sampled_from([1, 2, 3, 40]), min_size=2, max_size=4), st.sampled_from([0, 0.2]), SEEDS)
def test_the_papers_protocol_tests_every_class_of_two_clips(counts, val, seed):
    labels = [label for label, count in zip("abcd", counts, strict=False) for _ in range(count)]
    (parts,) = deal(labels, None, 1, Shares(0.2, val), seed)
    assert classes_in(labels, parts, "train") == set(labels)
    assert classes_in(labels, parts, "test") == {label for label in labels if labels.count(label) > 1}


@settings(max_examples=80)
@given(scenes_with(1), st.sampled_from([2, 3]), st.sampled_from([0, 0.3]), st.booleans(), SEEDS)
def test_every_fold_trains_on_every_class_if_any_folds_can(held, folds, val, by_scene, seed):
    labels, scenes = clips_in(held, seed)

    def usable(fold_of):
        others = ([other for other in range(folds) if other != own] for own in range(folds))
        return len(set(fold_of)) == folds and all(classes_in(held, fold_of, *rest) == set(labels) for rest in others)

    if any(map(usable, product(range(folds), repeat=len(held)))):
        dealt = deal(labels, scenes if by_scene else None, folds, Shares(0.2, val), seed)
        assert all("test" in parts and classes_in(labels, parts, "train") == set(labels) for parts in dealt)
        assert all(parts.count("test") == 1 for parts in zip(*dealt, strict=True))


def recordings_of(yard, held):
    incidents = ([Incident(10 + 20 * i, 15 + 20 * i, label) for i, label in enumerate(sorted(own))] for own in held)
    return [recording(str(i), yard / f"Day {i}.mp4", own, end=400) for i, own in enumerate(incidents)]


@settings(max_examples=60)
@given(scenes_with(0), st.sets(st.integers(0, 5), max_size=2), SEEDS)
@example([{"a"}, {"a"}, {"b"}, {"b"}], set(), 0)
def test_recordings_are_split_to_test_as_many_classes_as_any_split_can(yard, held, eventful, seed):
    samples = recordings_of(yard, held)
    for i in eventful & set(range(len(held))):  # Its normal time is shorter than a window.
        samples[i] = replace(samples[i], incidents=(*samples[i].incidents, Incident(2, 100, "e")))
    held = [own | {"e" if i in eventful else "normal"} for i, own in enumerate(held)]
    if not (most := most_testable(held)):
        with pytest.raises(BustleError, match="every class to train on"):
            with_parts(samples, Shares(), seed, learns_incidents=True, length_in=lambda _: 8)
        return
    parted, notes = with_parts(samples, Shares(), seed, learns_incidents=True, length_in=lambda _: 8)
    windows = cut_windows(parted, lambda _: 8, 2000, seed)
    trained, tested = ({w.label for w in windows if w.split == part} for part in ("train", "test"))
    assert (trained, len(tested), notes) == (set().union(*held), most, [])
    assert sorted(r.id for r in parted) == [s.id for s in samples]


@pytest.mark.parametrize("seed", range(6))
def test_validation_takes_no_class_from_a_sheets_own_training_set(yard, seed):
    samples = recordings_of(yard, ["a", "b", "", "ab"])
    samples = [replace(sample, split="test" if sample.id == "3" else "train") for sample in samples]
    parted, notes = with_parts(samples, Shares(), seed, learns_incidents=True)
    assert {r.id: r.split for r in parted} == {"0": "train", "1": "train", "2": "val", "3": "test"}
    assert notes == [OWN_SPLIT]


@given(st.integers(0, 95), st.integers(1, 60))
def test_one_recording_is_cut_so_that_its_incident_is_tested(yard, start, seconds):
    whole = recording("0", yard / "Day 0.mp4", [Incident(start, min(start + seconds, 100))], end=400)
    pieces, _ = with_parts([whole], Shares(), 0, learns_incidents=False)
    assert sorted(frame for piece in pieces for frame in range(piece.start, piece.end)) == list(range(400))
    tested = np.concatenate([abnormal_frames(piece) for piece in pieces if piece.split == "test"])
    assert len(tested) == 80 and 0 < tested.mean() < 1


@pytest.mark.parametrize("cut", [False, True])
def test_only_a_datasets_own_split_is_called_so(cut):
    rows = enumerate(product("ab", ("train", "test")))
    clips = [
        Clip(Sample(str(i), Path("x"), label, str(i), part), str(i), Length(1, 1, 1, 1)) for i, (label, part) in rows
    ]
    scenes = Scenes("0123", "0123", inferred=False)
    split = split_clips(clips, scenes, protocol="by_scene", folds=1, shares=Shares(), seed=0, cut_from_recordings=cut)
    assert (OWN_SPLIT in split.notes) != cut


@given(st.lists(st.booleans(), min_size=2, max_size=6).filter(any), st.integers(0, 99))
def test_windows_cover_every_incident_and_no_recording_is_in_two_parts(yard, eventful, seed):
    samples = [
        recording(str(number), yard / f"Day {number}.mp4", [Incident(10, 11), Incident(40, 70)] * flag, end=400)
        for number, flag in enumerate(eventful)
    ]
    parted, _ = with_parts(samples, Shares(), seed, learns_incidents=True)
    assert sorted(r.id for r in parted) == [s.id for s in samples]
    assert {r.split for r in parted} == set(("train", "test", "val")[: len(samples)])
    assert any(r.incidents for r in parted if r.split == "train")
    windows = cut_windows(parted, lambda _: 8, 2000, seed)
    for whole in (r for r in parted if r.split != "val"):
        own, abnormal = [w for w in windows if w.path == whole.path], abnormal_frames(whole)
        assert all(w.split == whole.split and w.end - w.start == 8 for w in own)
        assert all(abnormal[w.start : w.end].sum() >= 4 for w in own if w.label != "normal")
        assert not any(abnormal[w.start : w.end].any() for w in own if w.label == "normal")
        assert all(any(w.start < 4 * i.end and 4 * i.start < w.end for w in own) for i in whole.incidents)
    labels = [w.label == "normal" for w in windows if w.split == "train"]
    assert 0.4 < np.mean(labels) < 0.6
