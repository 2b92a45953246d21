"""What `upload` and `dashboard` share. Both build on run folders, so they work wherever those have been moved."""

from argparse import Namespace
from pathlib import Path

from bustle.report.discovery import Found, find
from bustle.report.settings import config_of
from bustle.report.wandb.client import Destination
from bustle.report.wandb.content import Content, of_run, of_table
from bustle.support.errors import BustleError, unknown
from bustle.support.formats import reading

_OPTIONS = ("wandb.project", "wandb.entity")


def found_and_destination(arguments: Namespace) -> tuple[Found, Destination]:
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


def contents_of(found: Found) -> list[Content]:
    # A cell may have been copied from another table, whose group and axes its own record still has.
    places = {run.folder: (table.group, cell.axes) for table in found.tables for cell, run in table.results.finished}
    with reading("One of these runs"):
        runs = [
            of_run(run, *places.get(run.folder, (run.record.get("group", ""), run.record.get("axes", {}))))
            for run in found.runs
        ]
        return [*runs, *map(of_table, found.tables)]
