"""`bustle upload`."""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bustle.cli.arguments import add_folders
from bustle.cli.tracking import contents_of, found_and_destination
from bustle.report.wandb import client
from bustle.report.wandb.client import Destination
from bustle.support.formats import reading
from bustle.support.progress import say, track


def _place(destination: Destination) -> str:
    return "/".join(filter(None, [destination.entity, destination.project]))


def add_arguments(parser: ArgumentParser) -> None:
    add_folders(parser)


def main(arguments: Namespace) -> bool:
    found, destination = found_and_destination(arguments)
    contents = contents_of(found)
    client.connect("online")
    say(f"Sending to the W&B project {_place(destination)}.")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        track("Uploading", len(contents)) as advance,
    ):
        for content in contents:
            with reading(content.about["name"]):
                client.log(content, destination, Path(scratch))
            advance(content.about["name"])
    print(f"Sent {len(contents):,} to {_place(destination)}. `bustle dashboard` builds a workspace for them.")
    return True
