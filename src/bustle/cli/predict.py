"""`bustle predict`."""

import math
import re
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from bustle.cli import streams
from bustle.cli.arguments import add_out, add_run
from bustle.data.adapters.folder import videos_in
from bustle.runs.folder import SCORE_PREFIX
from bustle.support.addresses import is_stream
from bustle.support.errors import BustleError, UnreadableVideo
from bustle.support.files import unused
from bustle.support.progress import quiet_libraries, say, track
from bustle.support.sheets import append_rows

if TYPE_CHECKING:
    from bustle.evaluation.scoring import ScoredInterval
    from bustle.inference.model import Model
    from bustle.inference.sinks.sheet import EventSheet

_OVERRIDE = re.compile(r"\+*[a-z_]+(\.\w+)*=")


def _by_the_second(advance: Callable[[], None], stop: threading.Event) -> Callable[["ScoredInterval"], None]:
    done = 0

    def on_interval(interval: "ScoredInterval") -> None:
        nonlocal done
        if stop.is_set():
            raise KeyboardInterrupt
        while done < int(interval.end):
            done += 1
            advance()

    return on_interval


def _one_file(model: "Model", path: Path, events: "EventSheet", draw: bool, stop: threading.Event) -> None:
    from bustle.video import estimate_length

    annotated = unused(events.folder / f"{path.stem}.annotated.mp4") if draw else None
    frames, fps = estimate_length(path)
    with track(f"{path.name} (seconds)", math.ceil(frames / fps)) as advance:
        found = model.predict(path, annotated=annotated, on_interval=_by_the_second(advance, stop))
    for event in found.events:
        events.add(str(path), event)
    row = {"path": str(path), "predicted": found.label} | {SCORE_PREFIX + n: s for n, s in found.scores.items()}
    append_rows(events.folder / "labels.csv", list(row), [row])
    if model.scorer.normal and len(found.curve) > 1:
        from bustle.inference.curve import write_curve

        title = path.name + " (model trained on simulated footage)" * model.run.metrics["synthetic"]
        sheet, picture = (unused(events.folder / f"{path.stem}.scores.{kind}") for kind in ("csv", "png"))
        write_curve(sheet, picture, found, model.rule.threshold, title)
    count = f"{len(found.events)} event{'' if len(found.events) == 1 else 's'}"
    say(f"{path}: {found.label}, {count}" + (f", drawn in {annotated}" if annotated else ""))


def _files(model: "Model", videos: list[Path], events: "EventSheet", draw: bool, stop: threading.Event) -> bool:
    readable = True
    for path in videos:
        try:
            _one_file(model, path, events, draw, stop)
        except UnreadableVideo as error:
            say(f"Left out {error}.")
            readable = False
    return readable


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="videos, folders, rtsp:// or http:// streams, camera:0; then overrides such as alarm.min_seconds=2",
    )
    parser.add_argument("--no-video", action="store_true", help="write no annotated copies of files")
    add_out(parser)
    streams.add_arguments(parser)


def main(arguments: Namespace) -> bool:
    """False if some video could not be read."""
    words = [re.sub(r"^(?=/dev/video\d+$)", "camera:", word) for word in arguments.inputs]
    addresses = list(dict.fromkeys(filter(is_stream, words)))
    overrides = [word for word in words if _OVERRIDE.match(word) and not Path(word).exists()]
    videos = videos_in([Path(word).expanduser().absolute() for word in words if word not in {*addresses, *overrides}])
    if not videos and not addresses:
        raise BustleError("Name a video, a folder or a stream.")
    streams.check_options(arguments, addresses)
    out = arguments.out or unused(Path("runs", "predictions").absolute())
    if (out / "labels.csv").exists() and not (out / "events.csv").exists():
        raise BustleError(f"{out} already holds a labels.csv. Choose another --out.")

    with quiet_libraries():
        from bustle.inference.model import Model
        from bustle.inference.sinks.sheet import EventSheet

        model = Model(arguments.run, *overrides, config_dir=arguments.config_dir)
        for path in [*videos, *[Path("a stream")] * bool(addresses)]:
            model.check(path)
        synthetic = model.run.metrics["synthetic"]

        def files(sheet: EventSheet, stop: threading.Event) -> bool:
            return _files(model, videos, sheet, not arguments.no_video, stop)

        if addresses:
            readable = streams.watch(model, addresses, out, arguments, beside=files)
        else:
            readable = files(EventSheet(out), threading.Event())
    # With streams, the standard output holds JSON lines and nothing else.
    (say if addresses else print)(
        f"Events: {out / 'events.csv'}" + " (from a model trained on simulated footage)" * synthetic
    )
    return readable
