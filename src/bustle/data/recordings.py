"""Long recordings: when their frames are shown, which are abnormal, and reading parts of them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bustle.data.cache.entries import content_key, create_entry, entry_path, is_cached, open_entry
from bustle.data.manifest import NORMAL, Incident, Manifest, Sample, Skipped
from bustle.support.blame import blaming
from bustle.support.errors import UnreadableVideo
from bustle.support.parallel import thread_map
from bustle.support.progress import track
from bustle.support.timeline import Timeline

if TYPE_CHECKING:
    from types import ModuleType

    from bustle.video import Frame


def _video(path: Path) -> "ModuleType":
    try:
        import bustle.video
    except ImportError as error:
        raise UnreadableVideo(path, "it is not in the cache, and PyAV is not installed") from error
    return bustle.video


@lru_cache(maxsize=8)
def _stored_timeline(path: Path) -> Timeline:
    with open_entry(path) as entry:
        facts, stamps = entry.facts, np.frombuffer(entry[1]) if len(entry) > 1 else None
        return Timeline(np.frombuffer(entry[0]), facts["step"], tuple(facts["shape"]), facts["origin"], stamps)


def timeline_of(path: Path) -> Timeline:
    with blaming(path):
        stored = entry_path("timelines", content_key(path))
    if not is_cached(stored):
        with blaming(path):
            line = _video(path).survey(path)
        with create_entry(stored) as entry:
            for seconds in (line.times, line.stamps):
                if seconds is not None:
                    entry.append(seconds.tobytes())
            entry.facts = {"step": line.step, "shape": line.shape, "origin": line.origin}
    return _stored_timeline(stored)


def unreadable_among(paths: Sequence[Path]) -> dict[Path, str]:
    """Find all their timelines, and give the cause for each that has none."""

    def cause(path: Path) -> str:
        try:
            timeline_of(path)
        except UnreadableVideo as error:
            return error.cause
        return ""

    causes: dict[Path, str] = {}
    with track("Looking at recordings", len(distinct := list(dict.fromkeys(paths)))) as advance:
        for path, found in zip(distinct, thread_map(cause, distinct), strict=True):
            causes |= {path: found} if found else {}
            advance()
    return causes


def readable(manifest: Manifest) -> Manifest:
    """The manifest with every sample's end filled in, copies in one scene, and unreadable ones in `skipped`."""
    causes = unreadable_among([sample.path for sample in manifest.samples])
    scenes: dict[tuple[str, int], str] = {}
    samples = []
    for sample in (sample for sample in manifest.samples if sample.path not in causes):
        scene = scenes.setdefault((content_key(sample.path), sample.start), sample.scene)
        samples.append(replace(sample, end=sample.end or len(timeline_of(sample.path)), scene=scene))
    skipped = [*manifest.skipped, *(Skipped(str(path), cause) for path, cause in causes.items())]
    return replace(manifest, samples=samples, skipped=skipped)


def frames_of(samples: Sequence[Sample]) -> Iterator["Frame"]:
    """The frames of samples that share a video, each once."""
    video = _video(path := samples[0].path)
    if any(sample.start == 0 and sample.end is None for sample in samples):
        return video.decode(path)
    line = timeline_of(path)
    return video.decode_parts(path, line, [(sample.start, sample.end or len(line)) for sample in samples])


def frames_by_sample(samples: Sequence[Sample]) -> Iterator[list["Frame"]]:
    """The frames of each cut from one video, in one pass. The cuts are in order of their starts, and may overlap."""
    frames, held = frames_of(samples), list["Frame"]()
    for sample in samples:
        assert sample.end
        held = [frame for frame in held if frame.index >= sample.start]
        while (not held or held[-1].index + 1 < sample.end) and (frame := next(frames, None)):
            held += [frame] * (frame.index >= sample.start)
        yield [frame for frame in held if frame.index < sample.end]


def runs_in(chosen: np.ndarray) -> list[tuple[int, int]]:
    """(start, end) of each run of true values."""
    return [(a, b) for a, b in np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).tolist()]


def frame_range(incident: Incident, line: Timeline) -> tuple[int, int]:
    start = min(line.index_at(incident.start), len(line) - 1)
    return start, max(line.index_at(incident.end), start + 1)


def abnormal_frames(sample: Sample, margin: float = 0.0) -> np.ndarray:
    """For each frame from the sample's start to its end, whether it is within `margin` seconds of an incident."""
    line = timeline_of(sample.path)
    abnormal = np.zeros(len(line), bool)
    for incident in sample.incidents:
        abnormal[slice(*frame_range(Incident(incident.start - margin, incident.end + margin), line))] = True
    return abnormal[sample.start : sample.end]


def whole_name(sample: Sample) -> str:
    """The id of the recording that it was cut from."""
    return re.sub(r"#[0-9]+-[0-9]+$", "", sample.id)


def part_of(sample: Sample, start: int, end: int, label: str | None = None) -> Sample:
    """Frames `start` to `end` of its video."""
    return replace(sample, id=f"{whole_name(sample)}#{start}-{end}", start=start, end=end, label=label or sample.label)


def normal_stretches(sample: Sample, margin: float = 0.0) -> list[Sample]:
    calm = runs_in(~abnormal_frames(sample, margin))
    return [replace(part_of(sample, sample.start + a, sample.start + b, NORMAL), incidents=()) for a, b in calm]


def seconds_of(sample: Sample) -> float:
    """The seconds of footage in it. A pause in the recording does not count."""
    return timeline_of(sample.path).footage(sample.start, sample.end)
