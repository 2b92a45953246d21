"""`bustle download`."""

import shlex
import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bustle.cli.arguments import add_out
from bustle.support.archives import require_unpacker, unpack
from bustle.support.downloads import UCF11, UCF50, UCF101, UCF101_SPLITS, UCSD, unfinished
from bustle.support.errors import BustleError, unknown
from bustle.support.locks import locked_folder
from bustle.support.progress import size

# The small archive comes first, so that a fault in it shows early.
_DATASETS = {"ucf11": [UCF11], "ucf50": [UCF50], "ucf101": [UCF101_SPLITS, UCF101], "ucsd": [UCSD]}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="NAME", help=", ".join(_DATASETS))
    add_out(parser)


def _get(name: str, folder: Path) -> list[Path]:
    """Make `folder` whole or not at all, and return the archives that it came from."""
    if folder.exists():
        raise BustleError(f"{folder} is there already. Choose another --out.")
    for download in _DATASETS[name]:
        require_unpacker(download.path)
    partial = folder.with_name(f".partial-{name}")
    shutil.rmtree(partial, ignore_errors=True)  # A killed command leaves gigabytes.
    partial.mkdir(parents=True)  # Now, so that a folder that cannot be written shows before the download.
    try:
        archives = [download.fetch() for download in _DATASETS[name]]
        for archive in archives:
            unpack(archive, partial)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return archives


def main(arguments: Namespace) -> bool:
    if (name := arguments.dataset) not in _DATASETS:
        raise unknown("dataset", name, _DATASETS)
    folder = (arguments.out or Path("data").absolute()) / name
    with locked_folder(unfinished(), f"{name}.lock"):
        archive = _get(name, folder)[-1]
    print(f"{archive} ({size(archive.stat().st_size)}) is no longer needed, and can be deleted.")
    command = "reproduce fcnn --data" if name == "ucsd" else "check"
    print(f"It is for research, on its makers' terms. Next: bustle {command} {shlex.quote(str(folder))}")
    return True
