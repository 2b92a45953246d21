"""The arguments that several commands share, and their types."""

import argparse
import math
import os
from argparse import ArgumentParser
from pathlib import Path


def absolute_path(text: str) -> Path:
    return Path(os.path.normpath(Path(text).expanduser().absolute()))


def positive(text: str) -> float:
    if not 0 < (value := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return value


def amount(text: str) -> float:
    if not (value := float(text)) >= 0:
        raise argparse.ArgumentTypeError(f"{text} is not 0 or more")
    return value


def add_overrides(parser: ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", default=[], metavar="OVERRIDE", help="Hydra overrides, such as seed=1")


def add_data(parser: ArgumentParser) -> None:
    meaning = "a dataset, or a folder of them; may repeat"
    parser.add_argument("--data", type=absolute_path, action="append", default=[], metavar="PATH", help=meaning)


def add_out(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=absolute_path, metavar="DIR", help="where the results go")


def add_run(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=absolute_path, metavar="RUN")


def add_folders(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", metavar="DIR", help="runs, tables, or folders of them")


def add_fresh(parser: ArgumentParser) -> None:
    parser.add_argument("--fresh", action="store_true", help="repeat finished runs")


def add_hydra_flags(parser: ArgumentParser) -> None:
    """Hydra's own flags that show something and train nothing, and `--dry-run`."""
    infos = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    flags = parser.add_mutually_exclusive_group()
    flags.add_argument("--dry-run", action="store_true", help="list the cells with their state and cost")
    flags.add_argument("-c", "--cfg", choices=["job", "hydra", "all"], help="show the config")
    flags.add_argument("-i", "--info", nargs="?", const="all", choices=infos, help="show how Hydra composes it")
    parser.add_argument("-p", "--package", metavar="KEY", help="with --cfg: show only this part")
    parser.add_argument("--resolve", action="store_true", help="with --cfg: resolve the interpolations")
