"""Mending a split that leaves a class out of training or testing, by moving as little footage as will do.

Whether scenes can be divided so that two parts both have every class is the set splitting problem, on which any greedy
rule fails for some input. So it is solved exactly, as a small integer programme.
"""

from collections.abc import Sequence

import numpy as np

Need = tuple[np.ndarray, Sequence[int]]  # That one of these groups (a mask) lies in one of these parts.


def _met(needs: Sequence[Need], part: np.ndarray) -> list[bool]:
    return [bool(np.isin(part[groups], parts).any()) for groups, parts in needs]


def _solved(part: np.ndarray, count: int, sizes: np.ndarray, ranks: Sequence[Sequence[Need]]) -> np.ndarray:
    """The parts that meet most needs of the first rank, then of the next, and then move the least."""
    from scipy import optimize, sparse

    # The unknowns are 0 or 1: whether each group is in each part, and then whether each need is met.
    needs = [need for rank in ranks for need in rank]
    worth = np.concatenate([np.full(len(rank), (len(needs) + 1.0) ** n) for n, rank in enumerate(ranks[::-1])])[::-1]
    moving = (np.arange(count) != part[:, None]) * sizes[:, None] / sizes.sum() / 2
    meets = sparse.vstack([sparse.coo_array(np.outer(g, np.isin(range(count), p)).reshape(1, -1)) for g, p in needs])
    one_part = sparse.kron(sparse.eye(len(part)), np.ones((1, count)))
    constraints = [
        optimize.LinearConstraint(sparse.hstack([meets, -sparse.eye(len(needs))]), 0),
        optimize.LinearConstraint(sparse.hstack([one_part, sparse.coo_array((len(part), len(needs)))]), 1, 1),
    ]
    costs = np.append(moving, -worth)
    found = optimize.milp(costs, constraints=constraints, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0})
    return found.x[: moving.size].reshape(moving.shape).argmax(1)


def _repaired(
    part: np.ndarray, count: int, sizes: np.ndarray, ranks: Sequence[Sequence[Need]], wishes: Sequence[Need] = ()
) -> np.ndarray:
    """`part` itself, unless other parts meet more needs. `wishes` rank last, and are alone no reason to move."""

    def score(parts: np.ndarray) -> list[int]:
        return [sum(_met(rank, parts)) for rank in ranks]

    if score(part) == [len(rank) for rank in ranks]:
        return part
    # Of groups that are alike, one for each part is enough. The rest stay, which keeps large datasets quick.
    traits = np.column_stack([part, *(groups for rank in ranks for groups, _ in rank)]).astype(np.int16)
    alike: dict[bytes, list[int]] = {}
    for group in np.argsort(sizes, kind="stable").tolist():
        alike.setdefault(traits[group].tobytes(), []).append(group)
    free, better = sorted(group for groups in alike.values() for group in groups[:count]), part.copy()
    among = [[(groups[free], parts) for groups, parts in rank] for rank in (*ranks, wishes)]
    better[free] = _solved(part[free], count, sizes[free], among)
    return better if score(better) > score(part) else part


def held_out(part: np.ndarray, holds: np.ndarray, sizes: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Each group's part, with every class trained on and as many as possible tested. Validation yields to both.

    `part` indexes `names`, which are among train, test and val. `holds` is bool (groups, classes).
    """
    classes, anything = [groups for groups in holds.T if groups.any()], np.ones(len(part), bool)
    train, test, val = ([names.index(name)] if name in names else [] for name in ("train", "test", "val"))
    tested = [(groups, test) for groups in [anything, *classes] if test and groups.sum() > 1]
    return _repaired(part, len(names), sizes, [[(g, train) for g in classes], tested], [(anything, val)])


def in_folds(fold: np.ndarray, holds: np.ndarray, sizes: np.ndarray, folds: int) -> np.ndarray:
    """Each group's fold, with no fold empty and every class left to train on whichever fold is held out."""
    others = [[other for other in range(folds) if other != own] for own in range(folds)]
    needs: list[Need] = [(groups, parts) for groups in holds.T if groups.sum() > 1 for parts in others]
    return _repaired(fold, folds, sizes, [needs + [(np.ones(len(fold), bool), [own]) for own in range(folds)]])
