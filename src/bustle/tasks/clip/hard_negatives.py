"""Adding a first model's false alarms to the normal windows that it learns from."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bustle.data.cache.ingest import Ingest
from bustle.data.manifest import NORMAL, Sample
from bustle.data.recordings import abnormal_frames, timeline_of
from bustle.data.windows import TOLERANCE, window_at
from bustle.evaluation.alarm_curve import ScoredRecording
from bustle.tasks.job import TrainingJob

if TYPE_CHECKING:
    from bustle.tasks.clip.task import ClipTask


def _false_alarms(scored: ScoredRecording, length: int) -> list[tuple[float, Sample]]:
    """Windows of that many frames around the peaks, each clear of incidents and of the others."""
    recording, line = scored.recording, timeline_of(scored.recording.path)
    taken, windows = abnormal_frames(recording, TOLERANCE), []
    for at in np.argsort(-scored.scores, kind="stable")[: np.count_nonzero(scored.scores > 0.5)]:
        window = window_at(recording, line.index_at((scored.starts[at] + scored.ends[at]) / 2), length, NORMAL)
        if not (own := taken[window.start - recording.start : (window.end or 0) - recording.start]).any():
            own[:] = True
            windows.append((scored.scores[at], window))
    return windows


def with_hard_negatives(task: "ClipTask[Any]", job: TrainingJob[Any]) -> TrainingJob[Any]:
    """The job with the surest false alarms of its saved model among its training samples.

    They at most double the normal ones, so that the cache stays bounded.
    """
    recordings, split = [recording for recording in job.manifest.watched if recording.split == "train"], job.split
    passes = task.recording_scorer(job.weights, job.device, job.normal).over("Looking for false alarms", recordings)
    found = []
    for one in passes:
        found += _false_alarms(
            one.watched, task.window_frames(job.recipe, timeline_of(one.watched.recording.path).step)
        )
    most = sum(clip.sample.label == NORMAL for clip in job.clips("train"))
    windows = [window for _, window in sorted(found, key=lambda pair: -pair[0])[:most]]
    if not windows:
        return job
    known = {clip.sample.id for clip in split.clips}
    samples = task.hard_samples(job, replace(job.manifest, samples=windows)).samples[:most]
    fresh = replace(job.manifest, samples=[sample for sample in samples if sample.id not in known])
    clips = Ingest(fresh, task.clip_formats(job.recipe, job.manifest)).run()[1]
    grown = replace(
        split,
        clips=[*split.clips, *clips],
        scenes=[*split.scenes, *(clip.sample.scene for clip in clips)],
        folds=[[*split.folds[0], *["train"] * len(clips)]],
    )
    return replace(job, split=grown)
