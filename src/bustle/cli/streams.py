"""The part of `bustle predict` that watches streams."""

import signal
import threading
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from bustle.cli.arguments import positive

if TYPE_CHECKING:
    from bustle.inference.model import Model
    from bustle.inference.sinks.outbox import Outbox


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--webhook", metavar="URL", help="also post each event of a stream there, as JSON")
    parser.add_argument("--record", action="store_true", help="save all that the streams send")
    parser.add_argument(
        "--lost-after", type=positive, default=5.0, metavar="SECONDS", help="without video (default: 5)"
    )
    parser.add_argument(
        "--frozen-after", type=positive, default=10.0, metavar="SECONDS", help="of one picture (default: 10)"
    )


def watch(model: "Model", addresses: list[str], outbox: "Outbox", arguments: Namespace, stop: threading.Event) -> None:
    from bustle.inference.streams.feed import Patience
    from bustle.inference.streams.monitor import monitor

    patience = Patience(arguments.lost_after, arguments.frozen_after)
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        monitor(model, addresses, outbox, patience, record=arguments.record, stop=stop)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
