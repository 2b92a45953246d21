"""The GLBRF paper's grouping rule (its section 4.3), and identities for the groups."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from bustle.people.track import centroids


@dataclass(frozen=True)
class Group:
    members: tuple[int, ...]
    box_xyxy: np.ndarray


def union(boxes_xyxy: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes_xyxy[:, :2].min(0), boxes_xyxy[:, 2:].max(0)])


def cluster(boxes_xyxy: np.ndarray, reach: float = 2 / 3, *, own_size: bool = False) -> np.ndarray:
    """Each person's group, counted from 0. People closer than `reach` heights join, and so do their groups.

    The height is the mean over the frame, as in the paper, or with `own_size` that of the smaller of the two.
    """
    count = len(boxes_xyxy)
    if not count:
        return np.empty(0, int)
    points, heights = centroids(boxes_xyxy), boxes_xyxy[:, 3] - boxes_xyxy[:, 1]
    limits = reach * (heights if own_size else np.full(count, heights.mean()))
    near = KDTree(points).query_ball_point(points, limits)
    one, other = np.repeat(np.arange(count), [len(others) for others in near]), np.concatenate(near)
    close = np.linalg.norm(points[one] - points[other], axis=1) < np.minimum(limits[one], limits[other])
    links = coo_array((np.ones(close.sum()), (one[close], other[close])), shape=(count, count))
    return connected_components(links, directed=False)[1]


class GroupIdentities:
    """An identity passes to the group that holds most of its members. Of two equal claims, the older wins."""

    def __init__(self) -> None:
        self._group_of: dict[int, int] = {}
        self._unused = itertools.count(1)

    def update(self, people: np.ndarray, boxes_xyxy: np.ndarray, clusters: np.ndarray) -> dict[int, Group]:
        rows: dict[int, list[int]] = defaultdict(list)
        shared: Counter[tuple[int, int]] = Counter()
        for row, (person, now) in enumerate(zip(people.tolist(), clusters.tolist(), strict=True)):
            rows[now].append(row)
            if person in self._group_of:
                shared[self._group_of[person], now] += 1
        identity, taken = {}, set()
        for before, now in sorted(shared, key=lambda pair: (-shared[pair], pair)):
            if now not in identity and before not in taken:
                identity[now] = before
                taken.add(before)
        groups = {
            identity.get(now) or next(self._unused): Group(tuple(people[own].tolist()), union(boxes_xyxy[own]))
            for now, own in rows.items()
        }
        self._group_of = {person: name for name, group in groups.items() for person in group.members}
        return groups
