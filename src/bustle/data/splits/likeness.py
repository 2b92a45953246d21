"""Finding, from thumbnails alone, which clips are copies of each other and which show one place."""

from collections.abc import Iterator, Sequence

import numpy as np

from bustle.data.cache.thumbnails import SIDE, thumbnails_of
from bustle.support.errors import BustleError

Pair = tuple[int, int]
MOST_CLIPS_TO_CLUSTER = 30_000  # The distances between them take 7 GB.

_COPY_LOOK, _COPY_CHANGE = 0.95, 0.9  # Correlations.
_SURELY_ONE_PLACE, _PROBABLY_ONE_PLACE = 0.15, 0.45  # Cosine distances between colour histograms.
_LARGEST_GUESS = 0.1  # Of all clips. Larger scenes must be sure ones, or little would be left to split.
# The bin of each difference from green, indexed by that difference plus 255.
_RED_BINS = 10 * np.digitize(np.arange(-255, 256), (-40, -20, -8, -2, 3, 9, 20, 40, 70)).astype(np.int16)
_BLUE_BINS = np.digitize(np.arange(-255, 256), (-60, -35, -18, -8, -2, 3, 9, 20, 40)).astype(np.int16)


def _unit(vector: np.ndarray, floor: float = 1e-6) -> np.ndarray:
    return (vector / max(float(np.linalg.norm(vector)), floor)).ravel().astype(np.float32)


def _look_and_change(thumbnails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A fixed camera's clips all look alike. Only copies also change alike."""
    first = thumbnails[np.minimum(np.arange(4), len(thumbnails) - 1)]
    rows = first.reshape(4, 16, SIDE // 16, -1).sum(2, dtype=np.float32).reshape(4, 16, 16, -1)
    grey = np.einsum("tyxp->tyx", rows) / np.float32(SIDE // 16 * rows.shape[-1])
    grey -= grey.mean((1, 2), keepdims=True)
    # The floor keeps a still clip's sensor noise from counting as change.
    return _unit(grey.mean(0)), _unit(grey - grey.mean(0), floor=8)


def _colours(thumbnails: np.ndarray) -> np.ndarray:
    """Histograms of the upper and the lower half. With square roots, cosines are Bhattacharyya coefficients."""
    red, green, blue = np.moveaxis(thumbnails.astype(np.int16), -1, 0)
    bins = (red + green + blue) // 97 * 100 + _RED_BINS.take(red - green + 255)
    bins += _BLUE_BINS.take(blue - green + 255)
    return _unit(np.sqrt([np.bincount(half.ravel(), minlength=800) for half in np.split(bins, 2, axis=1)]))


def _later_similarities(vectors: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each vector's dot products with those after it, a block at a time to bound memory."""
    for start in range(0, len(vectors), 512):
        for offset, row in enumerate(vectors[start : start + 512] @ vectors[start:].T):
            yield start + offset, row[offset + 1 :]


def copy_pairs(sources: Sequence[str]) -> list[Pair]:
    """Clips with the same bytes, or the same pictures after re-encoding, resizing or a change of brightness."""
    first_with: dict[str, int] = {}
    pairs = [(first, i) for i, source in enumerate(sources) if (first := first_with.setdefault(source, i)) != i]
    distinct = list(first_with.values())
    looks, changes = map(np.stack, zip(*(_look_and_change(thumbnails_of(s)) for s in first_with), strict=True))
    for one, row in _later_similarities(changes):
        others = one + 1 + np.flatnonzero(row > _COPY_CHANGE)
        pairs += [(distinct[one], distinct[other]) for other in others[looks[others] @ looks[one] > _COPY_LOOK]]
    return sorted(pairs)


def same_place_pairs(sources: Sequence[str]) -> list[Pair]:
    """Links that join the clips of one place. They lean towards joining: that costs little, and a miss leaks."""
    if len(sources) > MOST_CLIPS_TO_CLUSTER:
        raise BustleError(f"Scenes are inferred for at most {MOST_CLIPS_TO_CLUSTER:,} clips. Name them in scenes.csv.")
    if len(sources) < 2:
        return []
    colours = np.stack([_colours(thumbnails_of(source)) for source in sources])
    from scipy.cluster.hierarchy import linkage  # Slow to import, and data that names its scenes needs none.

    distances, filled = np.empty(len(sources) * (len(sources) - 1) // 2), 0
    pairs, place = [], np.arange(len(sources))  # For each clip, one that is surely from its place.
    for one, row in _later_similarities(colours[:, colours.any(0)]):
        distances[filled : filled + len(row)] = row = np.maximum(1 - row, 0)
        filled += len(row)
        near = place[one + 1 :][row <= _SURELY_ONE_PLACE]
        for other in np.unique(near[near != place[one]]).tolist():
            place[place == other] = place[one]
            pairs.append((one, other))
    member = list(range(len(sources)))  # One clip of each cluster in the tree.
    for left, right, distance, size in linkage(distances, "average"):
        member.append(member[int(left)])
        if distance <= _PROBABLY_ONE_PLACE and size <= _LARGEST_GUESS * len(sources):
            pairs.append((member[int(left)], member[int(right)]))
    return pairs
