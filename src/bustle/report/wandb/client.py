"""W&B's client: offline unless asked, and never with a login prompt."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bustle.data.cache.entries import key_of
from bustle.report.table_folder import TABLE_RECORD
from bustle.report.wandb.content import WANDB, Content
from bustle.runs.folder import RECORD
from bustle.support.errors import BustleError
from bustle.support.progress import say

_PATIENCE_SECONDS = 30
_MOST_DELETIONS = 9
_ARTIFACT = re.compile('"wandb-artifact://|"_type": "artifactVersion"')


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


def ids_for(first: str) -> list[str]:
    """A run's id, and those that it takes in turn when it is deleted in W&B, which never gives an id out again."""
    return [first, *(key_of(first, number)[:16] for number in range(_MOST_DELETIONS))]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client has several unrelated kinds of its own.
        cause = str(error).strip().partition("\n")[0].rstrip(".")  # The rest may be a server's whole error page.
        raise BustleError(f"W&B: {cause}.") from error


def start(about: dict[str, Any], destination: Destination, folder: Path) -> Any:
    """Open a W&B run, or online go on with the one that has its id. W&B's files go into `folder/wandb`."""
    if _ARTIFACT.search(json.dumps(about["config"], default=str)):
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
        x_disable_stats=True,  # Nothing about the machine is sent.
        x_disable_meta=True,
        x_save_requirements=False,
    )
    resume = "allow" if destination.mode == "online" else None
    options = vars(destination) | about | {"dir": folder, "resume": resume, "reinit": "create_new"}
    with _explained():
        *earlier, last = ids_for(about["id"])
        for own in earlier:
            try:
                return wandb.init(**options | {"id": own}, settings=settings)
            except wandb.Error as error:
                if "previously created and deleted" not in str(error):
                    raise
                say(f"{about['name']} was deleted in W&B, so it becomes a new run there.")
        return wandb.init(**options | {"id": last}, settings=settings)


def send(tracker: Any, number: int, row: Mapping[str, Any]) -> None:
    """Log a run's row of that number. W&B drops one that it has from an earlier attempt."""
    # A new run counts for itself, since a user's callback may log to it too.
    tracker.log(dict(row), number if tracker.resumed else None, commit=True)


def finish(tracker: Any, content: Content, rows_sent: int = 0) -> None:
    """Give an open run the rest of its content, and close it."""
    with _explained(), tracker:
        for number, row in list(enumerate(content.steps(sys.modules["wandb"])))[rows_sent:]:
            send(tracker, number, row)
        for name in ("tags", "notes"):  # A live run knows them only at its end.
            if (value := content.about[name]) and value != getattr(tracker, name):
                setattr(tracker, name, value)
        tracker.summary.update(dict(content.summary))


def log(content: Content, destination: Destination, folder: Path) -> None:
    """A whole run at once. Its id is always the same, so sending twice makes one run."""
    finish(start(content.about, destination, folder), content)
