"""Logging to W&B: offline unless asked, and never with a login prompt."""

import importlib.util
import json
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bustle.report.settings import config_of
from bustle.report.table_folder import TABLE_RECORD
from bustle.report.wandb import content as wandb_content
from bustle.report.wandb.content import Content
from bustle.runs.folder import RECORD, Run
from bustle.support.errors import BustleError
from bustle.support.files import write_text
from bustle.support.progress import say

WANDB = "wandb"
_SENT = "sent.txt"
_PATIENCE_SECONDS = 30
_ARTIFACT = re.compile('"wandb-artifact://|"_type": "artifactVersion"')
_unreachable: set["Destination"] = set()  # So that a sweep waits for a dead server once, not in every cell.


@dataclass(frozen=True)
class Destination:
    mode: str
    project: str
    entity: str | None = None


def connect(mode: str) -> Any:
    """The `wandb` module, set up for that mode. Online, it has a key."""
    # W&B would send the key to whichever server the settings in the current folder name.
    in_results = Path(RECORD).exists() or Path(TABLE_RECORD).exists()
    if mode == "online" and in_results and any(Path().glob("*wandb/settings")):
        raise BustleError("This run or table folder has W&B settings of its own. Work from another folder.")
    if "wandb" in sys.modules and os.environ.get("WANDB_MODE") != mode:
        sys.modules["wandb"].teardown()  # It reads its environment only once.
    os.environ.update(WANDB_MODE=mode, WANDB_ERROR_REPORTING="false", WANDB_SILENT="true")
    import wandb

    try:
        if mode == "online" and not wandb.login(prompt=False, verify=False):
            raise BustleError("W&B has no API key here. Run `wandb login`, or set WANDB_API_KEY.")
    except wandb.Error as error:
        raise BustleError(f"W&B: {error}") from error
    return wandb


def log(content: Content, destination: Destination, folder: Path) -> None:
    """W&B's files go into `folder/wandb`. The id follows from the content, so sending twice makes one run."""
    if _ARTIFACT.search(json.dumps(content.about["config"], default=str)):
        raise BustleError("Its settings name a W&B artifact, which W&B would fetch.")
    wandb = connect(destination.mode)
    os.environ["WANDB_DATA_DIR"] = str(folder / WANDB / "data")  # Or tables are staged outside the folder.
    settings = wandb.Settings(
        silent=True,
        console="off",
        disable_git=True,
        save_code=False,
        init_timeout=_PATIENCE_SECONDS,
        finish_timeout=10 * _PATIENCE_SECONDS,
        finish_timeout_raises=True,
        x_disable_stats=True,  # The training is over, so they would describe an idle machine.
        x_disable_meta=True,
        x_save_requirements=False,
    )
    steps = content.steps(wandb)
    resume = "allow" if destination.mode == "online" else None
    try:
        with wandb.init(
            **vars(destination), **content.about, dir=folder, resume=resume, reinit="create_new", settings=settings
        ) as tracker:
            for step, values in enumerate(steps):
                if not (tracker.resumed and step < tracker.step):
                    tracker.log(values, step, commit=True)
            tracker.summary.update(dict(content.summary))
    except Exception as error:  # The client has several unrelated kinds of its own.
        cause = str(error).strip().partition("\n")[0].rstrip(".")  # The rest may be a server's whole error page.
        raise BustleError(f"W&B: {cause}.") from error


def track(content: Content, destination: Destination, folder: Path) -> None:
    """For results that are finished, which trouble with W&B must not fail."""
    if destination.mode == "disabled" or importlib.util.find_spec("wandb") is None:
        return
    if destination.mode == "online" and destination not in _unreachable:
        try:
            log(content, destination, folder)
            return write_text(folder / WANDB / _SENT, str(destination))
        except Exception as error:
            _unreachable.add(destination)
            say(f"{error} Logging offline instead; `bustle upload` sends the runs later.")
    for earlier in (folder / WANDB).glob("offline-run-*"):  # Of an interrupted attempt, or a smaller table.
        shutil.rmtree(earlier)
    try:
        log(content, Destination("offline", destination.project, destination.entity), folder)
    except Exception as error:
        say(f"Nothing was logged to W&B. {type(error).__name__}: {error}")


def is_logged(folder: Path, destination: Destination) -> bool:
    sent, offline = folder / WANDB / _SENT, any((folder / WANDB).glob("offline-run-*"))
    if destination.mode == "online" and destination not in _unreachable:
        return sent.exists() and sent.read_text(encoding="utf-8") == str(destination)
    return offline or sent.exists()


def track_run(run: Run) -> None:
    if (destination := Destination(**config_of(run)["wandb"])).mode != "disabled":
        track(wandb_content.of_run(run, run.record["group"], run.record["axes"]), destination, run.folder)
