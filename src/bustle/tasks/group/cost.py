"""What finding groups, and training on crops of them, will cost."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from bustle.data.cache.disk_space import typical_length
from bustle.data.cache.entries import key_of
from bustle.data.cache.ingest import Ingest
from bustle.data.manifest import Manifest, Sample
from bustle.tasks.clip.cost import costs, pass_seconds
from bustle.tasks.cost import Cost, seconds_each
from bustle.tasks.group.crops import crops_in
from bustle.tasks.group.settings import GroupRecipe

if TYPE_CHECKING:
    from bustle.tasks.group.task import GroupTask


def crop_costs(task: "GroupTask", recipe: GroupRecipe, manifest: Manifest) -> list[Cost]:
    """The groups in a few clips show how many crops there will be, and stand for them."""
    tried, crops = list[Sample](), list[Sample]()

    def find(samples: Sequence[Sample]) -> None:
        clips = Ingest(replace(manifest, samples=samples), []).run()[1]
        tried.extend(samples)
        crops.extend(crops_in(recipe, manifest.classes, clips, [clip.sample.id for clip in clips]))

    each = seconds_each(find, manifest.samples)
    found = [Cost(each * len(manifest.samples), shared_as=key_of(manifest.name, recipe.detector, recipe.clip.fps))]
    if crops:
        count = min(len(crops) / len(tried) * len(manifest.samples), recipe.group.crops)
        found += costs(task, recipe, replace(manifest, samples=crops, crops=True, watched=()), count)
    return found + [Cost(pass_seconds(manifest, typical_length(tried)[1], 2 * each))] * bool(manifest.watched)
