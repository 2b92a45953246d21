"""`bustle download`."""

import shlex
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bustle.cli.arguments import add_out
from bustle.support.downloads import UCSD, unpack
from bustle.support.errors import BustleError, unknown

_DATASETS = {"ucsd": UCSD}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="NAME", help="ucsd")
    add_out(parser)


def main(arguments: Namespace) -> bool:
    if (name := arguments.dataset) not in _DATASETS:
        raise unknown("dataset", name, _DATASETS)
    if (folder := (arguments.out or Path("data").absolute()) / name).exists():
        raise BustleError(f"{folder} is there already. Choose another --out.")
    archive = _DATASETS[name].fetch()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        unpack(archive, unpacked := Path(scratch, name))
        unpacked.rename(folder)
    print(f"It is for research, on its makers' terms. Next: bustle reproduce fcnn --data {shlex.quote(str(folder))}")
    return True
