"""The part of `bustle predict` that watches streams."""

import signal
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from bustle.cli.arguments import positive
from bustle.support.errors import BustleError

if TYPE_CHECKING:
    from bustle.inference.model import Model
    from bustle.inference.sinks.sheet import EventSheet

Result = TypeVar("Result")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--webhook", metavar="URL", help="also post each event of a stream there, as JSON")
    parser.add_argument("--record", action="store_true", help="save all that the streams send")
    parser.add_argument(
        "--lost-after", type=positive, default=5.0, metavar="SECONDS", help="without video (default: 5)"
    )
    parser.add_argument(
        "--frozen-after", type=positive, default=10.0, metavar="SECONDS", help="of one picture (default: 10)"
    )


def check_options(arguments: Namespace, addresses: list[str]) -> None:
    """Refuse options that cannot be obeyed, before the model is loaded."""
    if (arguments.webhook or arguments.record) and not addresses:
        raise BustleError("--webhook and --record are for streams.")


def watch(
    model: "Model",
    addresses: list[str],
    out: Path,
    arguments: Namespace,
    beside: Callable[["EventSheet", threading.Event], Result],
) -> Result:
    """Watch the streams until Ctrl-C, and return what `beside` returns.

    `beside` runs meanwhile on another thread. It gets the shared `events.csv`, and the flag that tells it to stop.
    """
    from bustle.inference.sinks.outbox import Outbox
    from bustle.inference.streams.feed import Patience
    from bustle.inference.streams.monitor import monitor

    model.require_alarms()
    patience, stop = Patience(arguments.lost_after, arguments.frozen_after), threading.Event()
    outbox = Outbox(out, streams=True, synthetic=model.run.metrics["synthetic"], webhook=arguments.webhook)
    with closing(outbox), ThreadPoolExecutor(1) as pool:
        files = pool.submit(beside, outbox.sheet, stop)
        before = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            monitor(model, addresses, outbox, patience, record=arguments.record, stop=stop)
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
    return files.result()
