"""The `bustle` command. Nothing heavy is imported until a command needs it."""

import argparse
import atexit
import gc
import importlib
import math
import os
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NoReturn

from bustle import __version__
from bustle.addresses import without_secrets
from bustle.errors import BustleError, unknown

# name: (module in bustle.commands, summary, example)
_COMMANDS = {
    "reproduce": ("reproduce", "run a paper's table, a paper, or `all`; bare, list them", "aim/table2 --data crowd11/"),
    "train": ("train", "train and test a model, or with -m a grid of them", "--data footage/ folds=5"),
    "check": ("check", "show classes, lengths, bad files, duplicates and leakage", "footage/"),
    "prepare": ("train", "fill the cache ahead of training", "--data footage/ model=aim modality=two_stream"),
    "cache": ("cache", "list the cache, or prune it", "prune --max-gb 50"),
    "evaluate": ("evaluate", "score a run on its test clips, or on other data", "runs/first --data other/"),
    "predict": (
        "predict",
        "find the events in videos, or watch cameras",
        "runs/fights yard.mp4 rtsp://gate/live --out alarms/",
    ),
    "export": ("export", "write a run's model as ONNX, and check it", "runs/fights --out fights.onnx"),
    "report": ("report", "compare runs in one offline HTML file", "runs/first runs/second --out comparison/"),
    "upload": ("tracking", "send runs that were logged offline to W&B", "runs/synthetic/aim/table2"),
    "dashboard": ("tracking", "build a W&B workspace for runs", "runs/synthetic/aim/table2 wandb.entity=lab"),
    "crops": ("crops", "export pictures of groups for a person to sort", "--data footage/ --out to-sort/"),
    "label": (
        "label",
        "label videos by how much of the crowd leaves its course",
        "videos/ --normal calm/ --out labels.csv",
    ),
    "download": ("download", "get a public dataset", "ucsd --out data/"),
    "bench": ("bench", "time Bustle beside its peers", "flow loader --data footage/"),
}
# `predict` may run for months, and would keep all that was used in that time from being pruned.
_WITHOUT_CACHE = {"cache", "predict", "report", "upload", "dashboard"}


def _path(text: str) -> Path:
    return Path(os.path.normpath(Path(text).expanduser().absolute()))


