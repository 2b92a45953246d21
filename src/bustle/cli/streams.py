"""The part of `bustle predict` that watches streams."""

import signal
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from bustle.cli.arguments import absolute_path, positive
from bustle.support.errors import BustleError, reason

if TYPE_CHECKING:
    from bustle.inference.model import Model
    from bustle.inference.sinks.base import EventSink
    from bustle.inference.sinks.sheet import EventSheet

_OPTIONS = "webhook", "record", "certificate", "lost_after", "frozen_after"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--webhook", metavar="URL", help="also post each event of a stream there, as JSON")
    parser.add_argument("--record", action="store_true", help="save all the video that the streams send")
    parser.add_argument(
        "--certificate",
        type=absolute_path,
        action="append",
        metavar="FILE",
        help="also trust this PEM file: a camera's own certificate, or its authority's; may be repeated",
    )
    parser.add_argument("--lost-after", type=positive, metavar="SECONDS", help="without video (default: 5)")
    parser.add_argument("--frozen-after", type=positive, metavar="SECONDS", help="of one picture (default: 10)")


def _webhooks(arguments: Namespace) -> list["EventSink"]:
    if arguments.webhook is None:
        return []
    from bustle.inference.sinks.webhook import WebhookSink

    return [WebhookSink(arguments.webhook, arguments.certificate or ())]


def check_options(arguments: Namespace, addresses: list[str]) -> None:
    """Refuse options that cannot be obeyed, before the model is loaded."""
    if not addresses:
        for option in (option for option in _OPTIONS if getattr(arguments, option)):
            raise BustleError(f"--{option.replace('_', '-')} is for streams.")
        return
    from bustle.support.certificates import require_certificate

    for file in arguments.certificate or ():
        require_certificate(file)
    _webhooks(arguments)


@contextmanager
def _signals_set(stop: threading.Event) -> Iterator[None]:
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def watch(
    model: "Model",
    addresses: list[str],
    out: Path,
    arguments: Namespace,
    beside: Callable[["EventSheet", threading.Event], bool],
) -> bool:
    """Watch the streams until Ctrl-C. False if a camera was given up, or if `beside` says so.

    `beside` runs meanwhile on another thread. It gets the shared `events.csv`, and the flag that tells it to stop.
    """
    from bustle.inference.sinks.dispatcher import Dispatcher
    from bustle.inference.sinks.files import JsonLinesSink, SheetSink
    from bustle.inference.sinks.sheet import EventSheet
    from bustle.inference.sinks.terminal import TerminalSink
    from bustle.inference.streams.feed import StreamSettings
    from bustle.inference.streams.monitor import monitor, warmed_up

    model.require_alarms()
    limits = {name: seconds for name in ("lost_after", "frozen_after") if (seconds := getattr(arguments, name))}
    settings = StreamSettings(**limits, record=arguments.record, certificates=tuple(arguments.certificate or ()))
    about = {"trained_on_simulated_footage": True} if model.run.metrics["synthetic"] else {}
    with warmed_up(model.scorer, len(addresses)):
        sheet, stop = EventSheet(out, clock_times=True), threading.Event()
        sinks: list[EventSink] = [TerminalSink(), JsonLinesSink(out / "events.jsonl"), SheetSink(sheet)]
        sinks += _webhooks(arguments)
        with _signals_set(stop), closing(Dispatcher(sinks, about)) as dispatcher, ThreadPoolExecutor(1) as pool:

            def on_done(files: Future[bool]) -> None:
                if isinstance(error := files.exception(), Exception):
                    dispatcher.messages.say(f"Work on the files has stopped: {reason(error)}.")

            (files := pool.submit(beside, sheet, stop)).add_done_callback(on_done)
            watched = monitor(model.scorer, model.rule, addresses, dispatcher, out, settings, stop)
    return files.result() and watched
