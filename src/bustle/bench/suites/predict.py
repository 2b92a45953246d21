"""`bustle predict` on ten minutes of 720p video, for each task's default recipe, beside a plain loop.

The video is one short part, spliced from the given clips and repeated. The plain loop runs over that part once, and
is compared by its rate. The models are trained on pieces of it with made-up labels, since only their time counts.
"""

import contextlib
import io
import itertools
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import av
import numpy as np
import psutil

from bustle import load, video
from bustle.bench.common import Row, Setting, peer
from bustle.bench.peers.predict import plain_predict
from bustle.bench.race import faster, timed
from bustle.cli import main
from bustle.data.cache.entries import content_key, key_of
from bustle.runs.store import exclusive
from bustle.support.errors import BustleError
from bustle.support.files import atomic, cache_root
from bustle.support.parallel import cores

_FROM_CLIPS = ("data=folder", "protocol=paper", "train.epochs=5")
_TASKS = {
    "clip": (*_FROM_CLIPS, "encoder.backbone=mobilenetv2_100.ra_in1k"),  # As for long recordings with incidents.
    "group": _FROM_CLIPS,
    "anomaly": ("data=footage",),
}
_ONLY_FOR = {"encoder": ["clip"], "detector": ["group"], "clip": ["clip", "group"]}  # Where an override goes.
_SHAPE, _FPS, _PIECE = (720, 1280), 25, 50  # A piece has that many frames.
_PIECES, _REPEATS = 15, 20


def _piece(path: Path, shape: tuple[int, int]) -> Iterator[np.ndarray]:
    clock = video.Resampler(_FPS)
    frames = (frame for frame in video.decode(path) for _ in range(clock.repeats(frame)))
    return (frame.rgb(shape) for frame in itertools.islice(itertools.cycle(frames), _PIECE))


def _repeat(part: Path, path: Path) -> None:
    """By copying its packets, which takes no time."""
    with atomic(path) as unfinished, av.open(unfinished, "w") as whole:
        for turn in range(_REPEATS):
            with av.open(part) as source:
                stream = source.streams.video[0]
                out = whole.streams.video[0] if turn else whole.add_stream_from_template(stream)
                for packet in source.demux(stream):
                    if packet.pts is not None and packet.dts is not None:
                        shift = turn * (stream.duration or 0)
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, out
                        whole.mux(packet)


def _film(clips: Sequence[Path], home: Path) -> None:
    clips = list(itertools.islice(itertools.cycle(clips), _PIECES))
    for number, clip in enumerate(clips):
        path = home / "clips" / ("normal", "event")[number % 2] / f"{number}.mp4"
        video.write(path, _piece(clip, (_SHAPE[0] // 2, _SHAPE[1] // 2)), fps=_FPS, quick=True)
    video.write(home / "part.mp4", (rgb for clip in clips for rgb in _piece(clip, _SHAPE)), fps=_FPS, crf=23)
    _repeat(home / "part.mp4", home / "long.mp4")


def _trained(task: str, clips: Path, out: Path, overrides: Sequence[str]) -> Path:
    words = [f"task={task}", "wandb.mode=disabled", "machine.device=cpu", *_TASKS[task]]
    words += [word for word in overrides if task in _ONLY_FOR.get(word.lstrip("+").partition(".")[0], _TASKS)]
    with contextlib.redirect_stdout(io.StringIO()):
        if main(["train", "--data", str(clips), "--out", str(out), *words]):
            raise BustleError(f"The benchmark's model for task={task} could not be trained.")
    return out


def _command(*words: object) -> tuple[float, list[int]]:
    """Its seconds, with start-up, and the megabytes that it held as it went."""
    start, held = time.perf_counter(), []
    with TemporaryFile() as log:
        command = [sys.executable, "-m", "bustle", "predict", *map(str, words), "machine.device=cpu"]
        with psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT) as process:
            while process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    held.append(process.memory_info().rss >> 20)
                time.sleep(0.1)
        if process.returncode:
            log.seek(0)
            raise BustleError(f"bustle predict failed: {log.read().decode(errors='replace')}")
    return time.perf_counter() - start, held


def _rows(task: str, run: Path, home: Path) -> Iterator[Row]:
    scorer, frames = load(run, "machine.device=cpu").scorer, _PIECES * _PIECE * _REPEATS
    name = f"plain loop with {{}} flow, on the first {_PIECES * _PIECE / _FPS:.0f} s:"
    plain_predict(scorer, next(home.glob("clips/*/0.mp4")), None)
    for draws in (False, True):
        with TemporaryDirectory(dir=home) as scratch:
            out, copy = Path(scratch, "out"), Path(scratch, "plain.mp4") if draws else None
            ours, held = _command(run, home / "long.mp4", "--out", out, *["--no-video"] * (not draws))
            times, scores = np.loadtxt(out / "long.scores.csv", delimiter=",", skiprows=1, encoding="utf-8-sig").T
            loop = partial(plain_predict, scorer, home / "part.mp4", copy)
            (intervals, theirs), (_, with_opencv) = timed(loop), timed(partial(loop, opencv=True))
        what = f"predict, task={task}, {frames / _FPS / 60:.0f} minutes at {_SHAPE[0]}p, {cores()} threads, "
        what += "with the annotated video" if draws else "--no-video"
        yield faster(what, frames, "frames", ours, name.format("our"), theirs * _REPEATS, target=3)
        yield faster("  the same", frames, "frames", ours, name.format("OpenCV's"), with_opencv * _REPEATS, target=3)
    # The last moment of the part has no future, unlike the same one of the whole.
    gap = max(abs(m.score - scores[np.searchsorted(times, (m.start + m.end) / 2) - 1]) for m in intervals[:-1])
    yield Row("The largest distance of its scores from the loop's", f"{gap:.4f}", "", "target 0.001", bool(gap < 1e-3))
    yield Row("Its peak memory by half time, and by the end", f"{max(held[: len(held) // 2]):,} and {max(held):,} MB")


def run(setting: Setting) -> Iterator[Row]:
    peer("cv2").setNumThreads(cores())
    clips = setting.videos(_PIECES, 10)
    home = cache_root() / "bench" / key_of(list(map(content_key, clips)), _SHAPE, _PIECES, _REPEATS)
    with exclusive(home):
        if not (home / "long.mp4").exists():
            _film(clips, home)
        for task in _TASKS:
            with TemporaryDirectory(dir=home) as scratch:
                yield from _rows(task, _trained(task, home / "clips", Path(scratch, task), setting.overrides), home)