def _positive(text: str) -> float:
    if not 0 < (value := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return value


def _amount(text: str) -> float:
    if not (value := float(text)) >= 0:
        raise argparse.ArgumentTypeError(f"{text} is not 0 or more")
    return value


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if mistyped := re.fullmatch(r"unrecognized arguments: (--[\w-]+).*", message):
            message = str(unknown("option", mistyped[1], self._option_string_actions))
        super().error(without_secrets(message))


def _command_parser(name: str) -> argparse.ArgumentParser:
    _, summary, example = _COMMANDS[name]
    parser = _Parser(f"bustle {name}", description=summary, epilog=f"example: bustle {name} {example}")

    def add(commands: str, *flags: str, **settings: Any) -> None:
        if name in commands.split():
            parser.add_argument(*flags, **settings)

    add("reproduce", "table", nargs="?", metavar="TABLE")
    add("cache", "action", nargs="?", choices=["list", "prune"], default="list")
    add("cache", "--unused-days", type=_amount, metavar="DAYS", help="prune what is unused for so long (default: 30)")
    add("cache", "--max-gb", type=_amount, metavar="GB", help="prune the least recently used, until the rest fits")
    add("check", "data", nargs=1, type=_path, metavar="PATH")
    add("evaluate predict export", "run", type=_path, metavar="RUN")
    add(
        "predict",
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="videos, folders, rtsp:// or http:// streams, camera:0; then overrides such as alarm.min_seconds=2",
    )
    add("predict", "--no-video", action="store_true", help="write no annotated copies of files")
    add("predict", "--webhook", metavar="URL", help="also post each event of a stream there, as JSON")
    add("predict", "--record", action="store_true", help="save all that the streams send")
    add("predict", "--lost-after", type=_positive, default=5.0, metavar="SECONDS", help="without video (default: 5)")
    add(
        "predict",
        "--frozen-after",
        type=_positive,
        default=10.0,
        metavar="SECONDS",
        help="of one picture (default: 10)",
    )
    add("label", "inputs", nargs="+", type=_path, metavar="INPUT", help="videos, or folders of them")
    add("label", "--normal", type=_path, metavar="PATH", help="normal footage from the same camera, or else:")
    add("label", "--circling", choices=["clockwise", "anticlockwise"], help="as seen on the screen")
    add(
        "label",
        "--centre",
        nargs=2,
        type=float,
        default=[0.5, 0.5],
        metavar=("X", "Y"),
        help="in fractions of the frame",
    )
    add("label", "--share", type=_positive, default=0.2, help="of departing motion that is abnormal (default: 0.2)")
    add("download", "dataset", metavar="NAME", help="ucsd")
    add("export label", "--out", type=_path, metavar="FILE")
    add("report upload dashboard", "folders", nargs="+", metavar="DIR", help="runs, tables, or folders of them")
    add(
        "bench",
        "names",
        nargs="*",
        metavar="NAME",
        help="flow, caching, loader, models, steps, table, predict, groups, anomaly, gpu or cascade; then overrides",
    )
    add(
        "reproduce train check prepare evaluate crops",
        "overrides",
        nargs="*",
        default=[],
        metavar="OVERRIDE",
        help="Hydra overrides, such as seed=1",
    )
    add("train", "-m", "--multirun", action="store_true", help="run every combination, as in loss=bce,focal")
    add(
        "reproduce train prepare evaluate export crops bench",
        "--data",
        type=_path,
        action="append",
        default=[],
        metavar="PATH",
        help="a dataset, or a folder of them; may repeat",
    )
    add(
        "reproduce train evaluate predict report crops download bench",
        "--out",
        type=_path,
        metavar="DIR",
        help="where the results go",
    )
    add("reproduce train", "--fresh", action="store_true", help="repeat finished runs")
    parser.add_argument("--config-dir", type=_path, metavar="DIR", help="your own configs and Python files")
    return parser


def _top_parser() -> argparse.ArgumentParser:
    listed = "\n".join(f"  {name:<11}{summary}" for name, (_, summary, _) in _COMMANDS.items())
    parser = _Parser(
        "bustle",
        "bustle COMMAND ...",
        f"Recognise what people and crowds do in video.\n\ncommands:\n{listed}",
        "examples:\n"
        "  bustle reproduce aim/table2\n"
        "  bustle train --data incidents.xlsx --out runs/fights\n"
        "  bustle predict runs/fights rtsp://gate/live\n\n"
        "`bustle COMMAND --help` gives a command's options and an example.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"bustle {__version__}")
    return parser


def _run(words: Sequence[str]) -> bool:
    if not words or words[0].startswith("-"):
        _top_parser().parse_args(words or ["--help"])
    name, *rest = words
    if name not in _COMMANDS:
        raise unknown("command", name, _COMMANDS)
    arguments = _command_parser(name).parse_intermixed_args(rest)
    from bustle.data.upkeep import using_cache

    with nullcontext() if name in _WITHOUT_CACHE else using_cache():
        return getattr(importlib.import_module(f"bustle.commands.{_COMMANDS[name][0]}"), name)(arguments)


def main(words: Sequence[str] | None = None) -> int:
    """Exits with 0 on success, 1 if a cell or a check failed, and 2 on bad input."""
    if words is None:
        # Walking all of PyTorch's objects, as they are imported and again at exit, takes a quarter of start-up.
        gc.set_threshold(*gc.get_threshold()[:2], 1000)
        atexit.register(gc.freeze)
    try:
        return 0 if _run(sys.argv[1:] if words is None else words) else 1
    except (BustleError, OSError) as error:
        print(f"bustle: {without_secrets(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("bustle: interrupted. The same command carries on from here.", file=sys.stderr)
        return 130
