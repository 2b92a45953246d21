"""Full passes of a run's model over recordings. Their scores are cached, so a pass is made once."""

import time
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from bustle.data.cache.entries import content_key, create_entry, entry_path, is_cached, key_of, open_entry
from bustle.data.manifest import Sample
from bustle.data.recordings import frames_of, seconds_of, timeline_of
from bustle.evaluation.alarm_curve import ScoredRecording
from bustle.evaluation.scoring import ScoredInterval, ScoringOptions, StreamScorer
from bustle.support.code_key import code_key
from bustle.support.files import listing
from bustle.support.parallel import cores, one_torch_thread, thread_map
from bustle.support.progress import track
from bustle.training.weights import Weights

_COVERED = 0.4  # Of a true mask, for a frame to count as found in the right place (Mahadevan et al., 2010).
_NEAR = 0.02  # Of the frame's longer side.


@dataclass(frozen=True)
class Pass:
    watched: ScoredRecording
    # For each frame with a mask: the score at which enough of it is covered, and whether the heat's peak is on it.
    placed: dict[int, tuple[float, bool]]
    core_seconds: float

    def frame_scores(self, indices: Sequence[int]) -> np.ndarray:
        """A frame that was dropped or lost has the score of the one before."""
        line, watched = timeline_of(self.watched.recording.path), self.watched
        at = np.searchsorted(watched.starts, line.times[indices] + 0.01 * line.step) - 1
        return watched.scores[at.clip(0)]


def _placements(interval: ScoredInterval, recording: Sample) -> Iterator[tuple[int, float, bool]]:
    assert recording.masks and interval.heat is not None
    line, coarse = timeline_of(recording.path), interval.heat
    for index in range(line.index_at(interval.start), line.index_at(interval.end)):
        if (mask := recording.masks.at(index, line.shape)).any():
            heat = Image.fromarray(coarse.astype(np.float32)).resize(line.shape[::-1], Image.Resampling.BILINEAR)
            peak = (np.argwhere(coarse == coarse.max()).mean(0) + 0.5) * line.shape / coarse.shape - 0.5
            near = np.linalg.norm(np.argwhere(mask) - peak, axis=1).min() <= _NEAR * max(line.shape)
            yield index, float(np.quantile(np.asarray(heat)[mask], 1 - _COVERED)), bool(near)


class RecordingScorer:
    """A scorer's passes over whole recordings, cached by its weights and its code."""

    def __init__(self, scorer: StreamScorer, weights: Weights) -> None:
        self.scorer = scorer
        self.new: set[Path] = set()  # The videos that are not the run's own.
        classes = [{"_target_": f"{kind.__module__}.{kind.__qualname__}"} for kind in (type(self), type(scorer))]
        files = [content_key(file) for file in listing(weights.run / "weights")]
        self._key = key_of(files, code_key([weights.header, classes]), weights.fold, list(scorer.normal))

    def _entry(self, recording: Sample) -> Path:
        files = [recording.path, *([recording.masks.path] if recording.masks else [])]
        files += self.scorer.files_beside(recording.path)
        marked = repr(recording.incidents) if recording.masks else ""  # It stands for the classes that are masked.
        cut = recording.start, recording.end, recording.path in self.new
        return entry_path("passes", self._key, [*map(content_key, files)], cut, marked)

    def _watch(self, recording: Sample, threads: int, advance: Callable[[], None]) -> None:
        rows, placed, began = array("d"), list[tuple[int, float, bool]](), time.perf_counter()
        minute_ends = timeline_of(recording.path).time_at(recording.start) + 60
        options = ScoringOptions(recording.path, as_tested=recording.path not in self.new, threads=threads)
        for interval in self.scorer.score_stream(frames_of([recording]), options):
            label = (
                max(interval.label_scores, key=lambda label_score: label_score.score).label
                if interval.label_scores
                else -1
            )
            rows.extend([interval.start, interval.end, interval.score, label])
            if recording.masks and interval.heat is not None:
                paused = time.perf_counter()
                placed += _placements(interval, recording)
                began += time.perf_counter() - paused
            while interval.end > minute_ends:
                minute_ends += 60
                advance()
        with create_entry(self._entry(recording)) as entry:
            entry.append(rows.tobytes())
            entry.facts = {"placed": placed, "core_seconds": (time.perf_counter() - began) * threads}
        advance()

    def over(self, description: str, recordings: Sequence[Sample]) -> list[Pass]:
        missing = [recording for recording in recordings if not is_cached(self._entry(recording))]
        # Recordings side by side keep the cores busier than threads within one, unless some cores would then idle.
        lanes = 1 if len(missing) % cores() and len(missing) < 4 * cores() else cores()
        threads = ScoringOptions().threads if lanes == 1 else 1
        minutes = sum(int(seconds_of(recording) // 60) + 1 for recording in missing)
        with one_torch_thread(), track(f"{description} (minutes)", minutes) as advance:
            list(thread_map(lambda recording: self._watch(recording, threads, advance), missing, lanes))
        passes = []
        for recording in recordings:
            with open_entry(self._entry(recording)) as entry:
                watched = ScoredRecording(recording, *np.frombuffer(entry[0]).reshape(-1, 4).T)
                placed = {index: (score, near) for index, score, near in entry.facts["placed"]}
                passes.append(Pass(watched, placed, entry.facts["core_seconds"]))
        return passes


def frames_a_second(passes: Sequence[Pass]) -> float:
    """From video to scores, on all cores."""
    frames = sum((one.watched.recording.end or 0) - one.watched.recording.start for one in passes)
    return frames * cores() / sum(one.core_seconds for one in passes)
