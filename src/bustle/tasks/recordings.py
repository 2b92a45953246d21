"""Long recordings as a task takes them: dealt to parts, and cut into windows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bustle.data.cache.entries import content_key, key_of
from bustle.data.cache.ingest import Clip, Ingest
from bustle.data.cache.thumbnails import Length
from bustle.data.manifest import ABNORMAL, NORMAL, Sample
from bustle.data.preprocessing import Preprocessing
from bustle.data.recordings import abnormal_frames, part_of, timeline_of
from bustle.data.splits.recordings import with_parts
from bustle.data.windows import cut_windows
from bustle.evaluation.alarm_curve import normal_hours, require_support
from bustle.evaluation.passes import Pass
from bustle.support.errors import BustleError
from bustle.tasks.dataset import Dataset, report_skipped
from bustle.tasks.recipe import Recipe


def key_of_recordings(recordings: Sequence[Sample]) -> str:
    """A hash of their content, incidents and parts."""
    facts = [(r.id, content_key(r.path), r.start, r.end, r.split, repr(r.incidents)) for r in recordings]
    return key_of(facts, [r.masks and content_key(r.masks.path) for r in recordings])


def dealt(
    dataset: Dataset,
    recipe: Recipe,
    *,
    learns_incidents: bool,
    length_in: Callable[[Sample], int] = lambda recording: 1,
) -> tuple[list[Sample], list[str]]:
    """Each recording with its part, and notes on the split. `length_in` gives the frames in one of its samples."""
    if recipe.folds > 1:
        raise BustleError("This model is tested on whole recordings that are held out once. Leave out folds.")
    parted, notes = with_parts(
        dataset.manifest.samples,
        recipe.split,
        recipe.split.seed,
        learns_incidents=learns_incidents,
        length_in=length_in,
    )
    if recipe.false_alarms_per_hour:
        require_support(recipe.false_alarms_per_hour, normal_hours([r for r in parted if r.split == "val"]))
    return parted, notes


def windows_of(
    dataset: Dataset, recipe: Recipe, length_in: Callable[[Sample], int], formats: Sequence[Preprocessing]
) -> Dataset:
    """Windows of every incident, and of as much normal time, with their frames cached in those formats."""
    if not any(recording.incidents for recording in dataset.manifest.samples):
        raise BustleError(f"{dataset.where} lists no incident. To learn from normal footage, pass task=anomaly.")
    recordings, notes = dealt(dataset, recipe, learns_incidents=True, length_in=length_in)
    windows = cut_windows(recordings, length_in, recipe.windows.most, recipe.split.seed)

    def decoded() -> Dataset:
        cut = replace(dataset.manifest, samples=windows, recordings=False, watched=recordings)
        ingest = Ingest(replace(cut, notes=[*cut.notes, *notes]), formats)
        if len(ingest.missing) > len(windows) / 2:
            dataset.before_decoding(cut)
        manifest, clips = ingest.run()
        report_skipped(manifest.skipped[len(cut.skipped) :])
        return Dataset(dataset.where, manifest, clips)

    return dataset.derived(repr((windows, recordings, formats)), decoded)


def scored_windows(passes: Sequence[Pass]) -> tuple[list[Clip], np.ndarray]:
    """A window for each scored interval, labelled by its middle; and their scores as normal and abnormal."""
    clips = []
    for watched in (one.watched for one in passes):
        recording, line = watched.recording, timeline_of(watched.recording.path)
        abnormal, content = abnormal_frames(recording), content_key(recording.path)
        for start, end in zip(map(line.index_at, watched.starts), map(line.index_at, watched.ends), strict=True):
            label = ABNORMAL if abnormal[min((start + end) // 2 - recording.start, len(abnormal) - 1)] else NORMAL
            window = Sample(
                part_of(recording, start, end).id, recording.path, label, recording.scene, "test", start, end
            )
            clips.append(Clip(window, f"{content}:{start}-{end}", Length(end - start, 0, *line.shape)))
    suspicion = np.concatenate([one.watched.scores for one in passes])
    return clips, np.stack([1 - suspicion, suspicion], 1)
