"""Watching streams with a model that needs no training: a bright picture is a fire."""

import json
import threading
from datetime import datetime

import numpy as np
from streaming import wait_for

from bustle.evaluation.events import AlarmRule
from bustle.evaluation.scoring import LabelScore, ScoredInterval, StreamScorer, sliding
from bustle.inference.sinks.dispatcher import Dispatcher
from bustle.inference.sinks.files import JsonLinesSink, SheetSink
from bustle.inference.sinks.sheet import EventSheet
from bustle.inference.streams.feed import StreamSettings
from bustle.inference.streams.monitor import monitor
from bustle.support.errors import BustleError
from bustle.video import LiveSource

FPS = 10
FIRE, LOST, BACK = ("start", "fire"), ("start", "video_lost"), ("end", "video_lost")


def dark(index, level=20):
    """No frame is like the last, so it never counts as frozen."""
    return np.full((48, 64, 3), level + 8 * (index % 5), np.uint8)


def bright(index):
    return dark(index, 200)


class Brightness(StreamScorer):
    classes, normal, fps, native_fps, window, hop, delay = ("normal", "fire"), (0,), FPS, FPS, 0.3, 0.3, 0.0

    def __init__(self, on_window=lambda frames: None):
        self.windows, self._on_window = 0, on_window

    def score_unbroken(self, frames, options):
        for own in sliding(frames, 3, 3):
            self._on_window(own)
            self.windows += 1
            fire = float(own[0].rgb().mean() > 128)
            yield ScoredInterval(own[0].time, own[-1].time + 1 / FPS, np.array([1 - fire, fire]), [LabelScore(1, fire)])


def first_frames(address, count=3, **options):
    frames = LiveSource(address, 30, **options).frames(threading.Event(), None, print)
    try:
        return [next(frames) for _ in range(count)]
    finally:
        frames.close()


def when(alert):
    return datetime.fromisoformat(alert["time"]).timestamp()


class Watch:
    """Watches inside a `with`. Unless a test says otherwise, a busy machine is not taken for a lost camera."""

    name = "The test"

    def __init__(self, out, *addresses, scorer=None, rule=None, sinks=(), lost_after=30, **settings):
        self.alerts, self.result, self.scorer, self._stop = [], None, scorer or Brightness(), threading.Event()
        files = JsonLinesSink(out / "events.jsonl"), SheetSink(EventSheet(out, clock_times=True))
        self._dispatcher, rule = Dispatcher([*sinks, *files, self]), rule or AlarmRule(cool_down_seconds=0.5)
        words = self.scorer, rule, addresses, self._dispatcher, out, StreamSettings(lost_after, **settings), self._stop
        self._thread = threading.Thread(target=self._run, args=words)

    def _run(self, *words):
        try:
            self.result = monitor(*words)
        except BustleError as error:
            self.result = error

    def send(self, alert):
        self.alerts.append(json.loads(alert.json()))

    @property
    def said(self):
        return [(alert["event"], alert["label"]) for alert in self.alerts]

    def until(self, said, count=1):
        """Wait for the count-th such alert, and return it."""
        wait_for(lambda: self.said.count(said) >= count)
        return [alert for alert in self.alerts if (alert["event"], alert["label"]) == said][count - 1]

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._dispatcher.close()
