"""Logging a training's run to W&B, live or when it is finished. Trouble with W&B never fails it."""

import importlib.util
import json
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bustle.report.settings import config_of
from bustle.report.wandb import client
from bustle.report.wandb.client import Destination
from bustle.report.wandb.content import ROWS, TOKEN, WANDB, Content, about_run, of_run
from bustle.runs.folder import Run
from bustle.support.files import write_text
from bustle.support.progress import say

_SENT = "sent.txt"
_unreachable: set[Destination] = set()  # So that a sweep waits for a dead server once, not in every cell.
_live: dict[Path, "LiveRun"] = {}  # By run folder.


def _is_on(destination: Destination) -> bool:
    return destination.mode != "disabled" and importlib.util.find_spec("wandb") is not None


def _give_up_on(destination: Destination, error: Exception) -> None:
    _unreachable.add(destination)
    say(f"{error} Logging offline instead; `bustle upload` sends the runs later.")


def _remove_offline_runs(folder: Path) -> None:
    """Those of an interrupted attempt, or of a smaller table."""
    for earlier in (folder / WANDB).glob("offline-run-*"):
        shutil.rmtree(earlier, ignore_errors=True)


def _wherever_possible(work: Callable[[Destination], Any], destination: Destination, folder: Path) -> Any:
    """Do the work online if that is asked for and works, and else offline. None if that fails too."""
    if destination.mode == "online" and destination not in _unreachable:
        try:
            return work(destination)
        except Exception as error:
            _give_up_on(destination, error)
    _remove_offline_runs(folder)
    try:
        return work(Destination("offline", destination.project, destination.entity))
    except Exception as error:
        return say(f"Nothing was logged to W&B. {type(error).__name__}: {error}")


def _note_sent(destination: Destination, folder: Path) -> None:
    if destination.mode == "online":
        write_text(folder / WANDB / _SENT, str(destination))


def track(content: Content, destination: Destination, folder: Path) -> None:
    """Log results that are finished."""

    def log(where: Destination) -> None:
        client.log(content, where, folder)
        _note_sent(where, folder)

    if _is_on(destination):
        _wherever_possible(log, destination, folder)


class LiveRun:
    """The W&B run of a training under way. Its rows are kept too, so that `upload` can send the same ones."""

    def __init__(self, run: Run, destination: Destination) -> None:
        self._folder, self._rows, self._count = run.folder, run.folder / WANDB / ROWS, 0
        self.tracker: Any = None
        self._rows.unlink(missing_ok=True)  # A resumed training gives all its rows again.
        _remove_offline_runs(run.folder)
        if not _is_on(destination):
            return
        if not (token := run.folder / WANDB / TOKEN).exists():
            write_text(token, secrets.token_hex(8))
        about = about_run(run, run.record["group"], run.record["axes"])

        def start(where: Destination) -> None:
            self._destination, self.tracker = where, client.start(about, where, run.folder)
            _live[run.folder] = self

        _wherever_possible(start, destination, run.folder)

    def log(self, row: dict[str, float]) -> None:
        with self._rows.open("a", encoding="utf-8") as rows:
            rows.write(json.dumps(row) + "\n")
        if self._folder in _live:
            try:
                client.send(self.tracker, self._count, row)
            except Exception as error:
                say(f"W&B: {error}. It gets the curves when the run ends.")
                self.abandon()
        self._count += 1

    def finish(self, content: Content) -> bool:
        """Add the results and close the run. Returns whether that worked."""
        del _live[self._folder]
        try:
            client.finish(self.tracker, content, self._count)
        except Exception as error:
            if self._destination.mode == "online":
                _give_up_on(self._destination, error)
            return False
        _note_sent(self._destination, self._folder)
        return True

    def abandon(self) -> None:
        """Close the run as failed, unless it is finished."""
        if _live.pop(self._folder, None):
            with suppress(Exception):
                self.tracker.finish(exit_code=1)


def is_logged(folder: Path, destination: Destination) -> bool:
    sent, offline = folder / WANDB / _SENT, any((folder / WANDB).glob("offline-run-*"))
    if destination.mode == "online" and destination not in _unreachable:
        return sent.exists() and sent.read_text(encoding="utf-8") == str(destination)
    return offline or sent.exists()


def track_run(run: Run) -> None:
    """End a run's live W&B run with its results, or log all of it now."""
    if (destination := Destination(**config_of(run)["wandb"])).mode != "disabled":
        content, live = of_run(run, run.record["group"], run.record["axes"]), _live.get(run.folder)
        if not (live and live.finish(content)):
            track(content, destination, run.folder)
