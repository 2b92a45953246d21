"""Watching streams, several at once, until the user stops it."""

import itertools
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from bustle import video
from bustle.evaluation.events import Event, EventLog
from bustle.evaluation.scoring import ScoringOptions, StreamScorer
from bustle.inference.model import Model
from bustle.inference.sinks.outbox import Outbox, clock_time
from bustle.inference.streams.feed import Feed, Patience
from bustle.support.addresses import without_secrets
from bustle.support.errors import BustleError, StreamLost
from bustle.support.files import unused
from bustle.support.parallel import cores
from bustle.support.progress import say
from bustle.video import Frame

_LIVE = ScoringOptions(live=True, threads=1)  # Working ahead on other threads would hold answers back.
_CLIP_SECONDS, _CLIP_WIDTH, _CLIP_FPS = 4.0, 640, 10
_REPORT_SECONDS = 30


class Camera:
    def __init__(self, address: str, name: str, model: Model, outbox: Outbox, patience: Patience, record: bool) -> None:
        self.name, self._scorer, self._outbox, self._began = name, model.scorer, outbox, time.monotonic()
        self._log, self._outage = EventLog(model.classes, model.rule), list[Event]()
        self._lock = threading.Lock()  # An outage ends the open events from the reading thread.
        self._recent: deque[Frame] = deque()
        self._kept_seconds = max(self._scorer.window + self._scorer.delay + model.rule.min_seconds, _CLIP_SECONDS)
        self._started: dict[str, str] = {}  # The clock time of each open event, by which its two lines match.
        self.windows = 0

        def recording() -> Path | None:
            return self._file("recordings", time.time(), ".mkv") if record else None

        self.feed = Feed(address, self._scorer, patience, self._began, self._on_outage, recording)

    def _file(self, folder: str, when: float, suffix: str) -> Path:
        stem = re.sub(r"[\W_]+", "-", self.name.rpartition("//")[2])[-60:]
        return unused(
            self._outbox.folder / folder / f"{stem}_{time.strftime('%Y%m%d-%H%M%S', time.localtime(when))}{suffix}"
        )

    def _tell(self, stage: str, event: Event, **more: object) -> None:
        started = self._started.pop(event.label, None) or clock_time(self.feed.epoch + event.start)
        self._started |= {event.label: started} if stage == "start" else {}
        message = {"event": stage, "label": event.label, "camera": self.name, "time": started}
        if stage == "end":
            self._outbox.sheet.add(self.name, event, time=started)
            more["seconds"] = round(event.end - event.start, 3)
        self._outbox.announce(message | {"confidence": round(event.confidence, 3)} | more)

    def _on_outage(self, kind: str | None, when: float, cause: str) -> None:
        if kind:
            self._end_events()
            self._outage.append(Event(kind, when, when, 1.0))
            self._tell("start", self._outage[0], cause=cause)
        elif self._outage:
            self._outage[0].end = when
            self._tell("end", self._outage.pop())

    def _end_events(self) -> None:
        with self._lock:
            for event in self._log.close():
                self._tell("end", event)

    def _remembered(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        clock = video.Resampler(_CLIP_FPS)
        for frame in frames:
            self._recent += [frame] * clock.repeats(frame)
            while self._recent and frame.time - self._recent[0].time > min(self._kept_seconds, 5 * _CLIP_SECONDS):
                self._recent.popleft()
            yield frame

    def _saved_clip(self, event: Event) -> dict[str, str]:
        """The seconds that led to the alarm. If they cannot be saved, the alarm goes out without them."""
        height, width = self._recent[-1].shape
        shape = (max(height * _CLIP_WIDTH // width, 2), _CLIP_WIDTH) if width > _CLIP_WIDTH else (height, width)
        try:
            path = self._file("clips", self.feed.epoch + event.start, ".mp4")
            video.write(path, (frame.rgb(shape) for frame in self._recent), fps=_CLIP_FPS, crf=26)
        except OSError as error:
            say(f"{self.name}: the clip of an event was not saved: {error.strerror}.")
            return {}
        return {"clip": str(path)}

    def judge(self) -> None:
        """Until the feed is stopped."""
        for run in self.feed.runs():
            for interval in self._scorer.score_unbroken(self._remembered(run), _LIVE):
                self.windows += 1
                with self._lock:
                    raised, ended = self._log.add(interval.start, interval.end, interval.label_scores)
                    for event in ended:
                        self._tell("end", event)
                    for event in raised:
                        self._tell("start", event, **self._saved_clip(event))

    def close(self) -> None:
        self._end_events()
        self._on_outage(None, max(time.monotonic() - self._began, *(e.start for e in self._outage), 0), "")


def _warm_up(scorer: StreamScorer) -> None:
    """The first window loads and compiles code, which would put a stream behind from its start."""
    count = round((scorer.window + scorer.hop) * scorer.native_fps) + 2
    noise = np.random.default_rng(0).integers(256, size=(count, 64, 64, 3), dtype=np.uint8)
    deque(scorer.score_unbroken(video.from_array(noise, scorer.native_fps), _LIVE), 0)


def monitor(
    model: Model, addresses: Sequence[str], outbox: Outbox, patience: Patience, *, record: bool, stop: threading.Event
) -> None:
    """Returns when `stop` is set, and raises if a camera fails for good."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max((cores() - 1) // len(addresses), 1))
    _warm_up(model.scorer)
    names = list(map(without_secrets, addresses))
    names = [f"{name} #{names[: i + 1].count(name)}" if names.count(name) > 1 else name for i, name in enumerate(names)]
    cameras = [Camera(a, name, model, outbox, patience, record) for a, name in zip(addresses, names, strict=True)]
    faults: list[Exception] = []

    def guarded(work: Callable[[], None], name: str) -> None:
        try:
            work()
        except Exception as fault:
            faults.append(BustleError(f"{name}: {fault}.") if isinstance(fault, StreamLost) else fault)
            stop.set()

    jobs = [(work, camera.name) for camera in cameras for work in (camera.feed.read, camera.judge)]
    workers = [threading.Thread(target=guarded, args=job, daemon=True) for job in jobs]
    say(f"Watching {', '.join(names)}. Ctrl-C stops.")
    told = dict.fromkeys(names, 0)
    try:
        for worker in workers:
            worker.start()
        for second in itertools.takewhile(lambda _: not stop.wait(1), itertools.count(1)):
            for camera in cameras:
                if camera.feed.skipped > told[camera.name] and (not told[camera.name] or second % _REPORT_SECONDS == 0):
                    say(
                        f"{camera.name}: the model is too slow, and has skipped {camera.feed.skipped:,} windows so far."
                    )
                    told[camera.name] = camera.feed.skipped
    finally:
        for camera in cameras:
            camera.feed.stop()
        for worker in filter(threading.Thread.is_alive, workers):
            worker.join()
        for camera in cameras:
            camera.close()
            say(f"{camera.name}: {camera.windows:,} windows scored, {camera.feed.skipped:,} skipped.")
        torch.set_num_threads(threads)
    if faults:
        raise faults[0]
