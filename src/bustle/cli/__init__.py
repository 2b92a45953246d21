"""The `bustle` command. Nothing heavy is imported until a command needs it."""

import argparse
import atexit
import gc
import importlib
import os
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from types import ModuleType
from typing import NoReturn

from bustle import __version__
from bustle.cli.arguments import absolute_path
from bustle.support.addresses import without_secrets
from bustle.support.errors import BustleError, unknown

# Each is a module here, with `add_arguments` and `main`. name: (summary, example)
_COMMANDS = {
    "reproduce": ("run a paper's table or your own, a paper, or `all`; bare, list them", "aim/table2 --data crowd11/"),
    "train": ("train and test a model, or with -m a grid of them", "--data footage/ folds=5"),
    "check": ("show classes, lengths, bad files, duplicates and leakage", "footage/"),
    "prepare": ("fill the cache ahead of training", "--data footage/ model=aim modality=two_stream"),
    "preview": ("write a training batch, after augmentation, as a video", "--data footage/ model=aim augment=mixup"),
    "cache": ("list the cache, or prune it", "prune --max-gb 50"),
    "evaluate": ("score a run on its test clips, or on other data", "runs/first --data other/"),
    "predict": (
        "find the events in videos, or watch cameras",
        "runs/fights yard.mp4 rtsp://gate/live --out alarms/",
    ),
    "export": ("write a run's model as ONNX, and check it", "runs/fights --out fights.onnx"),
    "report": ("compare runs in one offline HTML file", "runs/first runs/second --out comparison/"),
    "upload": ("send runs that were logged offline to W&B", "runs/synthetic/aim/table2"),
    "dashboard": ("build a W&B workspace for runs", "runs/synthetic/aim/table2 wandb.entity=lab"),
    "crops": ("export pictures of groups for a person to sort", "--data footage/ --out to-sort/"),
    "label": (
        "label videos by how much of the crowd leaves its course",
        "videos/ --normal calm/ --out labels.csv",
    ),
    "download": ("get a public dataset", "ucf101 --out data/"),
    "bench": ("time Bustle beside its peers", "flow loader --data footage/"),
}
# `predict` may run for months, and would keep all that was used in that time from being pruned.
_WITHOUT_CACHE = {"cache", "predict", "report", "upload", "dashboard"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if mistyped := re.fullmatch(r"unrecognized arguments: (--[\w-]+).*", message):
            message = str(unknown("option", mistyped[1], self._option_string_actions))
        super().error(without_secrets(message))


def _module(command: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{command}")


def _command_parser(name: str) -> argparse.ArgumentParser:
    summary, example = _COMMANDS[name]
    parser = _Parser(f"bustle {name}", description=summary, epilog=f"example: bustle {name} {example}")

    _module(name).add_arguments(parser)
    parser.add_argument("--config-dir", type=absolute_path, metavar="DIR", help="your own configs and Python files")
    return parser


def _top_parser() -> argparse.ArgumentParser:
    listed = "\n".join(f"  {name:<11}{summary}" for name, (summary, _) in _COMMANDS.items())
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
    from bustle.support.progress import escape_unprintable

    escape_unprintable()
    arguments = _command_parser(name).parse_intermixed_args(rest)
    from bustle.data.cache.upkeep import using_cache

    with nullcontext() if name in _WITHOUT_CACHE else using_cache():
        return _module(name).main(arguments)


def _skip_last_collection() -> None:
    gc.freeze()
    # Triton's bindings would now list all their types as leaked.
    sys.stderr.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def main(words: Sequence[str] | None = None) -> int:
    """Exits with 0 on success, 1 if a cell or a check failed, and 2 on bad input."""
    if words is None:
        # Walking all of PyTorch's objects, as they are imported and again at exit, takes a quarter of start-up.
        gc.set_threshold(*gc.get_threshold()[:2], 1000)
        atexit.register(_skip_last_collection)
    try:
        return 0 if _run(sys.argv[1:] if words is None else words) else 1
    except (BustleError, OSError) as error:
        print(f"bustle: {without_secrets(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("bustle: interrupted. The same command carries on from here.", file=sys.stderr)
        return 130
