"""`bustle dashboard`."""

from argparse import ArgumentParser, Namespace

from bustle.cli.arguments import add_folders
from bustle.cli.tracking import contents_of, found_and_destination
from bustle.report.wandb import client
from bustle.support.errors import BustleError


def add_arguments(parser: ArgumentParser) -> None:
    add_folders(parser)


def main(arguments: Namespace) -> bool:
    found, destination = found_and_destination(arguments)
    contents, wandb = contents_of(found), client.connect("online")
    from bustle.report.wandb.dashboard import workspace

    try:
        if not (entity := destination.entity or wandb.Api().default_entity):
            raise BustleError("Your W&B account has no default entity. Pass wandb.entity=NAME.")
        url = workspace(found, contents, entity, destination.project).save().url
    except BustleError:
        raise
    except Exception as error:  # The client has several unrelated kinds of its own.
        raise BustleError(f"W&B did not save the workspace: {error}. Has `bustle upload` sent the runs?") from error
    print(f"Dashboard: {url}")
    return True
