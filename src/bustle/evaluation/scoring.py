"""What every task makes of a stream of frames: intervals, one after another, each with its scores."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bustle.data.rates import differ, fast_enough, learned_from_repeats, too_slow
from bustle.support.errors import BustleError
from bustle.support.parallel import cores

if TYPE_CHECKING:
    from bustle.video import Frame

_MOST_THREADS = 8  # Each holds a window of frames.
_FRAMES_FOR_A_RATE = 9


@dataclass(frozen=True)
class LabelScore:
    """The likeliest class other than normal. Above 0.5 it beats normal."""

    label: int
    score: float
    group: int | None = None

    @classmethod
    def of(cls, scores: np.ndarray, normal: Sequence[int], group: int | None = None) -> "LabelScore":
        """From every class's score. With no `normal` class, it is simply the likeliest."""
        if not normal:
            return cls(int(scores.argmax()), float(scores.max()), group)
        label = max((index for index in range(len(scores)) if index not in normal), key=scores.__getitem__)
        return cls(label, float(scores[label] / max(scores[label] + scores[list(normal)].max(), 1e-300)), group)


@dataclass(frozen=True)
class ScoredInterval:
    """A stretch of footage, in seconds, with what the model made of it."""

    start: float
    end: float
    scores: np.ndarray  # For each class. Of several groups, the most suspect one's.
    label_scores: Sequence[LabelScore]
    heat: np.ndarray | None = None  # A coarse map over the frame, on the scale of the score.
    boxes_xyxy: Sequence[tuple[float, dict[int, np.ndarray]]] = ()  # From each time on, each group's box.

    @property
    def score(self) -> float:
        return max((label_score.score for label_score in self.label_scores), default=0.0)


@dataclass(frozen=True)
class ScoringOptions:
    """Where the frames come from, and how much of the machine may work on them."""

    path: Path | None = None  # The file, for a detector that reads boxes from beside it.
    live: bool = False  # Then answers come as early as they can, and no window is padded.
    as_tested: bool = False  # The footage is the run's own, so its frames are taken just as they were in its test.
    threads: int = min(cores(), _MOST_THREADS)


class StreamScorer:
    """Frames in, scored intervals out, in constant memory. Evaluation, files and cameras all use it."""

    classes: Sequence[str]
    normal: Sequence[int] = ()  # The classes that raise no alarm.
    fps: float | None  # The rate at which it samples; None for every frame.
    native_fps: float  # That of the footage it learned from.
    measures_motion = True  # Else it judges single pictures, at any rate.
    interpolated = True  # Whether its training made frames for slow footage. Earlier releases did not.
    window: float  # The seconds of footage behind one score,
    hop: float  # between two scores,
    delay: float  # and from an interval's end until its score is known.
    longest_clip = 0.0  # Footage of at most this many seconds is judged as one clip, as in testing,
    usual_clip = 0.0  # if it is not far longer than this.

    def files_beside(self, video: Path) -> list[Path]:
        """The other files that a video's scores depend on. It raises if one is missing."""
        return []

    def give_features(self) -> None:
        """From now on, put what the last layer is given in the place of an interval's scores."""
        raise BustleError(
            "This run scores groups or single frames, or has no network, so it gives a video no features."
        )

    def score_unbroken(self, frames: Iterable["Frame"], options: ScoringOptions) -> Iterator[ScoredInterval]:
        """`frames` have no gap. Memory does not grow with their number."""
        raise NotImplementedError

    def score_clip(self, frames: Iterable["Frame"], options: ScoringOptions) -> Iterator[ScoredInterval]:
        return self.score_unbroken(frames, options)

    def in_real_time(self, frames: Iterable["Frame"], options: ScoringOptions) -> Iterable["Frame"]:
        """Footage that is slower than the model, brought up to its rate; or refused, if it is too slow for that."""
        from bustle.video.retiming import filled_in

        if not self.fps or not self.measures_motion:
            return frames
        if not self.interpolated and (options.as_tested or learned_from_repeats(self.fps, self.native_fps)):
            return frames
        return filled_in(frames if options.as_tested else fast_enough(frames, self.fps, options.path), self.fps)

    def too_slow(self, fps: float) -> str:
        """Why new footage of that rate would be refused; empty if it would not."""
        repeats = self.fps and not self.interpolated and learned_from_repeats(self.fps, self.native_fps)
        return too_slow(fps, self.fps) if self.fps and self.measures_motion and not repeats else ""

    def clip_at_its_rate(
        self, frames: Iterable["Frame"], options: ScoringOptions, fps: float | None
    ) -> tuple[Iterable["Frame"], float | None]:
        """A clip's frames and the rate to sample them at, for a model that trained at `fps`.

        One that took frames as they came does so only with its own clips, and those of about their rate.
        """
        if not fps and self.fps and self.measures_motion and not options.as_tested:
            frames = list(itertools.islice(rest := iter(frames), _FRAMES_FOR_A_RATE))
            span = frames[-1].time - frames[0].time if frames else 0
            fps = self.fps if span and differ((len(frames) - 1) / span, self.fps) else None
            frames = itertools.chain(frames, rest)
        return self.in_real_time(frames, options) if fps else frames, fps

    def score_stream(self, frames: Iterable["Frame"], options: ScoringOptions) -> Iterator[ScoredInterval]:
        from bustle.video import unbroken

        for run in unbroken(frames):
            yield from self.score_unbroken(run, options)


def sliding[Item](items: Iterable[Item], length: int, stride: int, *, to_the_end: bool = False) -> Iterator[list[Item]]:
    """Whole windows; with `to_the_end`, also one that ends at the last item, and is short if all are too few."""
    window: list[Item] = []
    wanted, remaining = length, iter(items)
    while len(new := list(itertools.islice(remaining, wanted))) == wanted:
        yield (window := [*window, *new][-length:])
        wanted = stride
    if new and to_the_end:
        yield [*window, *new][-length:]


def with_context[Item](items: Iterable[Item], reach: int, chunk: int) -> Iterator[list[Item]]:
    """Chunks of items, each between `reach` neighbours on either side. At both ends, those are mirrored."""
    remaining = iter(items)
    if not (held := list(itertools.islice(remaining, reach + 1))):
        return

    def mirrored(ahead: list[Item]) -> list[Item]:
        return [ahead[position] for position in np.pad(np.arange(len(ahead)), (0, reach), "reflect")[len(ahead) :]]

    held = [*mirrored(held[::-1])[::-1], *held]
    for item in remaining:
        if len(held) == chunk + 2 * reach:
            yield held
            held = held[chunk:]
        held = [*held, item]
    yield [*held, *mirrored(held)]
