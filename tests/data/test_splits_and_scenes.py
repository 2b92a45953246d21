import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from footage import clips_of, moving_dataset, save, sliding, texture
from hypothesis import given
from hypothesis import strategies as st

from bustle import video
from bustle.data.cache.ingest import Clip
from bustle.data.cache.thumbnails import Length
from bustle.data.manifest import Sample
from bustle.data.splits import partition
from bustle.data.splits.clips import Shares, split_clips
from bustle.data.splits.scenes import Scenes, find_scenes
from bustle.support.errors import BustleError


def split_of(rows, protocol="by_scene", folds=1, val=0.0, seed=0):
    """Rows are (label, scene), then perhaps the given split and the path."""
    rows = [(*row, "", f"{index}.mp4")[:4] if len(row) == 2 else row for index, row in enumerate(rows)]
    clips = [
        Clip(Sample(str(i), Path(path), label, scene, part), str(i), Length(1, 1, 1, 1))
        for i, (label, scene, part, path) in enumerate(rows)
    ]
    scenes = Scenes([row[1] for row in rows], [clip.source for clip in clips], inferred=False)
    return split_clips(clips, scenes, protocol=protocol, folds=folds, shares=Shares(0.2, val), seed=seed)


def scenes_in(split, fold, part):
    return {split.scenes[index] for index in split.members(fold, part)}


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 5]), st.sampled_from([0, 0.1]))
def test_no_scene_is_on_two_sides_and_each_clip_is_tested_once(seed, folds, val):
    rng = np.random.default_rng(seed)
    rows = [(str(rng.integers(3)), str(rng.geometric(0.05))) for _ in range(200)]
    split = split_of(rows, folds=folds, val=val, seed=seed)
    for fold in range(folds):
        sides = [scenes_in(split, fold, part) for part in ("train", "val", "test")]
        assert sum(map(len, sides)) == len({scene for _, scene in rows})
        assert bool(sides[1]) == bool(val)
        assert len(split.members(fold, "test")) / 200 == pytest.approx(1 / folds if folds > 1 else 0.2, abs=0.06)
    if folds > 1:
        assert sorted(index for fold in range(folds) for index in split.members(fold, "test")) == list(range(200))


def test_the_3dcnn_papers_counts():
    split = split_of([(str(i % 11), str(i // 4)) for i in range(1160)], "paper", val=0.1)
    assert Counter(split.folds[0]) == {"train": 812, "test": 232, "val": 116}
    assert scenes_in(split, 0, "train") & scenes_in(split, 0, "test")


def test_seeds_give_other_splits():
    labels, groups = ["a", "b"] * 50, [str(i // 4) for i in range(100)]
    assert len({partition.by_group(labels, groups, [0.8, 0.2], seed).tobytes() for seed in range(5)}) == 5


def test_two_scenes_a_class_are_enough():
    split = split_of([(label, f"{label}{scene}") for label in "abc" for scene in (1, 1, 2, 2)])
    assert Counter(split.clips[index].sample.label for index in split.members(0, "test")) == dict.fromkeys("abc", 2)


def test_a_given_split_keeps_its_test_set_and_loses_what_leaks_into_it():
    rows = [("a", "1", "train"), ("b", "2", "train"), ("a", "3", "train"), ("a", "3", "val"), ("b", "4", "val")]
    split = split_of([(*row, "x.mp4") for row in rows])
    assert split.folds == [["train", "train", "unused", "test", "test"]]
    assert "shares its scene with the test clip 3" in split.skipped[0].cause


def test_one_camera_is_split_by_blocks_of_time():
    split = split_of([("ab"[i % 2], "door") for i in range(100)], folds=5)
    assert "blocks of time" in split.notes[0]
    assert all(len(set(split.scenes[start : start + 10])) == 1 for start in range(0, 100, 10))


def test_one_camera_is_split_by_recordings_where_it_has_them():
    split = split_of([(label, "door", "", f"{label}/day{i % 5}/{i}.mp4") for label in "ab" for i in range(20)])
    assert "by recording" in split.notes[0]
    assert len({split.clips[index].sample.path.parent.name for index in split.members(0, "test")}) == 1


def test_impossible_splits_say_why():
    with pytest.raises(BustleError, match="folds=5 needs as many scenes, and the data has 3"):
        split_of([(label, scene) for label in "ab" for scene in "123"], folds=5)
    with pytest.raises(BustleError, match="'rare' has no clip to train on"):
        split_of([("rare", "0"), *(("a", str(i)) for i in range(10))], folds=2)


def test_inferred_scenes_keep_each_true_scene_whole(tmp_path):
    clips = clips_of(moving_dataset(tmp_path / "data", named=False))
    names = find_scenes(clips).names
    assert len({(clip.sample.path.stem[:2], name) for clip, name in zip(clips, names, strict=True)}) == 10
    assert len(set(names)) >= 8


def test_copies_are_found_and_a_fixed_cameras_clips_are_not_copies(tmp_path):
    for take in range(6):
        frames = np.stack([texture(0)] * 12)
        frames[:, 8 * take : 8 * take + 12] = sliding(take + 1, dx=3, frames=12)[:, 8 * take : 8 * take + 12]
        save(tmp_path / f"data/{'ab'[take % 2]}/{take}.mp4", frames)
    shutil.copyfile(tmp_path / "data/a/0.mp4", tmp_path / "data/a/same.mp4")
    brighter = (video.read(tmp_path / "data/b/1.mp4", shape=(72, 96)) * 0.9 + 20).astype(np.uint8)
    video.write(tmp_path / "data/a/again.avi", brighter, fps=8, crf=26)
    clips = clips_of(tmp_path / "data")
    scenes = find_scenes(clips)
    copy_of = {clip.sample.id: copy for clip, copy in zip(clips, scenes.copies, strict=True) if copy != clip.sample.id}
    assert copy_of == {"a/same.mp4": "a/0.mp4", "b/1.mp4": "a/again.avi"}
    for seed in range(5):
        (parts,) = split_clips(clips, scenes, protocol="by_scene", folds=1, shares=Shares(), seed=seed).folds
        assert len(set(zip(scenes.copies, parts, strict=True))) == 6
