"""Watching streams, several at once, until the user stops it."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bustle import video
from bustle.evaluation.events import AlarmRule
from bustle.evaluation.scoring import StreamScorer
from bustle.inference.sinks.dispatcher import Dispatcher
from bustle.inference.streams.camera import LIVE, Camera
from bustle.inference.streams.feed import StreamSettings
from bustle.support.addresses import without_secrets
from bustle.support.errors import BustleError
from bustle.support.parallel import cores

_STEP, _REPORT_SECONDS, _CLOSING_SECONDS = 0.1, 30, 15


@contextmanager
def warmed_up(scorer: StreamScorer, cameras: int) -> Iterator[None]:
    """Share the cores out, and score one window: the first loads and compiles code, which would put a stream behind."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(max((cores() - 1) // cameras, 1))
    try:
        count = round((scorer.window + scorer.hop) * scorer.native_fps) + 2
        noise = np.random.default_rng(0).integers(256, size=(count, 64, 64, 3), dtype=np.uint8)
        deque(scorer.score_unbroken(video.from_array(noise, scorer.native_fps), LIVE), 0)
        yield
    finally:
        torch.set_num_threads(threads)


def _names(addresses: Sequence[str]) -> list[str]:
    """Those that differ only in their secrets are numbered in the order given."""
    names = list(map(without_secrets, addresses))
    return [f"{name} #{names[: i + 1].count(name)}" if names.count(name) > 1 else name for i, name in enumerate(names)]


def _overloads(camera: Camera) -> Iterator[tuple[str, str]]:
    """What is too slow, and what that has cost."""
    if windows := camera.feed.backlog.skipped:
        yield f"{camera.name}: the model is too slow", f"{windows:,} windows"
    if seconds := camera.feed.source.skipped:
        yield f"{camera.name}: decoding is too slow", f"{seconds:,.0f} s of video"


def monitor(
    scorer: StreamScorer,
    rule: AlarmRule,
    addresses: Sequence[str],
    dispatcher: Dispatcher,
    folder: Path,
    settings: StreamSettings,
    stop: threading.Event,
) -> bool:
    """Watch until `stop` is set. False if a camera was given up, and an error as soon as all have been."""
    names, say = _names(addresses), dispatcher.messages.say
    cameras = [Camera(*pair, scorer, rule, dispatcher, folder, settings) for pair in zip(addresses, names, strict=True)]
    say(f"Watching {', '.join(names)}. Ctrl-C stops.")
    told: dict[str, tuple[str, float]] = {}
    try:
        for camera in cameras:
            camera.start()
        # Not `stop.wait`: a signal's handler that sets the flag would wait for the lock that this thread holds.
        while not stop.is_set() and not all(camera.fault for camera in cameras):
            time.sleep(_STEP)
            for what, cost in (overload for camera in cameras for overload in _overloads(camera)):
                if what not in told or (cost != told[what][0] and time.monotonic() > told[what][1] + _REPORT_SECONDS):
                    say(f"{what}, and has skipped {cost} so far to catch up.")
                    told[what] = cost, time.monotonic()
    finally:
        for camera in cameras:
            camera.feed.stop()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for camera in cameras:
            camera.close(deadline)
            undecoded = f", {seconds:,.0f} s not decoded" if (seconds := camera.feed.source.skipped) else ""
            say(
                f"{camera.name}: {camera.windows:,} windows scored, {camera.feed.backlog.skipped:,} skipped{undecoded}."
            )
    if all(faults := [camera.fault for camera in cameras]):
        raise BustleError(f"No camera is left to watch: {'; '.join(dict.fromkeys(faults))}.")
    return not any(faults)
