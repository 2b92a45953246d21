import itertools
import math

import numpy as np
import pytest
from footage import numbered, save
from hypothesis import given
from hypothesis import strategies as st

from bustle import video
from bustle.people.group import GroupIdentities, cluster
from bustle.people.rules import Rules
from bustle.people.spans import spans
from bustle.people.track import CentroidTracker
from bustle.tasks.group.scorer import clip_label, vote

crowds = st.builds(
    lambda seed, count: np.random.default_rng(seed).uniform((0, 0, 5, 15), (150, 150, 25, 45), (count, 4)),
    st.integers(0, 10**6),
    st.integers(0, 30),
)


def xyxy(centres_and_sizes):
    rows = np.array(centres_and_sizes, float).reshape(-1, 4)
    return np.hstack([rows[:, :2] - rows[:, 2:] / 2, rows[:, :2] + rows[:, 2:] / 2])


def at(*xs, height=30):
    return xyxy([(x, 50, 10, height) for x in xs])


@given(crowds, crowds)
def test_the_tracker_equals_the_papers_rule_done_by_brute_force(before, now):
    tracker = CentroidTracker()
    old_ids, new_ids = tracker.update(xyxy(before))[0], tracker.update(xyxy(now))[0]
    pairs = sorted(
        (math.dist(a[:2], b[:2]), i, j) for (i, a), (j, b) in itertools.product(enumerate(before), enumerate(now))
    )
    expected = {}
    for distance, old, new in pairs:
        if distance <= now[:, 2].mean() and new not in expected and old_ids[old] not in expected.values():
            expected[new] = old_ids[old]
    assert {index: name for index, name in enumerate(new_ids) if name in old_ids} == expected
    assert len(set(new_ids)) == len(now)


@given(crowds)
def test_groups_equal_the_transitive_closure_of_the_papers_rule(people):
    near = np.array([[math.dist(a[:2], b[:2]) < 2 / 3 * people[:, 3].mean() for b in people] for a in people])
    near = near.reshape(len(people), len(people))
    for _ in range(5):
        near = near @ near
    groups = cluster(xyxy(people))
    assert np.array_equal(groups[:, None] == groups, near)


def test_the_limits_are_where_the_paper_puts_them():
    assert cluster(at(0, 19.9, 39.9)).tolist() == [0, 0, 1]
    tracker = CentroidTracker()
    assert [tracker.update(at(x))[0].tolist() for x in (0, 10, 20.1)] == [[1], [1], [2]]


def test_by_their_own_size_distant_people_do_not_join_because_others_are_near_the_camera():
    people = np.vstack([at(0, 15, height=12), at(200, 250, height=90)])
    assert cluster(people).tolist() == [0, 0, 1, 2]
    assert cluster(people, own_size=True).tolist() == [0, 1, 2, 2]


@pytest.mark.parametrize(("patience", "ids"), [(0, [[1], [], [2]]), (1, [[1], [1], [1]])])
def test_a_missed_detection(patience, ids):
    tracker = CentroidTracker(patience=patience)
    assert [tracker.update(boxes)[0].tolist() for boxes in (at(0), at(), at(1))] == ids


def test_a_group_keeps_its_identity_as_members_come_and_go():
    identities = GroupIdentities()

    def step(*groups):
        people = np.array([person for group in groups for person in group], int)
        clusters = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        return {name: group.members for name, group in identities.update(people, at(*people), clusters).items()}

    assert step([1], [2, 3]) == {1: (1,), 2: (2, 3)}
    assert step([1, 2, 3]) == {2: (1, 2, 3)}
    assert step([2], [1, 3, 4]) == {3: (2,), 2: (1, 3, 4)}
    assert step([4, 5]) == {2: (4, 5)}
    assert step() == {}


@pytest.mark.parametrize(("violent", "seen", "label"), [(6, 10, 1), (5, 10, 0), (3, 3, 0), (6, 6, 1)])
def test_a_behaviour_needs_most_of_the_ten_frames(violent, seen, label):
    scores = np.array([[0.0, 1.0]] * violent + [[0.51, 0.49]] * (seen - violent))
    assert vote(scores, normal=0, voters=10).label == label


def test_a_clip_with_nobody_in_it_is_normal():
    assert clip_label([], normal=1) == 1


@pytest.mark.parametrize(
    ("frames", "fps", "lengths"), [(34, None, [10, 10, 14]), (35, None, [10, 10, 10, 5]), (30, 8, [10]), (4, 48, [7])]
)
def test_spans_cover_every_frame_once_even_with_nobody_there(tmp_path, frames, fps, lengths):
    path = save(tmp_path / "a.mp4", numbered(frames), fps=24)
    found = list(spans(video.decode(path), lambda frame: np.empty((0, 5)), Rules(), fps, threads=2))
    assert [len(span.steps) for span in found] == lengths
    assert [span.start for span in found[1:]] == [span.end for span in found[:-1]]
    assert (found[0].start, found[-1].end) == pytest.approx((0, frames / 24))


def test_spans_read_only_a_little_ahead(tmp_path):
    read = []
    frames = (read.append(frame) or frame for frame in video.decode(save(tmp_path / "a.mp4", numbered(40))))
    next(spans(frames, lambda frame: np.array([[1, 1, 9, 20, 1.0]]), Rules(), None, threads=2))
    assert len(read) < 20
