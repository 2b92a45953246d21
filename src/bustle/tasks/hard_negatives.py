"""Adding a first model's false alarms to the normal windows that it learns from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bustle.data.cache.ingest import Ingest
from bustle.data.manifest import NORMAL, Sample
from bustle.data.recordings import abnormal_frames, timeline_of
from bustle.data.windows import TOLERANCE, window_at
from bustle.evaluation.passes import Pass
from bustle.runs.recorded import window_length
from bustle.sweep.plan import Job
from bustle.tasks.recipe import Recipe


def _false_alarms(found: Pass, recipe: Recipe) -> list[tuple[float, Sample]]:
    """Windows around the peaks, each clear of incidents and of the others."""
    watched, recording = found.watched, found.watched.recording
    line, length = timeline_of(recording.path), window_length(recipe, recording)
    taken, windows = abnormal_frames(recording, TOLERANCE), []
    for at in np.argsort(-watched.scores, kind="stable")[: np.count_nonzero(watched.scores > 0.5)]:
        window = window_at(recording, line.index_at((watched.starts[at] + watched.ends[at]) / 2), length, NORMAL)
        if not (own := taken[window.start - recording.start : (window.end or 0) - recording.start]).any():
            own[:] = True
            windows.append((watched.scores[at], window))
    return windows


def with_hard_negatives(job: Job, passes: Sequence[Pass]) -> Job:
    """The surest first, and at most as many as it has normal samples already, so that the cache stays bounded."""
    recipe, split = job.cell.recipe, job.split
    most = sum(split.clips[index].sample.label == NORMAL for index in split.members(0, "train"))
    ranked = sorted((pair for found in passes for pair in _false_alarms(found, recipe)), key=lambda pair: -pair[0])
    samples = [window for _, window in ranked[:most]]
    if job.manifest.crops and samples:
        from bustle.tasks.group.crops import all_crops
        from bustle.tasks.group.people import People

        clips = Ingest(replace(job.manifest, samples=samples), []).run()[1]
        people, scenes = People.of(recipe, job.manifest.classes), [clip.sample.scene for clip in clips]
        samples = all_crops(clips, scenes, people, fps=recipe.clip.fps, still=recipe.clip.frames == 1)[:most]
    known = {clip.sample.id for clip in split.clips}
    fresh = replace(job.manifest, samples=[sample for sample in samples if sample.id not in known])
    clips = Ingest(fresh, [recipe.clip] if job.manifest.crops or not recipe.group else []).run()[1]
    grown = replace(
        split,
        clips=[*split.clips, *clips],
        scenes=[*split.scenes, *(clip.sample.scene for clip in clips)],
        folds=[[*split.folds[0], *["train"] * len(clips)]],
    )
    return replace(job, split=grown)
