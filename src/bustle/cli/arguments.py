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
