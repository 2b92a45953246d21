"""`bustle upload` and `bustle dashboard`. Both build on run folders, so they work wherever those have been moved."""

import tempfile
from argparse import Namespace
from pathlib import Path

from bustle.errors import BustleError, unknown
from bustle.formats import reading
from bustle.progress import say, track
from bustle.report import tracking, wandb_content
from bustle.report.finding import Found, find
from bustle.report.settings import config_of
from bustle.report.tracking import Destination
from bustle.report.wandb_content import Content

_OPTIONS = ("wandb.project", "wandb.entity")


def _request(arguments: Namespace) -> tuple[Found, Destination]:
    """Run folders have `=` in their names too, so a word is an override only if there is no such folder."""
    words = arguments.folders
    overrides = [word for word in words if "=" in word and "/" not in word and not Path(word).is_dir()]
    chosen = {}
    for key, _, value in (word.partition("=") for word in overrides):
        if key not in _OPTIONS:
            raise unknown("option", key, _OPTIONS)
        chosen[key.removeprefix("wandb.")] = value
    if not (folders := [word for word in words if word not in overrides]):
        raise BustleError("Name a run folder, a table folder, or a folder of them.")
    found = find(folders)
    for name, default in (("project", "bustle"), ("entity", None)):
        with reading("A run's config.yaml"):
            own = {config["wandb"][name] for run in found.runs if (config := config_of(run))} or {default}
        if name not in chosen and len(own) > 1:
            raise BustleError(f"These runs differ in their wandb.{name}. Choose one with wandb.{name}=NAME.")
        chosen.setdefault(name, own.pop())
    return found, Destination("online", **chosen)


def _contents(found: Found) -> list[Content]:
    # A cell may have been copied from another table, whose group and axes its own record still has.
    places = {run.folder: (table.group, cell.axes) for table in found.tables for cell, run in table.results.finished}
    with reading("One of these runs"):
        runs = [
            wandb_content.of_run(
                run, *places.get(run.folder, (run.record.get("group", ""), run.record.get("axes", {})))
            )
            for run in found.runs
        ]
        return [*runs, *map(wandb_content.of_table, found.tables)]


def _place(destination: Destination) -> str:
    return "/".join(filter(None, [destination.entity, destination.project]))


def upload(arguments: Namespace) -> bool:
    found, destination = _request(arguments)
    contents = _contents(found)
    tracking.connect("online")
    say(f"Sending to the W&B project {_place(destination)}.")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        track("Uploading", len(contents)) as advance,
    ):
        for content in contents:
            with reading(content.about["name"]):
                tracking.log(content, destination, Path(scratch))
            advance(content.about["name"])
    print(f"Sent {len(contents):,} to {_place(destination)}. `bustle dashboard` builds a workspace for them.")
    return True


def dashboard(arguments: Namespace) -> bool:
    found, destination = _request(arguments)
    contents, wandb = _contents(found), tracking.connect("online")
    from bustle.report.dashboard import workspace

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
