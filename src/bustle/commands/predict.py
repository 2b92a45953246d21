"""`bustle predict`."""

import math
import re
import signal
import threading
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from bustle.addresses import is_stream
from bustle.data.adapters.folder import videos_in
from bustle.errors import BustleError, UnreadableVideo
from bustle.files import unused
from bustle.progress import quiet_libraries, say, track
from bustle.runs.folder import SCORE_PREFIX
from bustle.sheets import append_rows

if TYPE_CHECKING:
    from bustle.inference.model import Model
    from bustle.inference.outbox import Outbox
    from bustle.tasks.watch import Moment

_OVERRIDE = re.compile(r"\+*[a-z_]+(\.\w+)*=")


def _by_the_second(advance: Callable[[], None], stop: threading.Event) -> Callable[["Moment"], None]:
    done = 0

    def on_moment(moment: "Moment") -> None:
        nonlocal done
        if stop.is_set():
            raise KeyboardInterrupt
        while done < int(moment.end):
            done += 1
            advance()

    return on_moment


def _one_file(model: "Model", path: Path, outbox: "Outbox", draw: bool, stop: threading.Event) -> None:
    from bustle.video import estimate_length

    annotated = unused(outbox.folder / f"{path.stem}.annotated.mp4") if draw else None
    frames, fps = estimate_length(path)
    with track(f"{path.name} (seconds)", math.ceil(frames / fps)) as advance:
        found = model.predict(path, annotated=annotated, on_moment=_by_the_second(advance, stop))
    for event in found.events:
        outbox.list(str(path), event)
    row = {"path": str(path), "predicted": found.label} | {SCORE_PREFIX + n: s for n, s in found.scores.items()}
    append_rows(outbox.folder / "labels.csv", list(row), [row])
    if model.watcher.normal is not None and len(found.curve) > 1:
        from bustle.inference.curve import write_curve

        title = path.name + " (model trained on simulated footage)" * model.run.metrics["synthetic"]
        sheet, picture = (unused(outbox.folder / f"{path.stem}.scores.{kind}") for kind in ("csv", "png"))
        write_curve(sheet, picture, found, model.rule.threshold, title)
    count = f"{len(found.events)} event{'' if len(found.events) == 1 else 's'}"
    say(f"{path}: {found.label}, {count}" + (f", drawn in {annotated}" if annotated else ""))


def _files(model: "Model", videos: list[Path], outbox: "Outbox", draw: bool, stop: threading.Event) -> bool:
    readable = True
    for path in videos:
        try:
            _one_file(model, path, outbox, draw, stop)
        except UnreadableVideo as error:
            say(f"Left out {error}.")
            readable = False
    return readable


def _streams(
    model: "Model", addresses: list[str], outbox: "Outbox", arguments: Namespace, stop: threading.Event
) -> None:
    from bustle.inference.feed import Patience
    from bustle.inference.monitor import monitor

    patience = Patience(arguments.lost_after, arguments.frozen_after)
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        monitor(model, addresses, outbox, patience, record=arguments.record, stop=stop)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def predict(arguments: Namespace) -> bool:
    """False if some video could not be read."""
    words = [re.sub(r"^(?=/dev/video\d+$)", "camera:", word) for word in arguments.inputs]
    addresses = list(dict.fromkeys(filter(is_stream, words)))
    overrides = [word for word in words if _OVERRIDE.match(word) and not Path(word).exists()]
    videos = videos_in([Path(word).expanduser().absolute() for word in words if word not in {*addresses, *overrides}])
    if not videos and not addresses:
        raise BustleError("Name a video, a folder or a stream.")
    if (arguments.webhook or arguments.record) and not addresses:
        raise BustleError("--webhook and --record are for streams.")
    out = arguments.out or unused(Path("runs", "predictions").absolute())
    if (out / "labels.csv").exists() and not (out / "events.csv").exists():
        raise BustleError(f"{out} already holds a labels.csv. Choose another --out.")

    with quiet_libraries():
        from bustle.inference.model import Model
        from bustle.inference.outbox import Outbox

        model, stop = Model(arguments.run, *overrides, config_dir=arguments.config_dir), threading.Event()
        for path in [*videos, *[Path("a stream")] * bool(addresses)]:
            model.check(path)
        synthetic = model.run.metrics["synthetic"]
        with closing(Outbox(out, streams=bool(addresses), synthetic=synthetic, webhook=arguments.webhook)) as outbox:
            if not addresses:
                readable = _files(model, videos, outbox, not arguments.no_video, stop)
            else:
                with ThreadPoolExecutor(1) as beside:
                    files = beside.submit(_files, model, videos, outbox, not arguments.no_video, stop)
                    _streams(model, addresses, outbox, arguments, stop)
                readable = files.result()
    # With streams, the standard output holds JSON lines and nothing else.
    (say if addresses else print)(
        f"Events: {outbox.sheet}" + " (from a model trained on simulated footage)" * synthetic
    )
    return readable
