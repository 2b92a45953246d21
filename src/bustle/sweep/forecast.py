"""Telling the time and disk that a sweep will need, before it starts. Each task says what its runs cost."""

from collections.abc import Sequence
from contextlib import suppress

from bustle.data.cache.disk_space import require_disk_space
from bustle.data.manifest import Manifest
from bustle.data.recordings import seconds_of
from bustle.support.files import cache_root
from bustle.support.progress import duration, say
from bustle.sweep.grid import Cell
from bustle.sweep.plan import Job
from bustle.tasks.cost import Cost
from bustle.tasks.lookup import task_of

_LONG_SECONDS = 1800


def _costs(cells: Sequence[tuple[Cell, Manifest]]) -> list[list[Cost]]:
    """Each cell's own. A stage that several share goes to the first."""
    paid, each = set(), []
    for cell, manifest in cells:
        costs = []
        with suppress(Exception):  # A model that cannot run fails in its own cell, with its log.
            costs = task_of(cell.recipe).costs(cell.recipe, manifest)
        each.append([cost for cost in costs if cost.shared_as not in paid])
        paid |= {cost.shared_as for cost in costs if cost.shared_as}
    return each


def seconds_for(jobs: Sequence[Job]) -> list[float]:
    """How long each training will take, one after another. 0 where its task cannot say."""
    return [sum(cost.seconds for cost in own) for own in _costs([(job.cell, job.manifest) for job in jobs])]


def forecast(cells: Sequence[Cell], manifest: Manifest, *, frames_cached: bool) -> None:
    """Say what those trainings on that dataset will cost."""
    if not (costs := [cost for own in _costs([(cell, manifest) for cell in cells]) for cost in own]):
        return
    seconds, disk = sum(cost.seconds for cost in costs), sum(cost.bytes for cost in costs)
    footage = duration(sum(map(seconds_of, manifest.samples if manifest.recordings else manifest.watched)))
    samples = f"{len(manifest.samples):,} samples" + f" cut from {footage} of recordings" * bool(manifest.watched)
    more = f", and up to {max(disk / 1e9, 0.1):.1f} GB more in {cache_root()} (set BUSTLE_CACHE to move it)"
    say(
        f"{manifest.name}: {f'{footage} of footage' if manifest.recordings else samples}, "
        f"{len(cells)} training{'s' * (len(cells) > 1)}. Expect about {duration(seconds)}{more * bool(disk)}."
    )
    if seconds > _LONG_SECONDS and any(cell.recipe.scale == "paper" and not cell.recipe.encoder for cell in cells):
        say("For a shorter run, pass scale=small, or fewer epochs with train.epochs=N.")
    if not frames_cached:
        require_disk_space("cache", disk)
