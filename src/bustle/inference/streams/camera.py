"""One camera: from its frames to its events."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

from bustle.evaluation.events import AlarmRule, Event, EventLog
from bustle.evaluation.scoring import ScoringOptions, StreamScorer
from bustle.inference.sinks.base import Alert
from bustle.inference.sinks.dispatcher import Dispatcher
from bustle.inference.streams.clips import RecentFrames
from bustle.inference.streams.feed import MOST_FAULTS, Feed, StreamSettings
from bustle.inference.streams.outages import LOST, Outages
from bustle.support.addresses import without_secrets
from bustle.support.errors import BustleError, reason
from bustle.support.files import unused
from bustle.video import Frame

LIVE = ScoringOptions(live=True, threads=1)  # Working ahead on other threads would hold answers back.


class Camera:
    """Three threads of its own read, score and guard it. No fault of theirs reaches another camera."""

    def __init__(
        self,
        address: str,
        name: str,
        scorer: StreamScorer,
        rule: AlarmRule,
        dispatcher: Dispatcher,
        folder: Path,
        settings: StreamSettings,
    ) -> None:
        self.name, self._scorer, self._dispatcher, self._folder = name, scorer, dispatcher, folder
        self._log, self._outages = EventLog(scorer.classes, rule), Outages(self._on_outage, self._end)
        self._lock = threading.Lock()  # An outage ends the open events from another thread.
        self._recent = RecentFrames(scorer.window + scorer.delay + rule.min_seconds)
        self._started: dict[str, str] = {}  # The clock time of each open event.
        self.feed = Feed(
            address, scorer, settings, self._outages, lambda: self._file("recordings", time.time(), ".mkv"), self._warn
        )
        jobs = self.feed.read, self._judge, self.feed.guard
        self._threads = [threading.Thread(target=self._or_give_up, args=(job,), daemon=True) for job in jobs]
        self.windows = 0
        self.fault = ""  # Why it was given up.

    def _warn(self, message: str) -> None:
        self._dispatcher.messages.say_once(f"{self.name}: {message}.")

    def _file(self, folder: str, when: float, suffix: str) -> Path:
        stem = re.sub(r"[\W_]+", "-", self.name.rpartition("//")[2])[-60:].strip("-")
        return unused(self._folder / folder / f"{stem}_{time.strftime('%Y%m%d-%H%M%S', time.localtime(when))}{suffix}")

    def _start(self, event: Event, **details: str) -> None:
        when = datetime.fromtimestamp(self.feed.clock_time(event.start)).astimezone()
        self._started[event.label] = when.isoformat(timespec="milliseconds")
        self._dispatcher.send(Alert("start", self.name, event, self._started[event.label], details))

    def _end(self, event: Event) -> None:
        self._dispatcher.send(Alert("end", self.name, event, self._started[event.label]))

    def _end_events(self) -> None:
        with self._lock:
            for event in self._log.close():
                self._end(event)

    def _on_outage(self, outage: Event, cause: str) -> None:
        self._end_events()
        self._start(outage, cause=cause)

    def _raise(self, event: Event) -> None:
        """If its clip cannot be saved, the alarm goes out without one."""
        clip = self._recent.save(lambda: self._file("clips", self.feed.clock_time(event.start), ".mp4"))
        if isinstance(clip, Exception):
            self._warn(f"the clip of an event was not saved: {reason(clip)}")
        self._start(event, **({} if isinstance(clip, Exception) else {"clip": str(clip)}))

    def _score(self, run: Iterator[Frame]) -> None:
        for interval in self._scorer.score_unbroken(self._recent.noting(run), LIVE):
            self.windows += 1
            self._outages.report("model", None, interval.start)
            with self._lock:
                raised, ended = self._log.add(interval.start, interval.end, interval.label_scores)
                for event in ended:
                    self._end(event)
                for event in raised:
                    self._raise(event)
        if self._outages.open:  # The last frames before it may have raised an event since.
            self._end_events()

    def _judge(self) -> None:
        faults = 0
        for run in self.feed.backlog.runs():
            before = self.windows
            try:
                self._score(run)
            except Exception as error:
                cause = f"the model failed: {reason(error)}"
                if (faults := 1 if self.windows > before else faults + 1) == MOST_FAULTS:
                    raise BustleError(cause) from error
                self._outages.report("model", LOST, self.feed.now(), cause)
            else:
                faults = 0 if self.windows > before else faults

    def _or_give_up(self, job: Callable[[], None]) -> None:
        try:
            job()
        except BaseException as error:
            cause = without_secrets(reason(error))
            self.feed.stop()
            self._outages.finish(self.feed.now(), cause)
            self._warn(f"{cause}. It is no longer watched")
            self.fault = cause

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def close(self, deadline: float) -> None:
        """End its open events, once its feed has been stopped. A thread that hangs past the deadline is left."""
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(deadline - time.monotonic())
        self._end_events()
        self._outages.finish(self.feed.now())
