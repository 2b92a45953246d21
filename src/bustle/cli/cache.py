"""`bustle cache`: what the cache holds, and removing what is no longer used."""

import math
import shutil
import time
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Sequence

from bustle.cli.arguments import amount
from bustle.data.cache.upkeep import KEPT, Stored, contents, prune
from bustle.report.tables.text import TextTable
from bustle.support.errors import BustleError
from bustle.support.files import cache_root
from bustle.support.progress import duration, size

_DAYS = 30


def _amount(items: Sequence[Stored]) -> str:
    return f"{len(items):,} {'entry' if len(items) == 1 else 'entries'} ({size(sum(item.size for item in items))})"


def _list() -> None:
    stored, stages = contents(), defaultdict(list)
    for item in stored:
        stages[item.stage].append(item)
    rows = [
        [
            stage,
            f"{len(own):,}",
            size(sum(item.size for item in own)),
            "always kept" if stage in KEPT else f"{duration(max(time.time() - min(item.used for item in own), 0))} ago",
        ]
        for stage, own in stages.items()
    ]
    caption = f"In all {_amount(stored)}. The disk has {size(shutil.disk_usage(cache_root()).free)} free."
    TextTable(str(cache_root()), ["stage", "entries", "size", "least recently used"], rows, 1, caption).show()


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=["list", "prune"], default="list")
    parser.add_argument(
        "--unused-days", type=amount, metavar="DAYS", help="prune what is unused for so long (default: 30)"
    )
    parser.add_argument(
        "--max-gb", type=amount, metavar="GB", help="prune the least recently used, until the rest fits"
    )


def main(arguments: Namespace) -> bool:
    days, most = arguments.unused_days, arguments.max_gb
    if arguments.action != "prune" and (days, most) != (None, None):
        raise BustleError("--unused-days and --max-gb go with `bustle cache prune`.")
    if not cache_root().is_dir():
        print(f"Nothing is cached in {cache_root()}.")
    elif arguments.action == "prune":
        days = days if days is not None else _DAYS if most is None else math.inf
        removed, spared = prune(unused_seconds=86400 * days, most_bytes=math.inf if most is None else 1e9 * most)
        print(f"Removed {_amount(removed)} from {cache_root()}.")
        if spared:
            print(f"Kept {_amount(spared)} that a running command may need.")
    else:
        _list()
    return True
